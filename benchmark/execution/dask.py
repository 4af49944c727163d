"""An executor for a Dask cluster, whose workers need not share a file system with the client or each other.

A graph, its embeddings and each set of victims are the results of tasks, which Dask transfers between workers.
"""

from __future__ import annotations

import pickle
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import batched
from operator import methodcaller
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from graphtextack.benchmark.execution import dask_tasks
from graphtextack.benchmark.execution.dask_tasks import OpaqueBytes, RemoteJob
from graphtextack.benchmark.execution.executor import Executor, JobResult, record_concurrent_job_count
from graphtextack.benchmark.execution.serialization import serialize_request
from graphtextack.benchmark.grid.dataset_preparation import PreparedDataset
from graphtextack.benchmark.grid.job import Job
from graphtextack.benchmark.runtime.errors import ConfigError, HarnessError
from graphtextack.benchmark.runtime.extras import describe_missing_extra
from graphtextack.benchmark.runtime.hardware import ComputeResources
from graphtextack.benchmark.store.record import Run

if TYPE_CHECKING:
    from distributed import Client, Future

_TEXTS_PER_TASK = 2048
_CONNECTION_TIMEOUT_SECONDS = 15


class _DatasetFutures(NamedTuple):
    """The futures of a data set's pickled graph and of its embeddings."""

    serialized_data: Future
    features: Future


class _TrainingKey(NamedTuple):
    """Equal for jobs that need the same clean victims."""

    victim_key: str
    refit_count: int
    retrains: bool


class DaskExecutor(Executor):
    """Executes jobs on a cluster, with a timeout of `time_limit` seconds per job.

    `scheduler` is an address or a `distributed.Client`. A client that is passed in is not closed.
    """

    def __init__(self, scheduler: Any, time_limit: float | None) -> None:
        if install_hint := describe_missing_extra("distributed"):
            raise ConfigError(f"scheduler={scheduler!r} {install_hint}")
        self._time_limit = time_limit
        self._should_close_client = isinstance(scheduler, str)
        self._client = _connect_client(scheduler) if isinstance(scheduler, str) else scheduler
        # The keys are `id(prepared_dataset)`.
        self._dataset_futures: dict[int, _DatasetFutures] = {}

    def resolve_resources(self, device: str) -> ComputeResources:
        """Resolve `device` and the default precision on a worker, because the client may be on a login node."""
        request = serialize_request(methodcaller("inspect_resources", device))
        return self._submit_task(dask_tasks.forward_request, OpaqueBytes(request)).result()

    def execute_jobs(self, jobs: Sequence[Job]) -> Iterator[JobResult]:
        import distributed

        training_futures: dict[_TrainingKey, Future] = {}
        jobs_by_future = {self._submit_job(job, training_futures): job for job in jobs}
        try:
            for future in distributed.as_completed(jobs_by_future, loop=self._client.loop):
                job = jobs_by_future[future]
                run = _get_run(future, job)
                concurrent_job_count = min(self._get_max_threads_per_host(), len(jobs))
                yield JobResult(job, record_concurrent_job_count(job, run, concurrent_job_count))
        finally:
            self._client.cancel([*jobs_by_future, *training_futures.values()])

    def close(self) -> None:
        self._dataset_futures.clear()
        if self._should_close_client:
            self._client.close()

    def _submit_job(self, job: Job, training_futures: dict[_TrainingKey, Future]) -> Future:
        """Submit `job`, and the training of its victims unless `training_futures` already has it."""
        remote_job = RemoteJob.from_job(job, self._time_limit)
        serialized_data, features = self._get_dataset_futures(job.prepared_dataset)
        key = _TrainingKey(job.config.victim_key, job.config.refits, job.retrains)
        if key not in training_futures:
            training_futures[key] = self._submit_task(
                dask_tasks.train_victims, remote_job, serialized_data, features
            )
        return self._submit_task(
            dask_tasks.execute_job, remote_job, serialized_data, features, training_futures[key]
        )

    def _get_dataset_futures(self, prepared_dataset: PreparedDataset) -> _DatasetFutures:
        key = id(prepared_dataset)
        if key not in self._dataset_futures:
            serialized_data = self._submit_task(bytes, OpaqueBytes(pickle.dumps(prepared_dataset.data)))
            features = self._submit_encoding(prepared_dataset)
            self._dataset_futures[key] = _DatasetFutures(serialized_data, features)
        return self._dataset_futures[key]

    def _submit_encoding(self, prepared_dataset: PreparedDataset) -> Future:
        """Return a future of the embeddings. One task per chunk of texts distributes the work over the cluster."""
        assert prepared_dataset.data is not None
        chunk_futures = []
        for texts in batched(prepared_dataset.data.graph.texts or (), _TEXTS_PER_TASK):
            request = serialize_request(methodcaller("encode_texts", prepared_dataset.encoder, texts))
            chunk_futures.append(self._submit_task(dask_tasks.encode_chunk, OpaqueBytes(request)))
        return self._submit_task(dask_tasks.concatenate_features, *chunk_futures)

    def _get_max_threads_per_host(self) -> int:
        thread_counts = Counter[str | None]()
        for address, thread_count in self._client.nthreads().items():
            thread_counts[urlsplit(address).hostname] += thread_count
        return max(thread_counts.values(), default=1)

    def _submit_task(self, function: Callable[..., Any], *arguments: Any) -> Future:
        return self._client.submit(function, *arguments, pure=False)


def _connect_client(address: str) -> Client:
    import distributed

    try:
        return distributed.Client(address, timeout=_CONNECTION_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConfigError(f"cannot connect to a Dask scheduler at {address}: {error}") from error


def _get_run(future: Future, job: Job) -> Run:
    """Return the result of `future`, or a failed run for `job` if the cluster could not complete the task."""
    try:
        return future.result()
    except HarnessError:
        raise
    except Exception as error:
        return job.create_failed_run("failed", f"the Dask task failed: {type(error).__name__}: {error}")
