"""Array types, and a ragged array."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]


def freeze_array[Array: NDArray[Any]](array: Array) -> Array:
    """Mark `array` read-only, so that writing to it raises `ValueError`, and return it."""
    array.flags.writeable = False
    return array


def pad_rows(array: NDArray[Any], extra_row_count: int) -> NDArray[Any]:
    """Return a copy of `array`, of shape (n, ...), with `extra_row_count` rows of zeros appended."""
    padding = np.zeros((extra_row_count, *array.shape[1:]), array.dtype)
    return np.concatenate([array, padding])


def compute_offsets(sizes: ArrayLike) -> Ints:
    """Return the offsets of consecutive segments with the lengths `sizes`, of shape (n,).

    The result has shape (n + 1,): segment i spans `offsets[i]:offsets[i + 1]`.
    """
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


@dataclass(frozen=True, slots=True, eq=False)
class Ragged:
    """A sequence of arrays of varying length, stored contiguously. Indexing and iteration return views.

    Attributes:
        offsets: Shape (item_count + 1,). Item i is `values[offsets[i]:offsets[i + 1]]`.
        values: Shape (value_count, ...). The concatenation of all items.
    """

    offsets: Ints
    values: NDArray[Any]

    @classmethod
    def from_items(cls, items: Iterable[ArrayLike]) -> Ragged:
        """Return the ragged array of `items`, which are arrays or lists. Empty items do not affect the dtype."""
        arrays = [np.asarray(item) for item in items]
        offsets = compute_offsets([len(array) for array in arrays])
        if not arrays:
            return cls(offsets, np.empty(0, np.int64))
        non_empty_arrays = [array for array in arrays if len(array)]
        return cls(offsets, np.concatenate(non_empty_arrays or arrays[:1]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> NDArray[Any]:
        # Indexing a range resolves a negative index, and raises `IndexError` for one out of bounds.
        index = range(len(self))[index]
        return self.values[self.offsets[index] : self.offsets[index + 1]]

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return (self.values[start:end] for start, end in pairwise(self.offsets.tolist()))

    @property
    def sizes(self) -> Ints:
        """The length of each item, of shape (item_count,)."""
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def item_indices(self) -> Ints:
        """The index of the item that contains each value, of shape (value_count,)."""
        return np.arange(len(self)).repeat(self.sizes)

    def sum_by_item(self, values: Floats) -> Floats:
        """Sum `values`, of shape (value_count,), by item. The result is float64, of shape (item_count,)."""
        return np.bincount(self.item_indices, values, len(self)).astype(np.float64, copy=False)
