"""A low-rank approximation of the adjacency matrix, stored as factors."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import scipy.sparse.linalg
import torch
from pydantic import Field

from graphtextack.benchmark import Defense, Graph, Target, Task
from graphtextack.benchmark.graphs.arrays import Floats, Ints
from graphtextack.benchmark.nn.convolutional import ConvolutionalModel
from graphtextack.benchmark.nn.inference import LogitsFunction, NodeSubsetModel
from graphtextack.benchmark.nn.sparse import get_device, to_array, to_tensor
from graphtextack.benchmark.runtime.errors import ConfigError
from graphtextack.benchmark.targets.gcn import GCN
from graphtextack.benchmark.targets.gcn_tuned import TunedGCN

_EIGENVALUE_TOLERANCE = 1e-8


class SVD(Defense):
    """Replaces the adjacency matrix by its best low-rank approximation.

    Entezari et al. 2020, "All You Need Is Low (Rank): Defending Against Adversarial Attacks on Graphs". One
    new edge changes every factor, so the defense is evaluated on replayed perturbations only.

    Adaptations:
    - The approximation is applied as a product of its factors, and is never materialized.
    - Its row sums can be negative, so degrees are clamped to at least 1, the weight of the self-loop.

    Attributes:
        rank: The rank of the approximation.
    """

    name = "svd"
    local = False

    rank: int = Field(50, ge=1)

    def skip_reason(self, graph: Graph, target: Target) -> str | None:
        """Return a reason unless `target` is `gcn` or `gcn-tuned`. Any `graph` is accepted."""
        if isinstance(target, GCN | TunedGCN):
            return None
        return f"svd needs a target that multiplies by the adjacency matrix (gcn or gcn-tuned), got {target.name}"

    def build(self, target: Target, task: Task) -> torch.nn.Module:
        """Return the model of `target` for `task`, wrapped so that it uses the low-rank adjacency matrix."""
        base_model = target.build(task)
        assert isinstance(base_model, ConvolutionalModel)
        return LowRankGCN(base_model, self.rank)


class LowRankGCN(NodeSubsetModel):
    """Runs `base_model` on the normalized approximation of rank `rank` of the adjacency matrix."""

    uses_edge_weights = False

    def __init__(self, base_model: ConvolutionalModel, rank: int) -> None:
        super().__init__()
        self.base_model = base_model
        self.rank = rank

    def forward(
        self, x: torch.Tensor, edge_index: torch.Tensor, edge_weight: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Return every node's logits, given the features `x` and an `edge_index` of shape (2, edges).

        The factors do not depend on `x`, so its gradient is exact. `edge_weight` must be None.
        """
        if edge_weight is not None:
            raise ConfigError(
                "edge_weight must be None, because svd factorizes the unweighted adjacency matrix"
            )
        graph = _create_graph(len(x), to_array(edge_index.long()).tobytes())
        return self.base_model.apply_convolutions(x, self._create_adjacency_operator(graph))

    def restrict_to_nodes(self, graph: Graph, rows: Ints) -> LogitsFunction:
        """Return a function that computes the logits of the nodes `rows`. It reuses the factors of `graph`."""
        device = get_device(self)
        adjacency_operator = self._create_adjacency_operator(graph)
        x = to_tensor(graph.x, device)
        row_indices = to_tensor(rows, device)
        return lambda: self.base_model.apply_convolutions(x, adjacency_operator)[row_indices]

    def _create_adjacency_operator(self, graph: Graph) -> Callable[[torch.Tensor], torch.Tensor]:
        """Return the function h -> D^-1/2 (A + I) D^-1/2 h, where A approximates the adjacency of `graph`."""
        device = get_device(self)
        eigenvalues, eigenvectors = (
            to_tensor(array, device) for array in factorize_adjacency(graph, self.rank)
        )
        row_sums = eigenvectors @ (eigenvalues * eigenvectors.sum(0))
        scales = (1 + row_sums.clamp(min=0)).rsqrt()[:, None]
        loop_weights = scales.square()
        right_factor = scales * eigenvectors
        left_factor = right_factor * eigenvalues
        return lambda h: torch.addmm(loop_weights * h, left_factor, right_factor.T @ h)


@lru_cache(maxsize=1)
def _create_graph(node_count: int, edge_index_bytes: bytes) -> Graph:
    """Return the graph of an int64 `edge_index`. Equal arguments give one object, whose factors are then cached."""
    return Graph.from_edges(node_count, np.frombuffer(edge_index_bytes, np.int64).reshape(2, -1).T)


@lru_cache(maxsize=1)
def factorize_adjacency(graph: Graph, rank: int) -> tuple[Floats, Floats]:
    """Return the `rank` eigenvalues of largest magnitude of `graph`'s adjacency matrix, and their eigenvectors.

    For a symmetric matrix this is equivalent to the truncated SVD. The shapes are (k,) and (nodes, k), where k
    is at most the number of nodes minus 1. For a graph without edges, k is 1 and both arrays are zero.
    """
    if not graph.num_edges:
        return np.zeros(1, np.float32), np.zeros((graph.num_nodes, 1), np.float32)
    # A fixed initial vector makes the result a function of the graph.
    initial_vector = np.random.default_rng(0).normal(size=graph.num_nodes)
    eigenvalues, eigenvectors = scipy.sparse.linalg.eigsh(
        graph.adjacency().astype(np.float64),
        min(rank, graph.num_nodes - 1),
        v0=initial_vector,
        tol=_EIGENVALUE_TOLERANCE,
    )
    return eigenvalues.astype(np.float32), np.ascontiguousarray(eigenvectors, np.float32)
