"""Selection of an executor.

This module does not import torch, so that a worker process can start before the caller has loaded it.
"""

from __future__ import annotations

from contextlib import AbstractContextManager, closing
from numbers import Real
from typing import Any

from graphtextack.benchmark.execution.executor import Executor
from graphtextack.benchmark.execution.local import PoolExecutor, SerialExecutor
from graphtextack.benchmark.runtime.errors import ConfigError

MAX_WORKER_COUNT = 512
MAX_TIME_LIMIT_SECONDS = 1e9


def create_executor(
    jobs: int, scheduler: Any = None, time_limit: float | None = None
) -> AbstractContextManager[Executor]:
    """Return a context manager that provides an executor and closes it on exit.

    Args:
        jobs: The number of worker processes, or 0 to execute jobs in the calling process.
        scheduler: The address of a Dask scheduler, or a `distributed.Client`.
        time_limit: The timeout of one run in seconds. It implies at least one worker process.

    Raises:
        ConfigError: An argument is invalid, or the scheduler is unreachable.
    """
    _validate_worker_count(jobs, scheduler)
    if time_limit is not None:
        _validate_time_limit(time_limit)
    if scheduler is not None:
        from graphtextack.benchmark.execution.dask import DaskExecutor

        return closing(DaskExecutor(scheduler, time_limit))
    # A time limit can be enforced only on another process.
    if jobs == 0 and time_limit is None:
        return closing(SerialExecutor())
    return closing(PoolExecutor(max(jobs, 1), time_limit))


def _validate_worker_count(jobs: object, scheduler: Any) -> None:
    if not isinstance(jobs, int) or not 0 <= jobs <= MAX_WORKER_COUNT:
        raise ConfigError(f"jobs must be an integer from 0 to {MAX_WORKER_COUNT}, got {jobs!r}")
    if scheduler is not None and jobs > 1:
        raise ConfigError(
            f"jobs={jobs} cannot be combined with scheduler={scheduler!r}: the cluster sets the worker count"
        )


def _validate_time_limit(time_limit: object) -> None:
    if not isinstance(time_limit, Real) or not 0 < float(time_limit) < MAX_TIME_LIMIT_SECONDS:
        raise ConfigError(
            f"time_limit must be a number of seconds above 0 and below {MAX_TIME_LIMIT_SECONDS:g}, "
            f"got {time_limit!r}"
        )
