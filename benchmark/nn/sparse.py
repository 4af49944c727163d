"""Differentiable sparse matrix products, and the receptive field of a set of nodes."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse
import torch
from numpy.typing import NDArray

from graphtextack.benchmark.graphs.arrays import Ints
from graphtextack.benchmark.graphs.graph import Graph


def to_tensor(array: NDArray[Any], device: torch.device | str) -> torch.Tensor:
    """Return `array` as a tensor on `device`.

    On a CPU, the tensor shares the memory of a writeable array. A read-only array is copied, since torch has
    no read-only tensors.
    """
    return torch.from_numpy(array if array.flags.writeable else array.copy()).to(device)


def to_array(tensor: torch.Tensor) -> NDArray[Any]:
    """Return the values of `tensor` as a contiguous array, which shares its memory where possible."""
    return tensor.detach().contiguous().cpu().numpy()


def get_device(model: torch.nn.Module) -> torch.device:
    """Return the device of the first parameter of `model`, or the CPU if it has none."""
    return next((parameter.device for parameter in model.parameters()), torch.device("cpu"))


def normalize_adjacency(graph: Graph) -> Any:
    """Return D^-1/2 (A + I) D^-1/2 as a float32 SciPy `csr_array` of shape (num_nodes, num_nodes).

    A is the weighted adjacency matrix of `graph`, and D is the diagonal matrix of the row sums of A + I.
    """
    matrix = graph.adjacency() + scipy.sparse.eye_array(graph.num_nodes, dtype=np.float32, format="csr")
    degree_scale = matrix.sum(axis=1, dtype=np.float64) ** -0.5
    row_scale = degree_scale.repeat(np.diff(matrix.indptr))
    column_scale = degree_scale[matrix.indices]
    matrix.data = (matrix.data * row_scale * column_scale).astype(np.float32)
    return matrix


def compute_receptive_field(matrix: Any, nodes: Ints, depth: int) -> tuple[Ints, list[Any]]:
    """Find the part of `matrix` that the rows `nodes` depend on after `depth` products with it.

    Args:
        matrix: A SciPy `csr_array`, such as an adjacency matrix.
        nodes: Shape (node_count,). Distinct row indices.
        depth: The number of products, which is the number of layers.

    Returns:
        `input_nodes`, which starts with `nodes`, and a CSR submatrix for each product, in the order of
        application. Applying them in turn to `x[input_nodes]` gives the rows `nodes` of `matrix`^`depth` x.
        The first columns of each submatrix correspond to its rows, in order.
    """
    submatrices: list[Any] = []
    for _ in range(depth):
        selected_rows = matrix[nodes]
        is_new_column = np.zeros(matrix.shape[1], bool)
        is_new_column[selected_rows.indices] = True
        is_new_column[nodes] = False
        columns = np.concatenate([nodes, np.flatnonzero(is_new_column)])
        node_to_column = np.empty(matrix.shape[1], np.int64)
        node_to_column[columns] = np.arange(len(columns))
        submatrix = scipy.sparse.csr_array(
            (selected_rows.data, node_to_column[selected_rows.indices], selected_rows.indptr),
            shape=(len(nodes), len(columns)),
        )
        submatrices.insert(0, submatrix)
        nodes = columns
    return nodes, submatrices


class SparseMatrix:
    """A constant sparse matrix on a torch device.

    `matrix @ dense` maps a float32 tensor of shape (column_count, width) to one of shape (row_count, width).
    It is differentiable in `dense`, and allocates no row per non-zero entry.

    Attributes:
        shape: (row_count, column_count).
        offsets: Shape (row_count,). The index of each row's first entry.
        columns: Shape (entry_count,). The column of each entry.
        values: Shape (entry_count,), float32. The value of each entry.
    """

    def __init__(self, matrix: Any, device: torch.device | str) -> None:
        """Copy `matrix`, a SciPy sparse array in any format, to `device`."""
        self._matrix = matrix.tocsr()
        self._device = device
        self.shape: tuple[int, int] = matrix.shape
        self.offsets = to_tensor(self._matrix.indptr[:-1].astype(np.int64), device)
        self.columns = to_tensor(self._matrix.indices.astype(np.int64), device)
        self.values = to_tensor(self._matrix.data.astype(np.float32), device)

    @cached_property
    def transposed(self) -> SparseMatrix:
        """The transpose, which the backward pass uses."""
        return SparseMatrix(self._matrix.T, self._device)

    def select_first_rows(self, row_count: int) -> SparseMatrix:
        """Return the matrix of the first `row_count` rows."""
        if row_count == self.shape[0]:
            return self
        return SparseMatrix(self._matrix[:row_count], self._device)

    def __matmul__(self, dense: torch.Tensor) -> torch.Tensor:
        return _SparseProduct.apply(dense, self)


class _SparseProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, dense: torch.Tensor, matrix: SparseMatrix) -> torch.Tensor:
        context.matrix = matrix
        # A weighted `embedding_bag` is a CSR product, and torch's fastest one on both the CPU and CUDA.
        return torch.nn.functional.embedding_bag(
            matrix.columns,
            dense.detach().contiguous(),
            matrix.offsets,
            mode="sum",
            per_sample_weights=matrix.values,
        )

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        return context.matrix.transposed @ gradients[0], None
