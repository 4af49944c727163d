"""Conversion of a user's scalar values and arrays, from any library."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection
from typing import Any

import numpy as np
import scipy.sparse

from graphtextack.benchmark.runtime.errors import DataError

_SURROGATE = re.compile("[\ud800-\udfff]")
_FLOAT32_BYTE_COUNT = 4


def convert_to_text(value: Any) -> str:
    """Return the scalar `value` as text.

    A null becomes empty. 3.0 becomes "3", because pandas stores an integer column with nulls as floats.

    Raises `ValueError` if `value` is a collection or invalid Unicode. The message has no subject: the caller
    prepends the location and the column name.
    """
    if isinstance(value, str):
        if not value.isascii():
            _check_surrogates(value)
        return str(value)
    if hasattr(value, "item") and np.prod(getattr(value, "shape", ())) == 1:
        value = value.item()
    if isinstance(value, Collection):
        raise ValueError(f"holds a {type(value).__name__}, not one text or number")
    if is_null(value):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def _check_surrogates(text: str) -> None:
    if surrogate := _SURROGATE.search(text):
        raise ValueError(
            f"holds the lone surrogate U+{ord(surrogate[0]):04X} at index {surrogate.start()}, "
            "which is not valid Unicode; the text may have been truncated"
        )


def is_null(value: Any) -> bool:
    """Return whether the scalar `value` is None, NaN, NaT or `pandas.NA`, whose comparisons are not booleans."""
    return value is None or (value != value) is not False


def normalize_name(name: str) -> str:
    """Return `name`, an id or a label, in Unicode NFC, without surrounding whitespace."""
    return unicodedata.normalize("NFC", name).strip()


def convert_to_array(values: Any, name: str) -> np.ndarray:
    """Return `values`, a torch tensor, a SciPy matrix, a pandas object or nested lists, as a dense NumPy array.

    Raises `DataError`, with `name` in the message, if the rows differ in length.
    """
    if scipy.sparse.issparse(values):
        return values.toarray()
    if hasattr(values, "to_dense") and hasattr(values, "cpu"):
        return _convert_tensor(values)
    try:
        if isinstance(values, list | tuple) and values and hasattr(values[0], "shape"):
            return np.stack([convert_to_array(row, name) for row in values])
        return np.asarray(values)
    except (ValueError, TypeError) as error:
        raise DataError(f"{name} is not a rectangular array: {error}") from error


def _convert_tensor(tensor: Any) -> np.ndarray:
    tensor = tensor.cpu().to_dense().detach()
    # NumPy has neither bfloat16 nor the 8-bit floats.
    if tensor.is_floating_point() and tensor.itemsize < _FLOAT32_BYTE_COUNT:
        tensor = tensor.float()
    return tensor.numpy()


def convert_to_features(values: Any, name: str) -> np.ndarray:
    """Return `values` as a float32 array. Raises `DataError`, with `name` in the message, unless they are real."""
    array = convert_to_array(values, name)
    try:
        return array.astype(np.float32, casting="unsafe" if array.dtype == object else "same_kind")
    except (ValueError, TypeError) as error:
        raise DataError(f"{name} must hold real numbers, not values of type {array.dtype}") from error
