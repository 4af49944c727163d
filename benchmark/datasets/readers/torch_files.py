"""Reading files that `torch.save` wrote, without running code from them and without torch-sparse."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np

from graphtextack.benchmark.runtime.errors import DataError

# These are unpickled as empty stub classes, which only receive the pickled attributes.
_STUBBED_CLASSES = (
    "torch_geometric.data.data.Data",
    "torch_geometric.data.data.DataEdgeAttr",
    "torch_geometric.data.data.DataTensorAttr",
    "torch_geometric.data.storage.GlobalStorage",
    "torch_sparse.tensor.SparseTensor",
    "torch_sparse.storage.SparseStorage",
)


def read_pickled(path: Path) -> Any:
    """Return the object that `torch.save` wrote to `path`, without executing code from the file.

    Tensors, NumPy arrays, built-in containers and PyG's `Data` are allowed. Raises `DataError` if the file
    refers to anything else or is malformed.
    """
    import torch

    allowed_globals = _list_allowed_globals()
    try:
        with torch.serialization.safe_globals(allowed_globals):
            return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # A malformed pickle can raise almost any exception.
        if forbidden_global := re.search(r"GLOBAL (\S+)", str(error)):
            raise DataError(f"{path} is refused: loading it would run {forbidden_global[1]}") from error
        raise DataError(
            f"{path} is refused: it is not a valid tensor file ({type(error).__name__})"
        ) from error


def read_pyg_attributes(path: Path, *names: str) -> list[Any]:
    """Return the attributes `names` of the PyG `Data` pickled at `path`. Raises `DataError` if one is absent."""
    data = read_pickled(path)
    try:
        attributes = vars(data)
        # Since PyG 2.0, the attributes are in a storage object.
        if "_store" in attributes:
            attributes = vars(attributes["_store"])["_mapping"]
        return [attributes[name] for name in names]
    except (KeyError, TypeError) as error:
        raise DataError(f"{path} is not a PyG graph with {', '.join(names)}") from error


def extract_sparse_edges(adjacency: Any) -> np.ndarray:
    """Return the indices of the entries of `adjacency`, with shape (entry_count, 2).

    `adjacency` is an unpickled `SparseTensor`, which stores either row indices (COO) or row offsets (CSR).
    """
    storage = vars(adjacency.storage)
    row_indices = storage.get("_row")
    if row_indices is None:
        row_lengths = np.diff(storage["_rowptr"].numpy())
        row_indices = np.arange(len(row_lengths)).repeat(row_lengths)
    return np.stack([np.asarray(row_indices), np.asarray(storage["_col"])], axis=1)


def _list_allowed_globals() -> list[Any]:
    """Return the argument of `safe_globals`: objects, or pairs of an object and its name in a pickle."""
    allowed_globals: list[Any] = [np.ndarray, np.dtype]
    allowed_globals += [getattr(np.dtypes, name) for name in np.dtypes.__all__]
    for qualified_name in _STUBBED_CLASSES:
        stub_class = type(qualified_name.rpartition(".")[2], (), {})
        allowed_globals.append((stub_class, qualified_name))
    reconstruct_array = np.empty(0).__reduce__()[0]
    reconstruct_scalar = np.float32().__reduce__()[0]
    # NumPy 2 renamed the package.
    for package in ("numpy.core", "numpy._core"):
        allowed_globals.append((reconstruct_array, f"{package}.multiarray._reconstruct"))
        allowed_globals.append((reconstruct_scalar, f"{package}.multiarray.scalar"))
    return allowed_globals
