import pytest

from graphtextack.benchmark.runtime.errors import StoreError
from graphtextack.benchmark.runtime.files import write_all_or_nothing

INITIAL_FILES = {"replaced": b"old", "deleted": b"old"}


@pytest.fixture
def directory(tmp_path):
    directory = tmp_path / "files"
    directory.mkdir()
    for name, content in INITIAL_FILES.items():
        (directory / name).write_bytes(content)
    return directory


@pytest.fixture
def changes(directory):
    return {directory / "replaced": b"new", directory / "deleted": None, directory / "created": b"new"}


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}


def test_write_all_or_nothing_applies_every_change(directory, changes):
    write_all_or_nothing(changes)
    assert read_files(directory) == {"replaced": b"new", "created": b"new"}


def test_write_all_or_nothing_after_failed_replacement_restores_every_file(directory, changes):
    subdirectory = directory / "subdirectory"
    subdirectory.mkdir()
    with pytest.raises(StoreError, match=r"cannot write .*subdirectory"):
        write_all_or_nothing(changes | {subdirectory: b"new"})
    assert read_files(directory) == INITIAL_FILES
