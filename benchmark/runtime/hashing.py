"""Content hashes."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np


def compute_hash(*parts: Any) -> str:
    """Return a 128-bit hash, as 32 hexadecimal digits, of `parts`: arrays, bytes and JSON values."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(f"{part.dtype.str}{part.shape}".encode())
            hasher.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            data = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
            hasher.update(f"{len(data)}:".encode() + data)
    return hasher.hexdigest()[:32]


def hash_file(path: Path) -> str:
    """Return the hexadecimal SHA-256 digest of the file at `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
