"""The functions that `DaskExecutor` submits to a cluster.

Each thread of a Dask worker forwards its tasks to a `WorkerProcess`, as a local pool does. A run that crashes
or hangs therefore never terminates a Dask worker, and user code is unpickled only in the worker process.
"""

from __future__ import annotations

import pickle
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from graphtextack.benchmark.contracts.dataset import LabelledGraph
from graphtextack.benchmark.execution.executor import request_run
from graphtextack.benchmark.execution.serialization import (
    deserialize_payload,
    serialize_request,
    wrap_request,
)
from graphtextack.benchmark.execution.worker import Worker, WorkerArtifacts
from graphtextack.benchmark.execution.worker_process import WorkerProcess
from graphtextack.benchmark.execution.worker_protocol import WorkerProcessError
from graphtextack.benchmark.graphs.arrays import Floats
from graphtextack.benchmark.grid.job import Job
from graphtextack.benchmark.runtime.errors import HarnessError
from graphtextack.benchmark.store.record import Run, RunConfig

type _WorkerMethod = Callable[[Worker, Job, WorkerArtifacts], Any]


@dataclass(frozen=True, repr=False)
class OpaqueBytes:
    """A task argument that Dask neither compares with task keys nor includes in log messages."""

    content: bytes

    def __bytes__(self) -> bytes:
        return self.content


@dataclass(frozen=True, repr=False)
class RemoteJob:
    """A job in the form in which it is sent to the cluster.

    Attributes:
        serialized_job: A request with the job, but without its graph, which is sent once for all jobs.
        user_code_plan_id: The job's `plan_id` if it has user code, and None otherwise.
        time_limit: The timeout in seconds.
    """

    config: RunConfig
    serialized_job: bytes
    user_code_plan_id: str | None
    time_limit: float | None

    @classmethod
    def from_job(cls, job: Job, time_limit: float | None) -> RemoteJob:
        """Serialize `job`, which is to be executed with a timeout of `time_limit` seconds."""
        serialized_job = serialize_request(_replace_data(job, None), with_variables=job.has_python_objects)
        user_code_plan_id = job.plan_id if job.has_user_code else None
        return cls(job.config, serialized_job, user_code_plan_id, time_limit)


class _ThreadState(threading.local):
    """The worker process of one thread, and the plan whose user code it has executed."""

    process: WorkerProcess | None = None
    user_code_plan_id: str | None = None


_thread_state = _ThreadState()


def forward_request(request: OpaqueBytes) -> Any:
    """Send `request` to this thread's worker process and return its result."""
    return _get_worker_process().send_request(request.content)


def encode_chunk(request: OpaqueBytes) -> Floats | None:
    """Return the embeddings that `request` computes, or None if it fails.

    After a failure, every run encodes the data set itself and records the error.
    """
    try:
        return forward_request(request)
    except (HarnessError, WorkerProcessError):
        return None


def concatenate_features(*chunks: Floats | None) -> Floats | None:
    """Return the concatenation of `chunks`, or None if there are none or one of them is None."""
    arrays = [chunk for chunk in chunks if chunk is not None]
    if not arrays or len(arrays) < len(chunks):
        return None
    return np.concatenate(arrays)


def train_victims(job: RemoteJob, serialized_data: bytes, features: Floats | None) -> dict[str, bytes]:
    """Train the clean victims of `job` on the pickled graph `serialized_data` and its `features`.

    Returns their weights by cache key. After a failure the result is empty, so that every run trains its
    victims itself and records the error.
    """
    request = _create_request(Worker.train_victims, job, serialized_data, WorkerArtifacts(features))
    try:
        return _get_worker_process(job.user_code_plan_id).send_request(request, job.time_limit)
    except (HarnessError, WorkerProcessError, TimeoutError):
        return {}


def execute_job(
    job: RemoteJob, serialized_data: bytes, features: Floats | None, victim_weights: dict[str, bytes]
) -> Run:
    """Return the run of `job` on the pickled graph `serialized_data`, reusing `features` and `victim_weights`."""
    artifacts = WorkerArtifacts(features, victim_weights)
    request = _create_request(Worker.execute_job, job, serialized_data, artifacts)
    return request_run(_get_worker_process(job.user_code_plan_id), request, job.time_limit, job.config)


def _get_worker_process(user_code_plan_id: str | None = None) -> WorkerProcess:
    """Return this thread's worker process.

    A process keeps the user's modules imported, and they may be stale in a later plan. It is therefore replaced
    if it has executed user code of a plan other than `user_code_plan_id`.
    """
    state = _thread_state
    if user_code_plan_id is not None:
        if state.process is not None and state.user_code_plan_id not in (None, user_code_plan_id):
            state.process.close()
            state.process = None
        state.user_code_plan_id = user_code_plan_id
    if state.process is None:
        state.process = WorkerProcess()
    return state.process


def _create_request(
    method: _WorkerMethod, job: RemoteJob, serialized_data: bytes, artifacts: WorkerArtifacts
) -> bytes:
    """Return a request, with the job's plugin sources, that calls `method` in the worker process."""
    return wrap_request(
        job.serialized_job, lambda payload: partial(_call_method, method, payload, serialized_data, artifacts)
    )


def _call_method(
    method: _WorkerMethod,
    job_payload: bytes,
    serialized_data: bytes,
    artifacts: WorkerArtifacts,
    worker: Worker,
) -> Any:
    job = _replace_data(deserialize_payload(job_payload), pickle.loads(serialized_data))
    return method(worker, job, artifacts)


def _replace_data(job: Job, data: LabelledGraph | None) -> Job:
    return replace(job, prepared_dataset=replace(job.prepared_dataset, data=data))
