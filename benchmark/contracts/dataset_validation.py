"""Validation of the columns and counts of a data set. Each function raises `DataError` for invalid input."""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Sized

import numpy as np
from numpy.typing import ArrayLike

from graphtextack.benchmark.graphs.arrays import Floats, Ints
from graphtextack.benchmark.graphs.limits import check_limits
from graphtextack.benchmark.runtime.errors import DataError


def validate_size(node_count: int, edges: ArrayLike, texts: Sequence[str] | None) -> None:
    """Check `node_count`, the number of `edges` and the lengths of `texts` against the size limits."""
    text_lengths = [] if texts is None else list(map(len, texts))
    check_limits(node_count, np.size(edges) // 2, max(text_lengths, default=0), sum(text_lengths))


def validate_column_lengths(node_count: int, **columns: Sized | None) -> None:
    """Check that each of `columns` is None or has `node_count` rows."""
    for name, column in columns.items():
        if column is not None and len(column) != node_count:
            raise DataError(
                f"there are {node_count:,} nodes but {len(column):,} {name}; `{name}` needs one row per node"
            )


def validate_unique_ids(node_ids: Sequence[str]) -> None:
    """Check that `node_ids` has no duplicate."""
    first_rows: dict[str, int] = {}
    for row, node_id in enumerate(node_ids):
        first_row = first_rows.setdefault(node_id, row)
        if first_row != row:
            raise DataError(f"duplicate node id {node_id!r} in rows {first_row} and {row} of `ids`")


def validate_features(features: Floats) -> None:
    """Check that `features` is a matrix of finite numbers with at least one column."""
    if features.ndim != 2 or not features.shape[1]:
        raise DataError(f"`features` must be a matrix with a row per node, got the shape {features.shape}")
    is_finite = np.isfinite(features)
    if not is_finite.all():
        row, column = np.argwhere(~is_finite)[0]
        raise DataError(
            f"`features` must be a matrix of finite numbers, got {features[row, column]} "
            f"in row {row}, column {column}"
        )


def validate_class_names(labels: Iterable[str | None]) -> set[str]:
    """Return the distinct class names in `labels`, of which there must be at least two."""
    class_names = {label for label in labels if label is not None}
    if len(class_names) < 2:
        description = f"only {next(iter(class_names))!r}" if class_names else "no label"
        raise DataError(f"classification needs at least two classes, and the nodes have {description}")
    return class_names


def validate_edges(edges: ArrayLike, node_count: int) -> Ints:
    """Return `edges` with the shape (edge_count, 2). Each endpoint must be from 0 to `node_count` - 1."""
    pairs = np.asarray(edges, np.int64).reshape(-1, 2)
    invalid_endpoints = pairs[(pairs < 0) | (pairs >= node_count)]
    if len(invalid_endpoints):
        raise DataError(
            f"`edges` has the row index {invalid_endpoints[0]}, which is outside 0 to {node_count - 1}"
        )
    return pairs


def validate_count(name: str, count: int, expected: int | range) -> None:
    """Check that `count`, the number of `name` in a data set's files, equals or is within `expected`."""
    if isinstance(expected, range):
        is_valid = count in expected
        description = f"{expected[0]:,} to {expected[-1]:,}"
    else:
        is_valid = count == expected
        description = f"{expected:,}"
    if not is_valid:
        raise DataError(f"the files hold {count:,} {name} where {description} are expected")
