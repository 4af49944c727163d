"""Reading named columns from a user's table: CSV, TSV, JSON Lines or Parquet, the first three also gzipped."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from graphtextack.benchmark.datasets.readers.delimited import read_delimited_rows
from graphtextack.benchmark.datasets.readers.jsonl import read_jsonl_rows
from graphtextack.benchmark.datasets.readers.table_file import (
    HEADER_SEARCH_LINE_COUNT,
    NodeColumns,
    Row,
    TableFile,
)
from graphtextack.benchmark.runtime.errors import DataError


def estimate_row_count(table: TableFile) -> int:
    """Estimate the number of rows in `table` without parsing them.

    The estimate is a lower bound unless cells contain line breaks. Raises `DataError` if the file exceeds
    the size limits.
    """
    with table.translate_read_errors():
        if table.has_suffix(".parquet"):
            from graphtextack.benchmark.datasets.readers.parquet import count_parquet_rows

            return count_parquet_rows(table)
        return table.count_lines() - HEADER_SEARCH_LINE_COUNT


def read_rows(
    table: TableFile,
    required_columns: Sequence[str],
    optional_columns: Sequence[str] = (),
    node_columns: NodeColumns | None = None,
) -> Iterator[Row]:
    """Yield the line or row number and the cells of each non-blank row.

    Args:
        table: The file to read.
        required_columns: The columns that must exist. Their cells come first.
        optional_columns: Further columns, whose cells are empty if the column is absent.
        node_columns: For a node table, the columns by which misaligned rows of a CSV or TSV are detected.

    Raises:
        DataError: If the file is unreadable, malformed or has no rows.
    """
    if table.has_suffix(".parquet"):
        from graphtextack.benchmark.datasets.readers.parquet import read_parquet_rows

        rows = read_parquet_rows(table, required_columns, optional_columns)
    elif table.has_suffix(".jsonl"):
        rows = read_jsonl_rows(table, required_columns, optional_columns)
    else:
        rows = read_delimited_rows(table, required_columns, optional_columns, node_columns)
    with table.translate_read_errors():
        first_row = next(rows, None)
        if first_row is None:
            raise DataError(f"{table.path} has no rows")
        yield first_row
        yield from rows
