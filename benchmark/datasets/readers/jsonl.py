"""Reading a JSON Lines file, with one object per row."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from graphtextack.benchmark.datasets.readers.table_file import (
    HEADER_SEARCH_LINE_COUNT,
    Row,
    TableFile,
    find_columns,
    fold_column_name,
)
from graphtextack.benchmark.runtime.errors import DataError

# A line number, and the object on that line with its keys folded.
_NumberedObject = tuple[int, dict[str, Any]]


def read_jsonl_rows(
    table: TableFile, required_columns: Sequence[str], optional_columns: Sequence[str]
) -> Iterator[Row]:
    """Yield each line number of `table`, and the cells in `required_columns` and then `optional_columns`.

    A key that an object omits is an empty cell, because many writers omit nulls.
    """
    _check_required_keys(table, required_columns, optional_columns)
    keys = [fold_column_name(column) for column in (*required_columns, *optional_columns)]
    for line_number, json_object in _read_objects(table):
        yield line_number, [table.convert_cell(json_object.get(key), key, line_number) for key in keys]


def _check_required_keys(
    table: TableFile, required_columns: Sequence[str], optional_columns: Sequence[str]
) -> None:
    """Raise if no object has one of `required_columns`. The first objects usually suffice to show that one does."""
    leading_keys = set(_list_keys(islice(_read_objects(table), HEADER_SEARCH_LINE_COUNT)))
    if leading_keys and not leading_keys.issuperset(map(fold_column_name, required_columns)):
        find_columns(_list_keys(_read_objects(table)), required_columns, optional_columns, str(table.path))


def _list_keys(objects: Iterable[_NumberedObject]) -> list[str]:
    return list(dict.fromkeys(key for _, json_object in objects for key in json_object))


def _read_objects(table: TableFile) -> Iterator[_NumberedObject]:
    for line_number, line in enumerate(table.read_lines(), 1):
        if not line.strip():
            continue
        try:
            json_object = json.loads(line)
        except (json.JSONDecodeError, RecursionError):
            json_object = None
        if not isinstance(json_object, dict):
            raise DataError(f"{table.format_location(line_number)}: expected one JSON object per line")
        yield line_number, {fold_column_name(key): value for key, value in json_object.items()}
