"""The embedding cache: one SQLite file per encoder, one row per text."""

from __future__ import annotations

import hashlib
import sqlite3
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from pathlib import Path

import numpy as np

from graphtextack.benchmark.graphs.arrays import Floats
from graphtextack.benchmark.runtime.errors import StoreError
from graphtextack.benchmark.runtime.files import translate_write_errors

_VECTOR_DTYPE = np.dtype("<f4")
_KEY_LENGTH_BYTES = 16
_SQUARED_NORM_TOLERANCE = 1e-4
_LOCK_TIMEOUT_SECONDS = 600
# Extracts the primary result code from an extended SQLite result code.
_PRIMARY_CODE_MASK = 0xFF


class EmbeddingCache:
    """Unit-length vectors, keyed by the hash of their text. The texts themselves are not stored.

    A corrupt database is replaced by an empty one. Any other failure raises `StoreError`.
    """

    def __init__(self, path: Path) -> None:
        """Use the database at `path`, which is created on first access."""
        self.path = path

    def read_vectors(self, texts: Iterable[str]) -> dict[str, Floats]:
        """Return the vector of each of `texts` that has an intact one in the cache."""
        # A retried transaction iterates over the texts again.
        requested_texts = list(texts)
        return self._run_transaction(lambda database: _select_vectors(database, requested_texts))

    def write_vectors(self, vectors: Mapping[str, Floats]) -> None:
        """Store `vectors`, which maps each text to a unit-length vector, in one transaction."""
        rows = [
            (_hash_text(text), vector.astype(_VECTOR_DTYPE).tobytes()) for text, vector in vectors.items()
        ]
        self._run_transaction(
            lambda database: database.executemany("REPLACE INTO vectors VALUES (?, ?)", rows)
        )

    def _run_transaction[T](self, operation: Callable[[sqlite3.Connection], T], *, repair: bool = True) -> T:
        """Return `operation(database)`. With `repair`, delete a corrupt database and retry once."""
        try:
            with (
                translate_write_errors(self.path),
                closing(sqlite3.connect(self.path, timeout=_LOCK_TIMEOUT_SECONDS)) as database,
                database,
            ):
                database.execute("CREATE TABLE IF NOT EXISTS vectors (text BLOB PRIMARY KEY, vector BLOB)")
                return operation(database)
        except sqlite3.DatabaseError as error:
            if repair and _is_corruption_error(error):
                self.path.unlink(missing_ok=True)
                return self._run_transaction(operation, repair=False)
            raise StoreError(f"cannot use the embedding cache {self.path}: {error}") from error


def _select_vectors(database: sqlite3.Connection, texts: list[str]) -> dict[str, Floats]:
    vectors: dict[str, Floats] = {}
    for text in texts:
        row = database.execute("SELECT vector FROM vectors WHERE text = ?", (_hash_text(text),)).fetchone()
        if row is None or len(row[0]) % _VECTOR_DTYPE.itemsize:
            continue
        vector = np.frombuffer(row[0], _VECTOR_DTYPE)
        # Every stored vector has unit length, which serves as a checksum.
        if abs(float(vector @ vector) - 1) < _SQUARED_NORM_TOLERANCE:
            vectors[text] = vector
    return vectors


def _is_corruption_error(error: sqlite3.DatabaseError) -> bool:
    return error.sqlite_errorcode & _PRIMARY_CODE_MASK in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _hash_text(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:_KEY_LENGTH_BYTES]
