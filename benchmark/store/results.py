"""Directories of results, with one record file and one perturbation file per run."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from graphtextack.benchmark.runtime.errors import DataError, NewerFormatError
from graphtextack.benchmark.runtime.files import acquire_file_lock, create_slug, write_all_or_nothing
from graphtextack.benchmark.runtime.hashing import compute_hash
from graphtextack.benchmark.store.checksums import deserialize_record, serialize_record, translate_read_errors
from graphtextack.benchmark.store.published import CELL_SUFFIX, get_results_root, read_cell, read_perturbation
from graphtextack.benchmark.store.record import COMPONENT_KINDS, Record, Run, RunConfig

RECORD_SUFFIX = ".record.json"
PERTURBATION_SUFFIX = ".perturbation.json"

_STORAGE_KEY_LENGTH = 12
# All versions that share a directory must lock the same file.
_LOCK_NAME = ".folder"


@dataclass(frozen=True)
class StoredRun:
    """A record, the `path` of its file, and the hash of its perturbation."""

    path: Path
    record: Record
    perturbation_hash: str | None

    def read_run(self) -> Run:
        """Return the record with its perturbation. Raises `DataError` if that is missing or fails its hash."""
        if self.perturbation_hash is None:
            return Run(self.record)
        if self.path.name.endswith(CELL_SUFFIX):
            location = f"the perturbation of seed {self.record.config.seed} of {self.path}"
            content = read_perturbation(get_results_root(self.path), self.perturbation_hash)
        else:
            path = _get_perturbation_path(self.path)
            location = str(path)
            content = path.read_text("utf-8", errors="replace") if path.is_file() else ""
        if compute_hash(content) != self.perturbation_hash:
            raise DataError(f"{location} is damaged or missing")
        return Run(self.record, content)


@dataclass(frozen=True)
class LoadedRuns:
    """The valid `runs` in some directories and, in `error_messages`, an error message for each unreadable file."""

    runs: list[StoredRun]
    error_messages: list[str]

    @property
    def records(self) -> list[Record]:
        return [stored_run.record for stored_run in self.runs]

    def raise_if_corrupt(self) -> LoadedRuns:
        """Raise `DataError` if any file was unreadable, and else return this object."""
        if self.error_messages:
            raise DataError("; ".join(self.error_messages))
        return self


class SaveResult(NamedTuple):
    """The run that the directory now holds, and the finished record that it has replaced, if any."""

    stored: Run
    replaced: Record | None = None


class ResultStore:
    """The directory at `path`, which holds at most one run per `RunConfig.storage_key`."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()

    def get_record_path(self, config: RunConfig) -> Path:
        """Return the path of the record file for `config`, whether or not it exists."""
        words = [create_slug(getattr(config, kind).name) for kind in COMPONENT_KINDS]
        words += [create_slug(config.budget), f"seed{config.seed}", config.storage_key[:_STORAGE_KEY_LENGTH]]
        return self.path / ("_".join(words) + RECORD_SUFFIX)

    def find_finished_run(self, config: RunConfig) -> Run | None:
        """Return the finished run with exactly `config`, if any. Raises `DataError` if its files are corrupt."""
        path = self.get_record_path(config)
        if not path.exists():
            return None
        run = _read_stored_runs(path)[0].read_run()
        is_reusable = run.record.config == config and run.record.status == "ok"
        return run if is_reusable else None

    def check_writable(self) -> None:
        """Raise `StoreError` if the directory cannot be written, so that this is known before the first run."""
        with acquire_file_lock(self.path / _LOCK_NAME):
            pass

    def save_run(self, run: Run) -> SaveResult:
        """Store `run`, without losing a finished result that another command or other code has stored.

        Raises `NewerFormatError` instead of replacing a file of a newer format.
        """
        path = self.get_record_path(run.record.config)
        with acquire_file_lock(self.path / _LOCK_NAME):
            previous_run = _read_finished_run(path)
            result = SaveResult(run) if previous_run is None else _resolve_conflict(previous_run, run)
            if result.stored is not previous_run:
                _write_run(path, result.stored)
        return result


def load_runs(directories: Iterable[str | Path], *, allow_empty: bool = False) -> LoadedRuns:
    """Read the records and published cells under `directories`, at any depth. A file may be passed too.

    A run that occurs several times counts once. Raises `DataError` if one of `directories` is absent or has no
    results, unless `allow_empty` is set.
    """
    runs: dict[tuple[str, int], StoredRun] = {}
    error_messages = []
    for directory in directories:
        for path in _list_result_files(Path(directory).expanduser(), allow_empty):
            try:
                stored_runs = _read_stored_runs(path)
            except DataError as error:
                error_messages.append(str(error))
                continue
            for stored_run in stored_runs:
                config = stored_run.record.config
                key = (config.cell_key, config.seed)
                runs[key] = _merge_duplicates(runs[key], stored_run) if key in runs else stored_run
    return LoadedRuns(list(runs.values()), error_messages)


def _list_result_files(directory: Path, allow_empty: bool) -> list[Path]:
    if directory.is_file():
        return [directory]
    paths = sorted(
        path for path in directory.rglob("*.json") if path.name.endswith((RECORD_SUFFIX, CELL_SUFFIX))
    )
    if paths or allow_empty:
        return paths
    if directory.is_dir():
        raise DataError(f"{directory} holds no records")
    raise DataError(f"there is no directory {directory}")


def _merge_duplicates(first: StoredRun, second: StoredRun) -> StoredRun:
    """Return `first` if it has finished, with the scores of `second` added if the perturbations are equal."""
    if first.record.status != "ok":
        return second
    if first.perturbation_hash != second.perturbation_hash:
        return first
    return replace(first, record=first.record.merge_scores(second.record))


def _resolve_conflict(previous_run: Run, new_run: Run) -> SaveResult:
    """Decide what to store when `new_run` has the storage key of the finished `previous_run`."""
    previous_record = previous_run.record
    new_record = new_run.record
    if new_record.status != "ok":
        return SaveResult(previous_run)
    if previous_run.perturbation == new_run.perturbation:
        # Scores depend on the perturbation, the victims and the hardware, but not on the attack's code.
        has_same_victims = previous_record.config.victim_key == new_record.config.victim_key
        if has_same_victims and previous_record.has_same_arithmetic(new_record.hardware):
            return SaveResult(new_run._replace(record=new_record.merge_scores(previous_record)))
        is_fully_rescored = previous_record.scores.keys() <= new_record.scores.keys()
        if is_fully_rescored:
            return SaveResult(new_run, replaced=previous_record)
    if previous_record.config == new_record.config and previous_run.perturbation is not None:
        return SaveResult(previous_run)  # A concurrent command has finished first.
    return SaveResult(new_run, replaced=previous_record)


def _read_stored_runs(path: Path) -> list[StoredRun]:
    """Return the one run in a record file, or the runs in a published cell."""
    with translate_read_errors(path):
        if path.exists() and not path.is_file():
            raise ValueError("it is not a regular file")
        if path.name.endswith(CELL_SUFFIX):
            entries = read_cell(path)
        else:
            entries = [deserialize_record(json.loads(path.read_bytes()), path)]
    return [StoredRun(path, record, perturbation_hash) for record, perturbation_hash in entries]


def _read_finished_run(record_path: Path) -> Run | None:
    """Return the finished run at `record_path`, if any. Its perturbation is None if that file is corrupt."""
    try:
        stored_run = _read_stored_runs(record_path)[0]
    except NewerFormatError:
        raise
    except DataError:
        return None
    if stored_run.record.status != "ok":
        return None
    try:
        return stored_run.read_run()
    except DataError:
        return Run(stored_run.record)


def _write_run(record_path: Path, run: Run) -> None:
    """Replace both files of `run`, or neither. A run without a perturbation deletes the stored one."""
    perturbation_content = None if run.perturbation is None else run.perturbation.encode()
    record_content = json.dumps(serialize_record(run), indent=1).encode() + b"\n"
    write_all_or_nothing(
        {_get_perturbation_path(record_path): perturbation_content, record_path: record_content}
    )


def _get_perturbation_path(record_path: Path) -> Path:
    return record_path.with_name(record_path.name.removesuffix(RECORD_SUFFIX) + PERTURBATION_SUFFIX)
