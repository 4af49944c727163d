"""The logits of the scored nodes as a differentiable function of the new nodes' feature vectors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import torch

from graphtextack.attacks.injection.adaptive_pgd.layout import Layout
from graphtextack.benchmark import Graph
from graphtextack.benchmark.graphs.arrays import Bools, Ints
from graphtextack.benchmark.nn.convolutional import ConvolutionalModel
from graphtextack.benchmark.nn.sparse import SparseMatrix, normalize_adjacency, to_tensor

# Maps the new nodes' vectors, of shape (new_node_count, feature_count), to a tensor.
VectorFunction = Callable[[torch.Tensor], torch.Tensor]
# Maps `x` and `edge_index` to a log weight for each column of `edge_index`, or to None.
EdgeWeightFunction = Callable[[torch.Tensor, torch.Tensor], torch.Tensor | None]


class FullForward:
    """Runs any model on the whole perturbed graph.

    Args:
        model: A frozen module whose `forward(x, edge_index)` returns logits.
        graph: The clean graph, with the model's input features.
        scored_nodes: The nodes whose logits are computed.
        device: The device of `model`.
        compute_edge_log_weights: The smooth log weights that the victim's defense gives to edges, if it has any.
    """

    def __init__(
        self,
        model: torch.nn.Module,
        graph: Graph,
        scored_nodes: Ints,
        device: str,
        compute_edge_log_weights: EdgeWeightFunction | None = None,
    ) -> None:
        self.graph = graph
        self.scored_nodes = scored_nodes
        self.device = device
        self._model = model
        self._x = to_tensor(graph.x, device)
        self._edge_index = to_tensor(graph.edge_index, device)
        self._compute_edge_log_weights = compute_edge_log_weights
        self.has_edge_weights = (
            compute_edge_log_weights is not None
            and compute_edge_log_weights(self._x, self._edge_index) is not None
        )

    def compute_clean_logits(self) -> torch.Tensor:
        """Return the logits of all nodes of the clean graph."""
        with torch.no_grad():
            return self._model(self._x, self._edge_index)

    def create_logits_function(self, layout: Layout) -> VectorFunction:
        """Return the function for the scored nodes' logits, of shape (scored_count, class_count), under `layout`."""
        edge_index = self._create_edge_index(layout)
        scored_index = to_tensor(self.scored_nodes, self.device)
        return lambda vectors: self._model(torch.cat([self._x, vectors]), edge_index)[scored_index]

    def create_log_weight_function(self, layout: Layout) -> VectorFunction:
        """Return the function for the defense's log weight of each edge of `layout`. Requires `has_edge_weights`."""
        edge_index = self._create_edge_index(layout)

        def compute_log_weights(vectors: torch.Tensor) -> torch.Tensor:
            assert self._compute_edge_log_weights is not None
            log_weights = self._compute_edge_log_weights(torch.cat([self._x, vectors]), edge_index)
            assert log_weights is not None
            return log_weights[: len(layout.endpoints)]

        return compute_log_weights

    def _create_edge_index(self, layout: Layout) -> torch.Tensor:
        """Return both directions of all edges, starting with those from the new nodes of `layout`."""
        new_edges = to_tensor(layout.create_edges(self.graph.num_nodes), self.device).T
        return torch.cat([new_edges, new_edges.flip(0), self._edge_index], dim=1)


class _AffineMap(NamedTuple):
    """Rows of a product `matrix @ h`, split into the terms of the variable rows of h and a constant."""

    matrix: SparseMatrix
    constant: torch.Tensor

    def apply_to(self, variable_rows: torch.Tensor) -> torch.Tensor:
        """Return the rows of the product for the given `variable_rows` of h."""
        return self.constant + self.matrix @ variable_rows


class IncrementalForward(FullForward):
    """Computes, in each layer of a GCN, only the rows that depend on a new node and that a scored node depends on.

    One full pass per layout supplies all other terms. The result is that of `FullForward`, up to rounding.
    """

    _model: ConvolutionalModel

    def __init__(self, model: ConvolutionalModel, graph: Graph, scored_nodes: Ints, device: str) -> None:
        super().__init__(model, graph, scored_nodes, device)
        with torch.no_grad():
            self._clean_input = model.transform_input(self._x)
            self._clean_messages = self._clean_input @ model.weights[0]

    def create_logits_function(self, layout: Layout) -> VectorFunction:
        """Return the function for the scored nodes' logits, of shape (scored_count, class_count), under `layout`."""
        node_count = self.graph.num_nodes + len(layout.neighbours)
        edges = np.concatenate([self.graph.edges, layout.create_edges(self.graph.num_nodes)])
        adjacency = normalize_adjacency(Graph.from_edges(node_count, edges))
        with torch.no_grad():
            layers = self._split_layers(adjacency, self._find_variable_rows(adjacency))
        model = self._model

        def compute_logits(vectors: torch.Tensor) -> torch.Tensor:
            h = model.transform_input(vectors)
            for layer, (aggregation, residual) in enumerate(layers):
                aggregated = aggregation.apply_to(h @ model.weights[layer])
                h = model.update_state(layer, aggregated, h if residual is None else residual.apply_to(h))
            return model.transform_output(h)

        return compute_logits

    def _find_variable_rows(self, adjacency: Any) -> list[Ints]:
        """Return the rows to compute for the input and for each layer: first the new nodes, last the scored nodes."""
        nodes = np.arange(adjacency.shape[0])
        is_new = nodes >= self.graph.num_nodes
        depth = self._model.depth
        is_affected = _expand_by_hops(adjacency, is_new, depth)
        is_required = _expand_by_hops(adjacency, np.isin(nodes, self.scored_nodes), depth)
        hidden_rows = [nodes[is_affected[layer] & is_required[depth - layer]] for layer in range(1, depth)]
        return [nodes[is_new], *hidden_rows, self.scored_nodes]

    def _split_layers(
        self, adjacency: Any, variable_rows: list[Ints]
    ) -> list[tuple[_AffineMap, _AffineMap | None]]:
        """Return each layer's aggregation and residual input, as functions of the previous `variable_rows`."""
        model = self._model
        padding = (0, 0, 0, len(variable_rows[0]))
        messages = torch.nn.functional.pad(self._clean_messages, padding)
        h = torch.nn.functional.pad(self._clean_input, padding) if model.residual else messages
        identity = scipy.sparse.eye_array(adjacency.shape[0], format="csr")
        layers = []
        for layer in range(model.depth):
            columns, rows = variable_rows[layer : layer + 2]
            aggregation = self._split_product(adjacency[rows], messages, columns)
            residual = self._split_product(identity[rows], h, columns) if model.residual else None
            layers.append((aggregation, residual))
            if layer + 1 < model.depth:
                h = model.update_state(layer, SparseMatrix(adjacency, self.device) @ messages, h)
                messages = h @ model.weights[layer + 1]
        return layers

    def _split_product(self, matrix: Any, h: torch.Tensor, variable_rows: Ints) -> _AffineMap:
        constant_h = h.index_fill(0, to_tensor(variable_rows, self.device), 0)
        constant = SparseMatrix(matrix, self.device) @ constant_h
        return _AffineMap(SparseMatrix(matrix[:, variable_rows], self.device), constant)


def create_forward(
    model: torch.nn.Module,
    graph: Graph,
    scored_nodes: Ints,
    device: str,
    compute_edge_log_weights: EdgeWeightFunction | None = None,
) -> FullForward:
    """Return the fastest exact forward pass for `model`. `FullForward` documents the parameters."""
    if isinstance(model, ConvolutionalModel) and _is_plain_convolution(model):
        return IncrementalForward(model, graph, scored_nodes, device)
    return FullForward(model, graph, scored_nodes, device, compute_edge_log_weights)


def _is_plain_convolution(model: ConvolutionalModel) -> bool:
    """Return whether `model` has at least one layer, and propagates as its base class does."""
    inherits_propagation = all(
        getattr(type(model), method) is getattr(ConvolutionalModel, method)
        for method in ("forward", "apply_convolutions")
    )
    return inherits_propagation and model.depth > 0


def _expand_by_hops(adjacency: Any, is_selected: Bools, hop_count: int) -> list[Bools]:
    """Return the masks of the nodes within 0 to `hop_count` hops of `is_selected`. `adjacency` has self-loops."""
    masks = [is_selected]
    for _ in range(hop_count):
        masks.append(adjacency @ masks[-1].astype(np.float32) > 0)
    return masks
