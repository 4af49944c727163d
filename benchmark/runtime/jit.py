"""Decorators that compile kernels with Numba."""

from collections.abc import Callable
from typing import Any

import numba

from graphtextack.benchmark.runtime.directories import get_cache_directory


def compile_kernel[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Compile `function` on its first call, and cache the machine code on disk for other processes.

    `options` are passed to `numba.njit`. Division by zero follows NumPy and does not raise. Kernels have no
    bounds checks, so the caller must validate every index.
    """
    decorator = numba.njit(cache=True, error_model="numpy", **options)
    try:
        return decorator(function)
    except RuntimeError:
        # Neither the source directory nor the home directory is writable, as in a container.
        numba.config.CACHE_DIR = str(get_cache_directory() / "kernels")
        return decorator(function)


def compile_reduction_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` as `compile_kernel` does, but let its sums be reordered to use vector instructions."""
    return compile_kernel(function, fastmath={"reassoc", "contract"})
