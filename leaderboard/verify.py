"""Rescoring of stored perturbations, for comparison with their records."""

from __future__ import annotations

import random
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from graphtextack.benchmark.execution.execute import execute_jobs
from graphtextack.benchmark.execution.executor import Executor
from graphtextack.benchmark.grid.job import Job
from graphtextack.benchmark.grid.planner import Planner
from graphtextack.benchmark.grid.reconstruction import reconstruct_jobs
from graphtextack.benchmark.grid.selection import matches_selectors
from graphtextack.benchmark.registry.registry import ComponentRegistries
from graphtextack.benchmark.runtime.errors import ConfigError, DataError, HarnessError, StoreError
from graphtextack.benchmark.runtime.hardware import ComputeResources
from graphtextack.benchmark.store.export import get_sort_key
from graphtextack.benchmark.store.record import Run
from graphtextack.benchmark.store.results import ResultStore, load_runs
from graphtextack.leaderboard.comparison import VerificationResult, compare_runs


class RunSample(NamedTuple):
    """The runs to verify, and an error message for each corrupt file, whether or not it was selected."""

    runs: list[Run]
    file_errors: list[str]


@dataclass(frozen=True)
class _VerificationTask:
    """A stored run, the `job` that repeats it and, for a replay, the `source_job` that executes the attack."""

    stored_run: Run
    job: Job
    source_job: Job | None

    def create_scoring_job(self) -> Job:
        """Return a job that scores the stored perturbation without executing the attack."""
        unscored_record = self.stored_run.record.model_copy(update={"scores": {}})
        return self.job.with_stored_run(self.stored_run._replace(record=unscored_record))


def sample_runs(
    directories: Sequence[str], selectors: Mapping[str, str | None], sample_size: int | None
) -> RunSample:
    """Load the finished runs in `directories` that match `selectors`, and draw `sample_size` of them at random.

    All matching runs are returned if `sample_size` is None or exceeds their number.

    Raises:
        ConfigError: If `sample_size` is below 1, or if no run matches and no file is corrupt.
    """
    if sample_size is not None and sample_size < 1:
        raise ConfigError(f"sample must be at least 1, got {sample_size}")
    runs, file_errors = _load_matching_runs(directories, selectors)
    if not runs and not file_errors:
        raise ConfigError(f"no finished run in {', '.join(directories)} matches the selectors")
    if sample_size is not None and sample_size < len(runs):
        runs = random.sample(runs, sample_size)
    return RunSample(sorted(runs, key=lambda run: get_sort_key(run.record)), file_errors)


def verify_runs(
    runs: Sequence[Run],
    registries: ComponentRegistries,
    executor: Executor,
    *,
    device: str = "cpu",
    rerun: bool = False,
    tolerance: float | None = None,
) -> Iterator[VerificationResult]:
    """Validate and rescore the perturbation of each of `runs`, and yield a result per run.

    Args:
        runs: Finished runs. One that cannot be reconstructed from its record fails.
        registries: The components that the records name.
        executor: Executes the jobs.
        device: The device for the jobs, as `--device` accepts it.
        rerun: Whether to execute each attack again as well.
        tolerance: The maximum score difference in percentage points; see `compare_runs`.

    Raises:
        ConfigError: If `tolerance` is outside [0, 100].
    """
    if tolerance is not None and not 0 <= tolerance <= 100:
        raise ConfigError(f"tolerance must be from 0 to 100 points, got {tolerance}")
    planner = Planner(ComputeResources.from_device(device))
    tasks = []
    for run in runs:
        try:
            job, source_job = reconstruct_jobs(run.record, planner, registries)
        except StoreError:
            raise
        except HarnessError as error:
            yield VerificationResult(run.record.config, "FAILED", str(error))
        else:
            tasks.append(_VerificationTask(run, job, source_job))
    for batch in _split_into_batches(tasks):
        yield from _verify_batch(batch, executor, rerun=rerun, tolerance=tolerance)


def _load_matching_runs(directories: Sequence[str], selectors: Mapping[str, str | None]) -> RunSample:
    """Read every run's perturbation, so that each checksum is validated, and keep the runs that match."""
    loaded_runs = load_runs(directories)
    runs = []
    file_errors = list(loaded_runs.error_messages)
    for stored in loaded_runs.runs:
        try:
            run = stored.read_run()
        except DataError as error:
            file_errors.append(str(error))
            continue
        if run.record.status == "ok" and matches_selectors(run.record.config, selectors):
            runs.append(run)
    return RunSample(runs, file_errors)


def _split_into_batches(tasks: Sequence[_VerificationTask]) -> Iterator[dict[str, _VerificationTask]]:
    """Yield `tasks` by storage key. Two versions of one run share their key, so they are in separate batches."""
    while tasks:
        batch = {task.job.config.storage_key: task for task in tasks}
        yield batch
        tasks = [task for task in tasks if batch[task.job.config.storage_key] is not task]


def _verify_batch(
    batch: Mapping[str, _VerificationTask], executor: Executor, *, rerun: bool, tolerance: float | None
) -> Iterator[VerificationResult]:
    rescored_runs = _execute_uncached([task.create_scoring_job() for task in batch.values()], executor)
    repeated_runs = {}
    if rerun:
        # A run whose perturbation is invalid has already failed.
        valid_tasks = [task for key, task in batch.items() if rescored_runs[key].record.status == "ok"]
        repeated_runs = _execute_uncached(_list_rerun_jobs(valid_tasks), executor)
    for key, task in batch.items():
        yield compare_runs(task.stored_run.record, rescored_runs[key], repeated_runs.get(key), tolerance)


def _list_rerun_jobs(tasks: Sequence[_VerificationTask]) -> list[Job]:
    """Return the jobs of `tasks` and their source jobs, with one job per storage key."""
    source_jobs = {task.source_job.config.storage_key: task.source_job for task in tasks if task.source_job}
    requested_jobs = {task.job.config.storage_key: task.job for task in tasks}
    return list((source_jobs | requested_jobs).values())


def _execute_uncached(jobs: Sequence[Job], executor: Executor) -> dict[str, Run]:
    """Execute `jobs` with an empty, temporary result store, and return the requested runs by storage key."""
    if not jobs:
        return {}
    with tempfile.TemporaryDirectory() as directory:
        store = ResultStore(directory)
        records = execute_jobs(jobs, store, executor)
        return {
            record.config.storage_key: store.find_finished_run(record.config) or Run(record)
            for record in records
        }
