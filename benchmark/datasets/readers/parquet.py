"""Reading a Parquet file, or a directory of them as Dask and Spark write it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow
import pyarrow.dataset

from graphtextack.benchmark.datasets.readers.table_file import Row, TableFile, find_columns
from graphtextack.benchmark.graphs import limits

_ROWS_PER_BATCH = 4096


def count_parquet_rows(table: TableFile) -> int:
    """Return the number of rows in `table`, from its metadata."""
    return _open_dataset(table).count_rows()


def read_parquet_rows(
    table: TableFile, required_columns: Sequence[str], optional_columns: Sequence[str]
) -> Iterator[Row]:
    """Yield each row number of `table`, and the cells in `required_columns` and then `optional_columns`."""
    schema = _open_dataset(table).schema
    header = [*schema.names, *_get_range_indexes(schema)]
    column_indices = find_columns(header, required_columns, optional_columns, str(table.path))
    # An absent optional column has the empty name.
    names = [header[index] if index < len(header) else "" for index in column_indices]
    stored_names = [name for name in dict.fromkeys(names) if name in schema.names]
    # With dictionary encoding, a text that many rows repeat is decompressed once.
    dataset = _open_dataset(table, dictionary_columns=stored_names)
    row_number = 0
    byte_count = 0
    for fragment in dataset.get_fragments():
        byte_count += _count_uncompressed_bytes(fragment, stored_names)
        limits.check_file_size(byte_count, row_number, str(table.path))
        for values in _read_fragment(fragment, dataset.schema, names, stored_names):
            row_number += 1
            cells = [
                table.convert_cell(value, name, row_number) for value, name in zip(values, names, strict=True)
            ]
            if any(cells):
                yield row_number, cells


def _open_dataset(table: TableFile, dictionary_columns: Sequence[str] = ()) -> Any:
    file_format = pyarrow.dataset.ParquetFileFormat(dictionary_columns=dictionary_columns)
    return pyarrow.dataset.dataset(table.path, format=file_format, partitioning="hive")


def _get_range_indexes(schema: Any) -> dict[str, range]:
    """Return each named pandas index of consecutive integers, which is stored as metadata and not as a column."""
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    return {
        index["name"]: range(index["start"], index["stop"], index["step"])
        for index in indexes
        if isinstance(index, dict) and isinstance(index["name"], str) and index["name"] not in schema.names
    }


def _count_uncompressed_bytes(fragment: Any, names: Sequence[str]) -> int:
    metadata = fragment.metadata
    columns = (
        metadata.row_group(group).column(column)
        for group in range(metadata.num_row_groups)
        for column in range(metadata.num_columns)
    )
    return sum(column.total_uncompressed_size for column in columns if column.path_in_schema in names)


def _read_fragment(
    fragment: Any, schema: Any, names: Sequence[str], stored_names: list[str]
) -> Iterator[tuple[Any, ...]]:
    """Yield the values in the columns `names` for each row of one file. Only `stored_names` are read from disk."""
    indexes = _get_range_indexes(fragment.physical_schema)
    start = 0
    for batch in fragment.to_batches(schema=schema, columns=stored_names, batch_size=_ROWS_PER_BATCH):
        columns: dict[str, Sequence[Any]] = {name: _decode_column(batch[name]) for name in stored_names}
        columns |= {name: index[start : start + len(batch)] for name, index in indexes.items()}
        yield from zip(*(columns.get(name, [None] * len(batch)) for name in names), strict=True)
        start += len(batch)


def _decode_column(column: Any) -> list[Any]:
    """Return the values of an Arrow array. Equal values of a dictionary array share one Python object."""
    if not pyarrow.types.is_dictionary(column.type):
        return column.to_pylist()
    indices = column.indices.unique().drop_null()
    values = dict(zip(indices.to_pylist(), column.dictionary.take(indices).to_pylist(), strict=True))
    return [values.get(index) for index in column.indices.to_pylist()]
