"""The interface of an executor, and the logic that the executors with worker processes share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from graphtextack.benchmark.execution.worker_process import WorkerProcess
from graphtextack.benchmark.execution.worker_protocol import WorkerProcessError

if TYPE_CHECKING:
    from graphtextack.benchmark.grid.job import Job
    from graphtextack.benchmark.runtime.hardware import ComputeResources
    from graphtextack.benchmark.store.record import Run, RunConfig


class JobResult(NamedTuple):
    """A job and the run that it has produced, whatever the run's status."""

    job: Job
    run: Run


class Executor(Protocol):
    """Executes jobs. `create_executor` selects the implementation."""

    def resolve_resources(self, device: str) -> ComputeResources:
        """Return the resources on which jobs run with `device`. Raises `ConfigError` if it is unavailable."""

    def execute_jobs(self, jobs: Sequence[Job]) -> Iterator[JobResult]:
        """Execute `jobs`, and yield their results in order of completion."""

    def close(self) -> None:
        """Release the executor's processes and connections."""


def request_run(process: WorkerProcess, request: bytes, time_limit: float | None, config: RunConfig) -> Run:
    """Send `request` to `process` and return the run with which it replies.

    If the process fails or exceeds `time_limit` seconds, return a run for `config` that records this.
    """
    from graphtextack.benchmark.store.record import Record, Run

    try:
        return process.send_request(request, time_limit)
    except TimeoutError:
        reason = f"the run exceeded the time limit of {time_limit:g} seconds"
        return Run(Record(config=config, status="timeout", reason=reason))
    except WorkerProcessError as error:
        return Run(Record(config=config, status="failed", reason=str(error)))


def record_concurrent_job_count(job: Job, run: Run, concurrent_job_count: int) -> Run:
    """Return `run` with `concurrent_job_count` in its record, if the attack of `job` has shared its machine.

    A job that scores a stored perturbation keeps the count from the execution of that attack.
    """
    if concurrent_job_count <= 1 or not job.executes_attack:
        return run
    hardware = run.record.hardware | {"jobs": str(concurrent_job_count)}
    return run._replace(record=run.record.model_copy(update={"hardware": hardware}))
