"""The compact format of published results: one file per cell, and one per distinct perturbation.

A cell is the set of runs that differ only in their seed.
"""

from __future__ import annotations

import gzip
import json
import zlib
from collections.abc import Container, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from graphtextack.benchmark.runtime.files import create_slug
from graphtextack.benchmark.runtime.hashing import compute_hash
from graphtextack.benchmark.store.checksums import deserialize_record, serialize_record, translate_read_errors
from graphtextack.benchmark.store.record import Record, Run, RunConfig

CELL_SUFFIX = ".cell.json"

_PERTURBATION_DIRECTORY = "perturbations"
_PERTURBATION_SUFFIX = ".json.gz"
# The maximum size that is decompressed from one perturbation file.
_MAX_PERTURBATION_BYTE_COUNT = 2**28
_STORAGE_KEY_LENGTH = 8
# These are stored with each run even if they are equal in all.
_PER_RUN_KEYS = ("seed", "scores", "cost", "perturbation", "checksum")


def get_cell_path(root: Path, config: RunConfig) -> Path:
    """Return the file under `root` for the cell of `config`. It depends on neither the seed nor the code."""
    directory = root
    for component in (config.dataset, config.target, config.defense):
        directory /= create_slug(component.name) or "-"
    words = [create_slug(config.attack.name), create_slug(config.budget)]
    if config.replay:
        words.append("replay")
    storage_key = config.model_copy(update={"seed": 0}).storage_key
    words.append(storage_key[:_STORAGE_KEY_LENGTH])
    return directory / ("_".join(words) + CELL_SUFFIX)


def get_results_root(cell_path: Path) -> Path:
    """Return ROOT for a `cell_path` of the form ROOT/DATASET/TARGET/DEFENSE/FILE."""
    defense_directory = cell_path.absolute().parent
    return defense_directory.parent.parent.parent


def encode_cell(root: Path, runs: Sequence[Run]) -> dict[Path, bytes]:
    """Return the files under `root` for the finished `runs` of one cell, in the order in which to write them.

    The perturbations that are not yet stored come first, and the cell's file last.
    """
    files = {}
    for run in runs:
        perturbation = run.perturbation or ""
        perturbation_hash = compute_hash(perturbation)
        if read_perturbation(root, perturbation_hash) != perturbation:
            files[_get_perturbation_path(root, perturbation_hash)] = gzip.compress(
                perturbation.encode(), mtime=0
            )
    files[get_cell_path(root, runs[0].record.config)] = _format_cell(runs).encode()
    return files


def read_cell(path: Path) -> list[tuple[Record, str | None]]:
    """Return the record and the perturbation hash of each run in the cell file at `path`.

    Raises `DataError` if the file is corrupt.
    """
    with translate_read_errors(path):
        shared_fields = dict(json.loads(path.read_bytes()))
        per_run_fields = shared_fields.pop("runs")
        rows = [shared_fields | fields for fields in per_run_fields]
        for row in rows:
            row["config"] = row["config"] | {"seed": row.pop("seed")}
    return [deserialize_record(row, path) for row in rows]


def read_perturbation(root: Path, perturbation_hash: str) -> str:
    """Return the JSON that is stored under `root` for `perturbation_hash`, or "" if it cannot be read."""
    path = _get_perturbation_path(root, perturbation_hash)
    with suppress(OSError, EOFError, zlib.error), gzip.open(path) as file:
        return file.read(_MAX_PERTURBATION_BYTE_COUNT).decode(errors="replace")
    return ""


def list_unused_perturbations(root: Path, used_hashes: Container[str | None]) -> list[Path]:
    """Return the perturbation files under `root` whose hash is not in `used_hashes`."""
    paths = root.glob(f"{_PERTURBATION_DIRECTORY}/*{_PERTURBATION_SUFFIX}")
    return [path for path in paths if path.name.removesuffix(_PERTURBATION_SUFFIX) not in used_hashes]


def _get_perturbation_path(root: Path, perturbation_hash: str) -> Path:
    # The hash comes from a file, and as a slug it cannot name a path outside `root`.
    return root / _PERTURBATION_DIRECTORY / (create_slug(perturbation_hash) + _PERTURBATION_SUFFIX)


def _format_cell(runs: Sequence[Run]) -> str:
    """Return a JSON object with one line per field that all `runs` share, and then one line per run."""
    rows = [_serialize_run(run) for run in sorted(runs, key=lambda run: run.record.config.seed)]
    shared_fields = _find_shared_fields(rows)
    shared_lines = [f"  {json.dumps(key)}: {json.dumps(value)}," for key, value in shared_fields.items()]
    run_lines = []
    for row in rows:
        per_run_fields = {key: value for key, value in row.items() if key not in shared_fields}
        run_lines.append(f"    {json.dumps(per_run_fields)}")
    lines = ["{", *shared_lines, '  "runs": [', ",\n".join(run_lines), "  ]", "}"]
    return "\n".join(lines) + "\n"


def _serialize_run(run: Run) -> dict[str, Any]:
    """Return the record of `run` with the seed moved out of `config`, so that the runs can share `config`."""
    content = serialize_record(run)
    seed = content["config"].pop("seed")
    return {"seed": seed, **content}


def _find_shared_fields(rows: Sequence[dict[str, Any]]) -> dict[str, Any]:
    return {
        key: value
        for key, value in rows[0].items()
        if key not in _PER_RUN_KEYS and all(row[key] == value for row in rows)
    }
