"""Serialisation of a record, with the hash of its perturbation and a checksum of its content."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from graphtextack.benchmark.runtime.errors import DataError, NewerFormatError
from graphtextack.benchmark.runtime.hashing import compute_hash
from graphtextack.benchmark.store.record import FORMAT_VERSION, Record, Run

# The types of pydantic error that an unknown field or an unknown literal value causes.
_UNKNOWN_CONTENT_ERRORS = frozenset(["extra_forbidden", "literal_error"])


def serialize_record(run: Run) -> dict[str, Any]:
    """Return the record of `run` as a JSON object, with the additional keys `perturbation` and `checksum`."""
    content = run.record.model_dump(mode="json")
    content["perturbation"] = compute_hash(run.perturbation) if run.perturbation else run.perturbation
    return content | {"checksum": compute_hash(content)}


def deserialize_record(content: dict[str, Any], path: Path) -> tuple[Record, str | None]:
    """Return the record in the JSON object `content`, and the hash of its perturbation.

    `content` is modified. `path` is its file, for messages.

    Raises:
        NewerFormatError: If a newer version wrote the record.
        DataError: If the record is malformed or fails its checksum.
    """
    with translate_read_errors(path):
        if content["format"] != FORMAT_VERSION:
            raise NewerFormatError(
                f"{path} has format {content['format']!r}, which needs a newer graphtextack"
            )
        checksum = content.pop("checksum")
        if checksum != compute_hash(content):
            raise ValueError("its content does not match its checksum")
        perturbation_hash = content.pop("perturbation")
        try:
            return Record.model_validate(content), perturbation_hash
        except ValidationError as error:
            # The checksum matches, so another version wrote these fields or values.
            if {detail["type"] for detail in error.errors()} <= _UNKNOWN_CONTENT_ERRORS:
                raise NewerFormatError(f"{path} has fields that need a newer graphtextack") from error
            raise


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Convert the errors that a corrupt file causes in the block to a `DataError` that names `path`."""
    try:
        yield
    except (ValidationError, KeyError, TypeError, RecursionError) as error:
        raise DataError(f"{path} is damaged: it is not a record") from error
    except (OSError, ValueError) as error:
        raise DataError(f"{path} is damaged: {error}") from error
