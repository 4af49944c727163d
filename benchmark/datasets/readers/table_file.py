"""A user's table on disk: finding it, reading its lines within the size limits, and matching its columns."""

from __future__ import annotations

import gzip
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from graphtextack.benchmark.datasets.values import convert_to_text
from graphtextack.benchmark.graphs import limits
from graphtextack.benchmark.runtime.errors import DataError

SUFFIXES = (".csv", ".tsv", ".jsonl", ".csv.gz", ".tsv.gz", ".jsonl.gz", ".parquet")
MAX_LINE_LENGTH = 20 * limits.MAX_TEXT_LENGTH
# A header is searched for in this many lines at the start of a file.
HEADER_SEARCH_LINE_COUNT = 20
_CHUNK_LENGTH = 2**22

# A line or row number, and the cells of the requested columns.
Row = tuple[int, Sequence[str]]


class NodeColumns(NamedTuple):
    """The names of a node table's text and label columns, by which misaligned rows are detected."""

    text: str
    label: str


@dataclass(frozen=True)
class TableFile:
    """A table at `path`. `encoding` applies to the text formats."""

    path: Path
    encoding: str

    @classmethod
    def from_directory(cls, directory: Path, stem: str, encoding: str) -> TableFile:
        """Return the table in `directory` whose name is `stem` plus one of `SUFFIXES`, to be read in `encoding`.

        Raises `DataError` unless there is exactly one.
        """
        if not directory.is_dir():
            raise DataError(
                f"{directory} is not a directory; pass the directory that contains nodes.csv and edges.csv"
            )
        filenames = [stem + suffix for suffix in SUFFIXES]
        paths = sorted(path for path in directory.iterdir() if path.name.lower() in filenames)
        if not paths:
            raise DataError(
                f"{directory} has no {stem}.csv, nor a file {stem} that ends in {', '.join(SUFFIXES[1:])}"
            )
        if len(paths) > 1:
            raise DataError(f"{directory} has both {paths[0].name} and {paths[1].name}; keep one of them")
        return cls(paths[0], encoding)

    def has_suffix(self, suffix: str) -> bool:
        """Return whether the filename contains `suffix`, also before `.gz`."""
        return suffix in self.path.name.lower()

    def format_location(self, number: int) -> str:
        """Describe the line `number`, counted from 1, for a message. In a Parquet file it is a row."""
        unit = "row" if self.has_suffix(".parquet") else "line"
        return f"{self.path}, {unit} {number}"

    def count_lines(self) -> int:
        """Return the approximate number of non-empty lines. Raises `DataError` above the size limits."""
        character_count = 0
        line_count = 0
        empty_line_count = 0
        with self._open_text() as file:
            while chunk := file.read(_CHUNK_LENGTH):
                character_count += len(chunk)
                line_count += chunk.count("\n")
                empty_line_count += chunk.count("\n\n")
                limits.check_file_size(character_count, line_count, str(self.path))
        return line_count - empty_line_count

    def read_lines(self) -> Iterator[str]:
        """Yield each line. Raises `DataError` at one that reaches `MAX_LINE_LENGTH`, without reading the rest."""
        with self._open_text() as file:
            lines = iter(partial(file.readline, MAX_LINE_LENGTH), "")
            for line_number, line in enumerate(lines, 1):
                if len(line) == MAX_LINE_LENGTH:
                    location = self.format_location(line_number)
                    raise DataError(f"{location} is longer than the limit of {MAX_LINE_LENGTH:,} characters")
                yield line

    def convert_cell(self, value: Any, column: str, number: int) -> str:
        """Return `value` as text, or raise `DataError` with its `column` and its line or row `number`."""
        try:
            return convert_to_text(value)
        except ValueError as error:
            raise DataError(f"{self.format_location(number)}: {column} {error}") from None

    @contextmanager
    def translate_read_errors(self) -> Iterator[None]:
        """Convert decoding and I/O errors in the block to a `DataError` that names the file."""
        try:
            yield
        except UnicodeError as error:
            raise DataError(
                f"{self.path} is not {self.encoding.removesuffix('-sig')} text. Save it as UTF-8 (in Excel: "
                '"CSV UTF-8"), or set its encoding, as in DIRECTORY:encoding=cp1252 or DIRECTORY:encoding=utf-16'
            ) from error
        except (OSError, EOFError, zlib.error, ValueError) as error:
            raise DataError(f"cannot read {self.path}: {error}") from error

    def _open_text(self) -> TextIO:
        # Universal newlines, also inside quotes, so that a text is the same whichever system saved it.
        if self.has_suffix(".gz"):
            return gzip.open(self.path, "rt", encoding=self.encoding)
        return self.path.open(encoding=self.encoding)


def find_columns(
    header: Sequence[str], required_columns: Sequence[str], optional_columns: Sequence[str], location: str
) -> list[int]:
    """Return the index in `header` of each of `required_columns` and then `optional_columns`.

    The index of an absent optional column is `len(header)`. Raises `DataError`, with `location` in the message,
    if a column is duplicated or a required one is absent.
    """
    header_names = list(map(fold_column_name, header))
    column_indices = []
    for column in (*required_columns, *optional_columns):
        name = fold_column_name(column)
        if header_names.count(name) > 1:
            raise DataError(f"{location}: there are two columns named {column!r}")
        if column in required_columns and name not in header_names:
            raise DataError(
                f"{location}: there is no column {column!r} among {', '.join(map(repr, header)):.200}. "
                "Rename the column, or pass its name with a parameter such as DIRECTORY:text_column=abstract"
            )
        column_indices.append(header_names.index(name) if name in header_names else len(header))
    return column_indices


def fold_column_name(name: str) -> str:
    """Return `name` in the form in which columns are matched: case-folded, without surrounding whitespace."""
    return name.strip().casefold()
