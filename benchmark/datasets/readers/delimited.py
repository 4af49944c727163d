"""Reading a CSV or TSV file, with detection of its header, delimiter and quoting."""

from __future__ import annotations

import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter

from graphtextack.benchmark.datasets.readers.row_alignment import AlignmentChecker
from graphtextack.benchmark.datasets.readers.table_file import (
    HEADER_SEARCH_LINE_COUNT,
    MAX_LINE_LENGTH,
    NodeColumns,
    Row,
    TableFile,
    find_columns,
    fold_column_name,
)
from graphtextack.benchmark.runtime.errors import DataError

_DELIMITERS = ",;\t|"
_MAX_HEADER_LENGTH = 50_000


@dataclass(frozen=True)
class _Header:
    line_number: int
    delimiter: str
    names: list[str]


def read_delimited_rows(
    table: TableFile,
    required_columns: Sequence[str],
    optional_columns: Sequence[str],
    node_columns: NodeColumns | None,
) -> Iterator[Row]:
    """Yield each line number of `table`, and the cells in `required_columns` and then `optional_columns`.

    A row that repeats the header, as in concatenated files, is skipped. With `node_columns`, misaligned rows
    raise `DataError` after the last row.
    """
    header = _find_header(table, required_columns)
    header_location = table.format_location(header.line_number)
    column_indices = find_columns(header.names, required_columns, optional_columns, header_location)
    select_cells = itemgetter(*column_indices)
    header_cells = select_cells([*header.names, ""])
    header_width = len(header.names)
    min_width = max(column_indices[: len(required_columns)]) + 1
    checker = None
    if node_columns is not None:
        text_index = column_indices[required_columns.index(node_columns.text)]
        label_index = column_indices[required_columns.index(node_columns.label)]
        checker = AlignmentChecker(table, header.delimiter, column_indices, text_index, label_index)
    has_quoting = _detect_quoting(table, header, min_width)
    for line_number, cells in _parse_rows(table, header, has_quoting):
        if len(cells) != header_width:
            _check_row_width(cells, header, min_width, table, line_number)
        # A row may omit cells that are not required. An absent optional column reads the cell after the last.
        padding = [""] * (header_width + 1 - len(cells))
        selected_cells = select_cells(cells + padding)
        if selected_cells == header_cells:
            continue
        if checker:
            checker.add_row(line_number, cells)
        yield line_number, selected_cells
    if checker:
        checker.check_rows()


def _check_row_width(
    cells: list[str], header: _Header, min_width: int, table: TableFile, line_number: int
) -> None:
    """Raise if `cells` has fewer than `min_width` items, or has content beyond the columns of `header`."""
    header_width = len(header.names)
    if len(cells) < min_width or "".join(cells[header_width:]).strip():
        raise DataError(
            f"{table.format_location(line_number)}: the row has {len(cells)} cells and the header has "
            f"{header_width}. A text that holds {header.delimiter!r} or a line break must be in quotes"
        )


def _find_header(table: TableFile, required_columns: Sequence[str]) -> _Header:
    """Return the first line that names the most of `required_columns`. Titles or `sep=;` may precede it."""
    candidates = [
        _Header(line_number, delimiter, _split_line(line[:_MAX_HEADER_LENGTH], delimiter))
        for line_number, line in enumerate(islice(table.read_lines(), HEADER_SEARCH_LINE_COUNT), 1)
        for delimiter in _DELIMITERS
        if line.strip()
    ]
    if not candidates:
        raise DataError(f"{table.path} is empty")
    required_names = set(map(fold_column_name, required_columns))

    def rank_candidate(candidate: _Header) -> tuple[int, int, int]:
        match_count = len(required_names.intersection(map(fold_column_name, candidate.names)))
        return match_count, -candidate.line_number, len(candidate.names)

    header = max(candidates, key=rank_candidate)
    while header.names and not header.names[-1].strip():
        header.names.pop()
    return header


def _split_line(line: str, delimiter: str, *, strict: bool = False) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=strict))


def _detect_quoting(table: TableFile, header: _Header, min_width: int) -> bool:
    """Return whether a quotation mark at the start of a cell quotes that cell.

    A TSV is read without quoting if every line has at least `min_width` cells and some line is invalid with
    quoting.
    """
    if header.delimiter != "\t":
        return True
    has_invalid_line = False
    with _increase_field_size_limit():
        for line in islice(table.read_lines(), header.line_number, None):
            if line.strip() and line.count("\t") + 1 < min_width:
                return True
            if '"' in line and not has_invalid_line:
                try:
                    _split_line(line, "\t", strict=True)
                except csv.Error:
                    has_invalid_line = True
    return not has_invalid_line


def _parse_rows(table: TableFile, header: _Header, has_quoting: bool) -> Iterator[tuple[int, list[str]]]:
    """Yield each row below the header that is not blank, with the number of its first line."""
    reader = csv.reader(
        islice(table.read_lines(), header.line_number, None),
        delimiter=header.delimiter,
        quoting=csv.QUOTE_MINIMAL if has_quoting else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    line_number = header.line_number + 1
    try:
        with _increase_field_size_limit():
            for cells in reader:
                if "".join(cells).strip():
                    yield line_number, cells
                line_number = header.line_number + reader.line_num + 1
    except csv.Error as error:
        cause = 'a quote is misplaced or never closed; put the cell in quotes and write a quote in it as ""'
        if "field limit" in str(error):
            cause = f"a cell is longer than the limit of {MAX_LINE_LENGTH:,} characters, or a quote is never closed"
        raise DataError(f"{table.format_location(line_number)}: {cause}") from error


@contextmanager
def _increase_field_size_limit() -> Iterator[None]:
    previous_limit = csv.field_size_limit(MAX_LINE_LENGTH)
    try:
        yield
    finally:
        csv.field_size_limit(previous_limit)
