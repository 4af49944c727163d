"""The versions of the installed libraries that can affect a result."""

from __future__ import annotations

import importlib.metadata
import platform
from collections.abc import Iterable
from functools import cache

ENCODER_LIBRARIES = ("torch", "transformers", "sentence-transformers", "tokenizers")
NUMERICAL_LIBRARIES = (
    *ENCODER_LIBRARIES,
    "torch-geometric",
    "numba",
    "llvmlite",
    "numpy",
    "scipy",
    "scikit-learn",
    "rapidfuzz",
)


@cache
def get_recorded_versions() -> dict[str, str]:
    """Return the `versions` field of a record that this process writes."""
    libraries = {name: importlib.metadata.version(name) for name in ("graphtextack", *NUMERICAL_LIBRARIES)}
    return {"python": platform.python_version()} | libraries


def get_release_numbers(libraries: Iterable[str]) -> dict[str, str]:
    """Return the versions of `libraries`, a subset of `NUMERICAL_LIBRARIES`, without a suffix like `+cpu`."""
    versions = get_recorded_versions()
    return {name: versions[name].partition("+")[0] for name in libraries}
