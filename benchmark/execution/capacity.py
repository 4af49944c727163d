"""The number of worker processes that the machine's cores and memory allow."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from graphtextack.benchmark.runtime import progress

if TYPE_CHECKING:
    from graphtextack.benchmark.grid.job import Job

_BYTES_PER_GIB = 2**30
# The resident memory of a process that has loaded torch and a small encoder.
_PROCESS_BYTES = _BYTES_PER_GIB
# The calling process and the first worker are running before the worker count is chosen.
_RUNNING_PROCESS_COUNT = 2
# A worker holds about four copies of the features: encoded, permuted, perturbed and as a tensor.
_FEATURE_COPY_COUNT = 4
# The size of 384 float32 values, which is assumed for a text that has not been encoded yet.
_NOMINAL_EMBEDDING_BYTES = 384 * 4
_CGROUP_MEMORY_LIMIT_PATH = Path("/sys/fs/cgroup/memory.max")


def choose_worker_count(requested_count: int, jobs: Sequence[Job]) -> int:
    """Return the number of workers for `jobs`: at most `requested_count`, and at most one per job.

    Warns if the cores or the available memory allow fewer than `requested_count`.
    """
    from graphtextack.benchmark.runtime.hardware import count_usable_cores

    if not jobs:
        return 0
    core_count = count_usable_cores()
    worker_bytes = _PROCESS_BYTES + _FEATURE_COPY_COUNT * max(map(_estimate_feature_bytes, jobs))
    available_bytes = _get_available_bytes()
    # The first worker's memory is already allocated.
    max_count = min(core_count, 1 + max(available_bytes, 0) // worker_bytes)
    if requested_count > max_count:
        progress.report_warning(
            f"jobs={requested_count} is reduced to {max_count}: there are {core_count} cores and "
            f"{available_bytes / _BYTES_PER_GIB:.1f} GiB of available memory, and a worker needs a core and "
            f"about {worker_bytes / _BYTES_PER_GIB:.1f} GiB"
        )
    return min(requested_count, max_count, len(jobs))


def _estimate_feature_bytes(job: Job) -> int:
    assert job.prepared_dataset.data is not None
    graph = job.prepared_dataset.data.graph
    if graph.features is None:
        return graph.num_nodes * _NOMINAL_EMBEDDING_BYTES
    return graph.features.nbytes


def _get_available_bytes() -> int:
    """Return the available memory, within the container's limit if there is one."""
    available_bytes = psutil.virtual_memory().available
    try:
        container_limit = int(_CGROUP_MEMORY_LIMIT_PATH.read_text())
    except (OSError, ValueError):  # There is no cgroup, or its limit is "max".
        return available_bytes
    return min(available_bytes, container_limit - _RUNNING_PROCESS_COUNT * _PROCESS_BYTES)
