"""The directories for downloads and caches, and the switch that disables downloads."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import platformdirs

from graphtextack.benchmark.runtime.errors import DataError

_downloads_enabled = ContextVar("downloads_enabled", default=True)


def get_data_directory() -> Path:
    """Return the directory of downloaded data sets: `GRAPHTEXTACK_DATA`, or the platform's default."""
    directory = os.environ.get("GRAPHTEXTACK_DATA") or platformdirs.user_data_dir("graphtextack")
    return Path(directory).expanduser()


def get_cache_directory() -> Path:
    """Return the directory of cached embeddings and weights: `GRAPHTEXTACK_CACHE`, or the platform's default."""
    directory = os.environ.get("GRAPHTEXTACK_CACHE") or platformdirs.user_cache_dir("graphtextack")
    return Path(directory).expanduser()


@contextmanager
def disable_downloads() -> Iterator[None]:
    """Make `check_downloads_enabled` raise within the block."""
    token = _downloads_enabled.set(False)
    try:
        yield
    finally:
        _downloads_enabled.reset(token)


def are_downloads_enabled() -> bool:
    """Return whether the caller is outside every `disable_downloads` block."""
    return _downloads_enabled.get()


def check_downloads_enabled(resource_name: str) -> None:
    """Raise `DataError` if downloads are disabled. `resource_name` is the file or model to be downloaded."""
    if not are_downloads_enabled():
        raise DataError(f"{resource_name} will be downloaded")
