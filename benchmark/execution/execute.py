"""Resumable execution of grids: finished runs are reused, and every new run is stored as soon as it ends."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from graphtextack.benchmark.execution.executor import Executor
from graphtextack.benchmark.grid.config import GridConfig
from graphtextack.benchmark.grid.job import Job, RejectAction, ReplayAction
from graphtextack.benchmark.grid.planner import Planner
from graphtextack.benchmark.runtime import progress
from graphtextack.benchmark.runtime.directories import disable_downloads
from graphtextack.benchmark.runtime.errors import DataError, NewerFormatError
from graphtextack.benchmark.runtime.hardware import ComputeResources
from graphtextack.benchmark.store.ensemble import append_ensemble_records
from graphtextack.benchmark.store.record import Record, Run, RunConfig
from graphtextack.benchmark.store.results import ResultStore


class RunState(NamedTuple):
    """A run's config, and a description of its state for the user."""

    config: RunConfig
    description: str


def execute_grids(
    grids: Sequence[GridConfig], output_directory: str | Path, device: str, executor: Executor
) -> list[Record]:
    """Plan `grids` for `device`, and call `execute_jobs` with `executor` and a store in `output_directory`.

    If a grid requests the ensemble, its records follow those of the runs.
    """
    jobs = Planner(executor.resolve_resources(device)).plan_jobs(grids)
    records = execute_jobs(jobs, ResultStore(output_directory), executor)
    if any(grid.ensemble_members for grid in grids):
        return append_ensemble_records(records)
    return records


def execute_jobs(jobs: Sequence[Job], store: ResultStore, executor: Executor) -> list[Record]:
    """Have `executor` execute those `jobs` whose results are not in `store`, and save the results there.

    Returns:
        A record for every requested job, with the scores of the job's settings only.

    Raises:
        DataError: Every job has failed during planning.
        StoreError: A result cannot be written.
    """
    _raise_if_all_failed(jobs)
    execution = _Execution(store, executor)
    execution.execute_jobs(jobs)
    return [execution.get_run(job).record.select_settings(job.settings) for job in jobs if job.is_requested]


def preview_grids(
    grids: Sequence[GridConfig], output_directory: str | Path, device: str
) -> Iterator[RunState]:
    """Yield the state in `output_directory` of every run of `grids` on `device`.

    Nothing is downloaded, executed or written.
    """
    with disable_downloads():
        jobs = Planner(ComputeResources.from_device(device)).plan_jobs(grids)
    store = ResultStore(output_directory)
    for job in jobs:
        yield RunState(job.config, _format_state(job, _find_existing_run(job, store)))


class _Execution:
    """The state of one call of `execute_jobs`."""

    def __init__(self, store: ResultStore, executor: Executor) -> None:
        self._store = store
        self._executor = executor
        self._runs_by_key: dict[str, Run] = {}
        self._single_use_hashes: set[str] = set()
        self._replaced_records: list[Record] = []

    def get_run(self, job: Job) -> Run:
        return self._runs_by_key[job.config.storage_key]

    def execute_jobs(self, jobs: Sequence[Job]) -> None:
        pending_jobs = self._select_pending_jobs(jobs)
        cached_count = sum(run.record.status == "ok" for run in self._runs_by_key.values())
        progress.report_note(f"{len(pending_jobs)} runs to do, {cached_count} already in {self._store.path}")
        if not pending_jobs:
            return
        self._store.check_writable()
        try:
            with progress.track_progress("runs", len(pending_jobs)) as advance_bar:
                for number, state in enumerate(self._execute_pending_jobs(pending_jobs), 1):
                    progress.report_note(
                        f"[{number}/{len(pending_jobs)}] {state.config}: {state.description}"
                    )
                    advance_bar(1)
        finally:
            self._report_replaced_records()

    def _select_pending_jobs(self, jobs: Sequence[Job]) -> list[Job]:
        """Return the jobs that need a worker, and register the runs of the others."""
        pending_jobs = []
        for job in jobs:
            existing_run = _find_existing_run(job, self._store)
            if existing_run is None:
                pending_jobs.append(job)
            elif _has_missing_scores(existing_run, job):
                pending_jobs.append(job.with_stored_run(existing_run))
            else:
                self._runs_by_key[job.config.storage_key] = existing_run
        return pending_jobs

    def _execute_pending_jobs(self, jobs: Sequence[Job]) -> Iterator[RunState]:
        """Execute `jobs`, the replays after their source runs, and yield each state once its run is stored."""
        yield from self._execute_batch([job for job in jobs if not isinstance(job.action, ReplayAction)])
        replay_jobs = []
        for job in jobs:
            if not isinstance(job.action, ReplayAction):
                continue
            source_run = self._runs_by_key[job.action.source_run_key]
            if source_run.record.status == "ok":
                replay_jobs.append(job.with_stored_run(source_run))
            else:
                source_name = "the undefended run" if job.config.replay else job.config.executed_label
                reason = f"{source_name} has no perturbation to replay: {source_run.record.reason}"
                yield self._save_run(job, job.create_failed_run("failed", reason))
        yield from self._execute_batch(replay_jobs)

    def _execute_batch(self, jobs: list[Job]) -> Iterator[RunState]:
        while jobs:
            incomplete_jobs = []
            for job, run in self._executor.execute_jobs(jobs):
                state = self._save_run(job, run)
                stored_run = self.get_run(job)
                if _has_missing_scores(stored_run, job):
                    # A concurrent command has stored another perturbation, with scores for other settings.
                    incomplete_jobs.append(job.with_stored_run(stored_run))
                else:
                    yield state
            jobs = incomplete_jobs

    def _save_run(self, job: Job, run: Run) -> RunState:
        """Save `run`, and register the job's outcome, which the store may have merged with an earlier run."""
        run = self._propagate_single_use_hashes(job, run)
        replaced_record = None
        try:
            stored_run, replaced_record = self._store.save_run(run)
        except NewerFormatError as error:
            run = job.create_failed_run("failed", str(error))
        else:
            # After a failure the store keeps an earlier result, but the failure must still be reported.
            if run.record.status == "ok":
                run = stored_run
        self._runs_by_key[job.config.storage_key] = run
        description = _format_outcome(run.record.select_settings(job.settings))
        if replaced_record is not None:
            self._replaced_records.append(replaced_record)
            description += f" (replaces {_format_outcome(replaced_record)})"
        return RunState(job.config, description)

    def _propagate_single_use_hashes(self, job: Job, run: Run) -> Run:
        """Return `run` with a single-use hash for each component that has had one in an earlier run.

        Once a component has used an undeclared input, none of its later runs is reusable, replays included.
        """
        for kind, identity in job.identities.items():
            if getattr(run.record.config, kind).source == identity.single_use_hash:
                self._single_use_hashes.add(identity.single_use_hash)
            elif identity.single_use_hash in self._single_use_hashes:
                run = run.replace_source_hash(kind, identity.single_use_hash)
        return run

    def _report_replaced_records(self) -> None:
        if not self._replaced_records:
            return
        example = self._replaced_records[0]
        progress.report_warning(
            f"replaced {len(self._replaced_records)} finished runs in {self._store.path} that were damaged "
            f"or made with other code, inputs or hardware, such as {example.config} ({_format_outcome(example)})"
        )


def _raise_if_all_failed(jobs: Sequence[Job]) -> None:
    """Raise `DataError` with the distinct reasons if every job has failed during planning."""
    reasons = [
        job.action.reason
        for job in jobs
        if isinstance(job.action, RejectAction) and job.action.status == "failed"
    ]
    if len(reasons) == len(jobs):
        raise DataError("; ".join(dict.fromkeys(reasons)))


def _find_existing_run(job: Job, store: ResultStore) -> Run | None:
    """Return the outcome of `job` if it is known without executing the job.

    That is its rejection, its finished run in `store`, or a failure if its record file must not be replaced.
    """
    if isinstance(job.action, RejectAction):
        return job.create_failed_run(job.action.status, job.action.reason)
    try:
        return store.find_finished_run(job.config)
    except NewerFormatError as error:
        return job.create_failed_run("failed", f"{error}; the file is not overwritten")
    except DataError as error:
        progress.report_warning(f"{error}; the run will be executed again")
        return None


def _has_missing_scores(run: Run, job: Job) -> bool:
    """Return whether `run` has finished, but has no score for one of the settings of `job`."""
    return run.record.status == "ok" and not set(job.settings) <= set(run.record.scores)


def _format_state(job: Job, existing_run: Run | None) -> str:
    if existing_run is None or _has_missing_scores(existing_run, job):
        return "to do"
    record = existing_run.record
    if record.status == "ok":
        return "cached"
    if record.status == "skipped":
        return f"skipped: {record.reason}"
    return f"not ready: {record.reason}"


def _format_outcome(record: Record) -> str:
    """Return the clean and the attacked accuracy in each setting, or the status and reason if there are none."""
    if not record.scores:
        return f"{record.status}: {record.reason}"
    return ", ".join(
        f"{setting} {score.clean_accuracy:.1f} -> {score.accuracy:.1f}"
        for setting, score in record.scores.items()
    )
