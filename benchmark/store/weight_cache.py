"""The cache of trained victims' weights.

A file holds a checksum, a newline and the weights in the safetensors format.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path

import safetensors.torch
import torch

from graphtextack.benchmark.runtime.directories import get_cache_directory
from graphtextack.benchmark.runtime.files import acquire_file_lock, write_atomically
from graphtextack.benchmark.runtime.hashing import compute_hash


def load_or_train(model: torch.nn.Module, key: str, train: Callable[[], bool]) -> None:
    """Load the weights cached under `key` into `model` or, if they are missing or corrupt, call `train`.

    `train` trains `model` in place, and returns whether its weights may be cached. Processes that need the same
    `key` wait for the one that trains.
    """
    path = _get_cache_path(key)
    with acquire_file_lock(path):
        weights = _read_weights(path)
        if weights is not None:
            model.load_state_dict(weights)
            return
        is_cacheable = train()
        if is_cacheable:
            _write_weights(path, model)


def export_weights(keys: Iterable[str]) -> dict[str, bytes]:
    """Return the content of the cache file of each of `keys` that has one."""
    paths = {key: _get_cache_path(key) for key in keys}
    return {key: path.read_bytes() for key, path in paths.items() if path.exists()}


def install_weights(key: str, content: bytes) -> None:
    """Store `content`, a value of `export_weights`, under `key`, unless the cache has that key."""
    path = _get_cache_path(key)
    if not path.exists():
        write_atomically(path, content)


def _get_cache_path(key: str) -> Path:
    return get_cache_directory() / "victims" / f"{key}.weights"


def _read_weights(path: Path) -> dict[str, torch.Tensor] | None:
    """Return the state dict at `path`, or None if the file is missing or fails its checksum."""
    try:
        checksum, _, payload = path.read_bytes().partition(b"\n")
    except FileNotFoundError:
        return None
    if checksum != compute_hash(payload).encode():
        return None
    return safetensors.torch.load(payload)


def _write_weights(path: Path, model: torch.nn.Module) -> None:
    # safetensors rejects tensors that share memory or are not contiguous.
    weights = {name: value.detach().cpu().contiguous().clone() for name, value in model.state_dict().items()}
    payload = safetensors.torch.save(weights)
    write_atomically(path, compute_hash(payload).encode() + b"\n" + payload)
