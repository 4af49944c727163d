"""Executors for the local machine: the calling process, or a pool of worker processes."""

from __future__ import annotations

import contextvars
import queue
import threading
from collections.abc import Iterator, Sequence
from operator import methodcaller
from typing import TYPE_CHECKING

from graphtextack.benchmark.execution.capacity import choose_worker_count
from graphtextack.benchmark.execution.executor import (
    Executor,
    JobResult,
    record_concurrent_job_count,
    request_run,
)
from graphtextack.benchmark.execution.job_queue import JobQueue
from graphtextack.benchmark.execution.serialization import serialize_request
from graphtextack.benchmark.execution.worker_process import WorkerProcess

if TYPE_CHECKING:
    from graphtextack.benchmark.grid.job import Job
    from graphtextack.benchmark.runtime.hardware import ComputeResources
    from graphtextack.benchmark.store.record import Run


class _LocalExecutor(Executor):
    def resolve_resources(self, device: str) -> ComputeResources:
        from graphtextack.benchmark.runtime.hardware import ComputeResources

        return ComputeResources.from_device(device)


class SerialExecutor(_LocalExecutor):
    """Executes jobs in the calling process, for debuggers and notebooks. A crash or a hang affects the caller."""

    def execute_jobs(self, jobs: Sequence[Job]) -> Iterator[JobResult]:
        from graphtextack.benchmark.execution.worker import Worker

        worker = Worker()
        for job in jobs:
            yield JobResult(job, worker.execute_job(job))

    def close(self) -> None:
        pass


class PoolExecutor(_LocalExecutor):
    """Executes jobs in up to `max_worker_count` processes, with a timeout of `time_limit` seconds per job.

    The first process starts immediately, and the others when there are jobs for them.
    """

    def __init__(self, max_worker_count: int, time_limit: float | None) -> None:
        self._max_worker_count = max_worker_count
        self._time_limit = time_limit
        self._processes = [WorkerProcess()]

    def execute_jobs(self, jobs: Sequence[Job]) -> Iterator[JobResult]:
        self._start_processes(jobs)
        concurrent_job_count = min(len(self._processes), len(jobs))
        job_queue = JobQueue(jobs)
        results: queue.SimpleQueue[JobResult | BaseException] = queue.SimpleQueue()
        for process in self._processes:
            # The context holds the progress listener.
            context = contextvars.copy_context()
            arguments = (self._dispatch_jobs, process, job_queue, results)
            threading.Thread(target=context.run, args=arguments, daemon=True).start()
        try:
            for _ in jobs:
                result = results.get()
                if isinstance(result, BaseException):
                    raise result
                run = record_concurrent_job_count(result.job, result.run, concurrent_job_count)
                yield JobResult(result.job, run)
        finally:
            job_queue.cancel_jobs()

    def close(self) -> None:
        for process in self._processes:
            process.close()

    def _start_processes(self, jobs: Sequence[Job]) -> None:
        if len(self._processes) >= self._max_worker_count:
            return
        worker_count = choose_worker_count(self._max_worker_count, jobs)
        while len(self._processes) < worker_count:
            self._processes.append(WorkerProcess())
        if worker_count < len(jobs):
            # The job count was not the limit, so later calls cannot use more processes either.
            self._max_worker_count = len(self._processes)

    def _dispatch_jobs(
        self,
        process: WorkerProcess,
        job_queue: JobQueue,
        results: queue.SimpleQueue[JobResult | BaseException],
    ) -> None:
        """Execute jobs in `process` until `job_queue` is empty. An exception is passed on through `results`."""
        try:
            for job in job_queue.consume_jobs():
                results.put(JobResult(job, self._execute_job(process, job)))
        except BaseException as error:
            results.put(error)

    def _execute_job(self, process: WorkerProcess, job: Job) -> Run:
        try:
            request = serialize_request(
                methodcaller("execute_job", job), with_variables=job.has_python_objects
            )
        except Exception as error:
            reason = (
                f"the job cannot be serialized for a worker process ({error}); "
                "run it with jobs=0 and without time_limit"
            )
            return job.create_failed_run("failed", reason)
        return request_run(process, request, self._time_limit, job.config)
