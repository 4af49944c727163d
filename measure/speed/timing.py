"""Wall-clock timers."""

from __future__ import annotations

import gc
import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

_REPEAT_COUNT = 3


class TimedCall[T](NamedTuple):
    """The return value of a call, and its duration."""

    value: T
    seconds: float


def time_call[T](function: Callable[[], T]) -> TimedCall[T]:
    """Call `function` once, without a warm-up, and return its value and duration."""
    _freeze_garbage_collector()
    return _call_with_timer(function)


def measure_median_seconds(function: Callable[[], object]) -> float:
    """Return the median duration of three calls of `function`, after one warm-up call."""
    function()
    _freeze_garbage_collector()
    return statistics.median(_call_with_timer(function).seconds for _ in range(_REPEAT_COUNT))


def _freeze_garbage_collector() -> None:
    """Exempt existing objects from collection, so that timed code does not pay for traversing torch's."""
    gc.collect()
    gc.freeze()


def _call_with_timer[T](function: Callable[[], T]) -> TimedCall[T]:
    start_time = time.perf_counter()
    value = function()
    return TimedCall(value, time.perf_counter() - start_time)
