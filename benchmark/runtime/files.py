"""Atomic file writes, file locks and portable file names."""

import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from graphtextack.benchmark.runtime.errors import StoreError

_MAX_SLUG_LENGTH = 32


def create_slug(name: object) -> str:
    """Return `name` as at most 32 letters, digits, dots and hyphens, for use in a file name on any system."""
    return re.sub(r"[^a-zA-Z0-9.]+", "-", str(name))[:_MAX_SLUG_LENGTH].strip("-.")


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Create the parent directory of `path`, and convert an `OSError` to a `StoreError` that names `path`."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise StoreError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def acquire_file_lock(path: Path) -> Iterator[None]:
    """Hold an inter-process lock for `path` during the block. It is released if the process terminates."""
    lock = FileLock(path.with_name(path.name + ".lock"))
    with translate_write_errors(path):
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def write_atomically(path: Path, data: bytes) -> None:
    """Replace the file at `path` with `data`, so that a crash leaves either the old or the new content.

    A symbolic link is replaced, and never followed. Raises `StoreError` if the file cannot be written.
    """
    write_all_or_nothing({path: data})


def write_all_or_nothing(contents: Mapping[Path, bytes | None]) -> None:
    """Replace each path in `contents` with its bytes, in order, or delete it if its value is None.

    Raises `StoreError` if a path cannot be written. After any error, every path has its original content.
    """
    staged_paths = {path: _get_temporary_path(path) for path, data in contents.items() if data is not None}
    try:
        for path, staged_path in staged_paths.items():
            with translate_write_errors(path):
                _write_durably(staged_path, contents[path] or b"")
        paths = list(contents)
        if len(paths) == 1:  # One replacement is atomic without a backup.
            _replace_or_delete(paths[0], staged_paths.get(paths[0]))
        else:
            _commit_with_rollback(paths, staged_paths)
    finally:
        _delete_temporary_files(staged_paths.values())


def _commit_with_rollback(paths: list[Path], staged_paths: Mapping[Path, Path]) -> None:
    """Replace each of `paths` with its staged file, or delete it if it has none. Undo this after an error."""
    backup_paths = {path: _get_temporary_path(path) for path in paths if path.is_file()}
    changed_paths: list[Path] = []
    try:
        for path, backup_path in backup_paths.items():
            with translate_write_errors(path):
                shutil.copyfile(path, backup_path, follow_symlinks=False)
        for path in paths:
            _replace_or_delete(path, staged_paths.get(path))
            changed_paths.append(path)
    except BaseException:
        for path in changed_paths:
            _replace_or_delete(path, backup_paths.get(path))
        raise
    finally:
        _delete_temporary_files(backup_paths.values())


def _replace_or_delete(path: Path, replacement_path: Path | None) -> None:
    with translate_write_errors(path):
        if replacement_path is None:
            path.unlink(missing_ok=True)
        else:
            replacement_path.replace(path)


def _get_temporary_path(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex}.part")


def _delete_temporary_files(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            path.unlink()


def _write_durably(path: Path, data: bytes) -> None:
    with path.open("xb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
