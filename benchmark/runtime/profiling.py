"""Measuring the time and the memory that a block of code takes."""

from __future__ import annotations

import ctypes
import platform
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import psutil
from numba.core import event

_SAMPLING_INTERVAL_SECONDS = 0.02


@dataclass
class ResourceUsage:
    """A block's wall-clock time, and the process's resident memory at the block's peak and at its start."""

    seconds: float = 0.0
    peak_bytes: int = 0
    initial_bytes: int = 0


# For each running timer, the durations in seconds that it excludes.
_pauses_by_timer = ContextVar[tuple[list[float], ...]]("pauses_by_timer", default=())


@contextmanager
def pause_timer() -> Iterator[None]:
    """Exclude the block from the time of every enclosing `measure_resources`. It also works as a decorator.

    Use it for work that a process does once, such as loading a model, which would otherwise be attributed
    to the first run.
    """
    pauses_by_timer = _pauses_by_timer.get()
    # A nested pause must not be subtracted a second time.
    token = _pauses_by_timer.set(())
    start_time = time.perf_counter()
    try:
        yield
    finally:
        _pauses_by_timer.reset(token)
        for pauses in pauses_by_timer:
            pauses.append(time.perf_counter() - start_time)


@contextmanager
def measure_resources() -> Iterator[ResourceUsage]:
    """Yield a `ResourceUsage` that is complete once the block has ended.

    The time excludes Numba compilation and `pause_timer` blocks. Memory is sampled every 20 ms.
    """
    _release_free_memory()
    process = psutil.Process()
    usage = ResourceUsage(initial_bytes=process.memory_info().rss)
    pauses: list[float] = []
    token = _pauses_by_timer.set((*_pauses_by_timer.get(), pauses))
    stop_event = threading.Event()

    def sample_memory() -> None:
        usage.peak_bytes = max(usage.peak_bytes, process.memory_info().rss)

    def sample_until_stopped() -> None:
        while not stop_event.wait(_SAMPLING_INTERVAL_SECONDS):
            sample_memory()

    sampling_thread = threading.Thread(target=sample_until_stopped, daemon=True)
    sampling_thread.start()
    start_time = time.perf_counter()
    try:
        with event.install_timer("numba:compiler_lock", pauses.append):
            yield usage
    finally:
        usage.seconds = time.perf_counter() - start_time - sum(pauses)
        _pauses_by_timer.reset(token)
        stop_event.set()
        sampling_thread.join()
        sample_memory()


def _release_free_memory() -> None:
    """Return freed heap pages to the system. Reusing resident pages would hide a block's allocations."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
