"""A GCN's logits as a function of the feature vectors of new nodes whose edges are fixed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from graphtextack.attacks.surrogate import Surrogate
from graphtextack.benchmark import Graph
from graphtextack.benchmark.graphs.arrays import Bools, Ints
from graphtextack.benchmark.nn.sparse import SparseMatrix, get_device, normalize_adjacency, to_tensor

# The original nodes to which each new node has edges.
NeighbourLists = Sequence[Sequence[int]]


class _Layer(NamedTuple):
    """The part of the normalized adjacency matrix between variable rows, and the sum of the other messages."""

    adjacency: SparseMatrix
    constant_messages: torch.Tensor


class InjectedForwardPass:
    """An exact forward pass that evaluates only the variable rows of each layer.

    A row is variable if it depends on a new node's vector and a scored node's logits depend on it.

    Attributes:
        graph: The surrogate's graph with the new nodes, whose features are zero.
        affected_nodes: The scored nodes whose logits depend on a new node's vector, in ascending order.
    """

    def __init__(self, surrogate: Surrogate, neighbour_lists: NeighbourLists, scored_nodes: Ints) -> None:
        """Precompute what is constant in the logits of `scored_nodes` under `surrogate` and `neighbour_lists`."""
        self._model = surrogate.model
        self.graph = _append_zero_nodes(surrogate.graph, neighbour_lists)
        adjacency = normalize_adjacency(self.graph)
        new_nodes = np.arange(surrogate.graph.num_nodes, self.graph.num_nodes)
        variable_rows = _find_variable_rows(adjacency, new_nodes, scored_nodes, self._model.depth)
        self.affected_nodes = variable_rows[-1]
        self._layers = self._create_layers(adjacency, variable_rows)

    def compute_logits(self, vectors: torch.Tensor) -> torch.Tensor:
        """Return the logits of `affected_nodes` for `vectors`, of shape (new_node_count, feature_count)."""
        h = vectors
        for index, (layer, weight) in enumerate(zip(self._layers, self._model.weights, strict=True)):
            aggregated = layer.adjacency @ (h @ weight) + layer.constant_messages
            h = self._model.update_state(index, aggregated, h)
        return h

    def _create_layers(self, adjacency: Any, variable_rows: list[Ints]) -> list[_Layer]:
        device = get_device(self._model)
        full_adjacency = SparseMatrix(adjacency, device)
        h = to_tensor(self.graph.x, device)
        layers = []
        for index, weight in enumerate(self._model.weights):
            input_rows, output_rows = variable_rows[index : index + 2]
            messages = h @ weight
            aggregated = full_adjacency @ messages
            submatrix = SparseMatrix(adjacency[output_rows][:, input_rows], device)
            layers.append(_Layer(submatrix, aggregated[output_rows] - submatrix @ messages[input_rows]))
            h = self._model.update_state(index, aggregated, h)
        return layers


def _append_zero_nodes(graph: Graph, neighbour_lists: NeighbourLists) -> Graph:
    new_nodes = graph.num_nodes + np.arange(len(neighbour_lists))
    sources = new_nodes.repeat([len(neighbours) for neighbours in neighbour_lists])
    features = np.zeros((len(new_nodes), graph.x.shape[1]), np.float32)
    return graph.append_nodes(features, np.column_stack([sources, np.concatenate(neighbour_lists)]))


def _find_variable_rows(adjacency: Any, new_nodes: Ints, scored_nodes: Ints, depth: int) -> list[Ints]:
    """Return the variable rows of the input, which are `new_nodes`, and of the output of each of `depth` layers."""
    is_changed = _find_nodes_within_hops(adjacency, new_nodes, depth)
    is_required = _find_nodes_within_hops(adjacency, scored_nodes, depth - 1)
    output_rows = [np.flatnonzero(is_changed[hop] & is_required[depth - hop]) for hop in range(1, depth + 1)]
    return [new_nodes, *output_rows]


def _find_nodes_within_hops(adjacency: Any, nodes: Ints, max_hop_count: int) -> list[Bools]:
    """Return a mask of the nodes within 0, 1, ..., `max_hop_count` hops of `nodes`. `adjacency` has self-loops."""
    masks = [np.isin(np.arange(adjacency.shape[0]), nodes)]
    for _ in range(max_hop_count):
        masks.append(adjacency @ masks[-1] > 0)
    return masks
