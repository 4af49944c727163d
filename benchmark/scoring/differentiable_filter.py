"""A defense's filter as a function of tensors: the values of `apply`, and the gradient of its relaxation."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import torch

from graphtextack.benchmark.contracts.defense import GraphFilter, RelaxedGraph, apply_graph_filter
from graphtextack.benchmark.contracts.edge_filter import EdgeFilter, NodeState
from graphtextack.benchmark.graphs.arrays import Bools, Floats, Ints, freeze_array
from graphtextack.benchmark.graphs.graph import Graph, encode_edges
from graphtextack.benchmark.nn.relaxation import attach_gradient
from graphtextack.benchmark.nn.sparse import to_array, to_tensor
from graphtextack.benchmark.runtime.errors import ConfigError


class Topology:
    """The undirected graph of an `edge_index`, with the index of each column's edge.

    Attributes:
        edge_index: Shape (2, 2 * edge_count). A copy of the argument.
        graph: The graph, without features.
        us: Shape (edge_count,). The smaller endpoint of each of `graph.edges`.
        vs: Shape (edge_count,). The larger endpoint.
        column_edges: Shape (2 * edge_count,). For each column of `edge_index`, its index in `graph.edges`.
    """

    def __init__(self, edge_index: torch.Tensor, node_count: int) -> None:
        """Raise `ConfigError` unless `edge_index` has both directions of each edge once, and no self-loop."""
        pairs = to_array(edge_index).T
        self.edge_index = edge_index.clone()
        self.graph = Graph.from_edges(node_count, pairs)
        expected_keys = self.graph.rows * node_count + self.graph.indices
        if not np.array_equal(np.sort(encode_edges(pairs, node_count)), expected_keys):
            raise ConfigError(
                "edge_index must have both directions of each edge exactly once, and no self-loops; "
                f"got {len(pairs)} columns for {self.graph.num_edges} distinct edges"
            )
        self.us = to_tensor(self.graph.edges[:, 0], edge_index.device)
        self.vs = to_tensor(self.graph.edges[:, 1], edge_index.device)
        column_keys = encode_edges(np.sort(pairs, axis=1), node_count)
        column_edges = np.searchsorted(encode_edges(self.graph.edges, node_count), column_keys)
        self.column_edges = to_tensor(column_edges, edge_index.device)

    def matches(self, edge_index: torch.Tensor, node_count: int) -> bool:
        """Return whether this is the topology of `edge_index` on `node_count` nodes."""
        return node_count == self.graph.num_nodes and torch.equal(edge_index, self.edge_index)


class FilterOutput(NamedTuple):
    """The filtered graph as tensors.

    Attributes:
        x: The features.
        edge_index: The columns of the input's `edge_index`, then those of the edges that the filter adds.
        weights: The weight of each column, which is 0 if the filter removes the edge.
        is_weighted: False if the filter only removes or adds edges, so that the model receives no weights.
    """

    x: torch.Tensor
    edge_index: torch.Tensor
    weights: torch.Tensor
    is_weighted: bool


class DifferentiableFilter(ABC):
    """Applies a filter to tensors. The topology is reused for as long as `edge_index` is the same.

    Attributes:
        is_straight_through: Whether the filter has no relaxation, so that its output graph is a constant.
    """

    is_straight_through: bool
    _topology: Topology | None = None

    def filter_tensors(self, x: torch.Tensor, edge_index: torch.Tensor) -> FilterOutput:
        """Return the filter's exact output for `x` and `edge_index`, with the gradient of its relaxation."""
        topology = self._get_topology(x, edge_index)
        output = self._compute_exact_output(x, topology)
        if not (x.requires_grad and torch.is_grad_enabled()):
            return output
        relaxed_graph = self._compute_checked_relaxation(x, topology)
        if output.x is not x:
            # Without a relaxation of the features, the backward pass treats their change as the identity.
            relaxed_x = x if relaxed_graph.x is None else relaxed_graph.x
            output = output._replace(x=self._attach_feature_gradient(output.x, relaxed_x))
        if relaxed_graph.log_weights is not None:
            relaxed_weights = relaxed_graph.log_weights.exp()[topology.column_edges]
            added_count = len(output.weights) - len(relaxed_weights)
            relaxed_weights = torch.nn.functional.pad(relaxed_weights, (0, added_count))
            output = output._replace(weights=attach_gradient(output.weights, relaxed_weights))
        return output

    def compute_edge_log_weights(self, x: torch.Tensor, edge_index: torch.Tensor) -> torch.Tensor | None:
        """Return the relaxed log weight of each column of `edge_index` for `x`, or None if there are none."""
        topology = self._get_topology(x, edge_index)
        log_weights = self._compute_checked_relaxation(x, topology).log_weights
        return None if log_weights is None else log_weights[topology.column_edges]

    @abstractmethod
    def _compute_exact_output(self, x: torch.Tensor, topology: Topology) -> FilterOutput:
        """Return the output with constant weights. Its features are `x` itself or, if they change, a constant."""

    @abstractmethod
    def _compute_relaxation(self, x: torch.Tensor, topology: Topology) -> RelaxedGraph:
        """Return the filter's relaxation. This is not called if `is_straight_through` is True."""

    def _get_topology(self, x: torch.Tensor, edge_index: torch.Tensor) -> Topology:
        if self._topology is None or not self._topology.matches(edge_index, len(x)):
            self._topology = Topology(edge_index, len(x))
        return self._topology

    def _compute_checked_relaxation(self, x: torch.Tensor, topology: Topology) -> RelaxedGraph:
        if self.is_straight_through:
            return RelaxedGraph()
        relaxed_graph = self._compute_relaxation(x, topology)
        if relaxed_graph.log_weights is not None:
            _check_log_weights(relaxed_graph.log_weights, len(topology.us))
        return relaxed_graph

    @staticmethod
    def _attach_feature_gradient(filtered_x: torch.Tensor, relaxed_x: torch.Tensor) -> torch.Tensor:
        if relaxed_x.shape != filtered_x.shape:
            raise ConfigError(
                f"the filter returns features of the shape {tuple(filtered_x.shape)}, so its `relax_graph` "
                f"must return an `x` of that shape, got {tuple(relaxed_x.shape)}"
            )
        return attach_gradient(filtered_x, relaxed_x)


class _DifferentiableGraphFilter(DifferentiableFilter):
    """Calls `apply` on the whole graph in each forward pass."""

    def __init__(self, graph_filter: GraphFilter) -> None:
        self._filter = graph_filter
        self.is_straight_through = type(graph_filter).relax_graph is GraphFilter.relax_graph

    def _compute_exact_output(self, x: torch.Tensor, topology: Topology) -> FilterOutput:
        graph = topology.graph.with_features(to_array(x).copy())
        filtered_graph = apply_graph_filter(self._filter, graph)
        all_columns = np.concatenate(
            [to_array(topology.edge_index), _find_added_columns(graph, filtered_graph)], axis=1
        )
        weights = _look_up_weights(filtered_graph, all_columns)
        return FilterOutput(
            x=x if filtered_graph.x is graph.x else to_tensor(filtered_graph.x, x.device).to(x.dtype),
            edge_index=to_tensor(all_columns, x.device),
            weights=to_tensor(weights, x.device),
            is_weighted=filtered_graph.weights is not None,
        )

    def _compute_relaxation(self, x: torch.Tensor, topology: Topology) -> RelaxedGraph:
        relaxed_graph = self._filter.relax_graph(x, topology.us, topology.vs)
        if not isinstance(relaxed_graph, RelaxedGraph):
            raise ConfigError(
                f"{type(self._filter).__name__}.relax_graph must return a RelaxedGraph, "
                f"got {type(relaxed_graph).__name__}"
            )
        return relaxed_graph


class _EdgeFilterPass(NamedTuple):
    """The inputs and the results of one exact pass of an `EdgeFilter`."""

    topology: Topology
    features: Floats
    state: NodeState
    weights: Floats | Bools


class _DifferentiableEdgeFilter(DifferentiableFilter):
    """Reuses the previous pass: `describe` receives only the rows of `x` that have changed since."""

    def __init__(self, edge_filter: EdgeFilter) -> None:
        self._filter = edge_filter
        self._last_pass: _EdgeFilterPass | None = None
        self.is_straight_through = type(edge_filter).relax_weights is EdgeFilter.relax_weights

    def _compute_exact_output(self, x: torch.Tensor, topology: Topology) -> FilterOutput:
        weights = self._get_pass(x, topology).weights
        column_weights = to_tensor(weights.astype(np.float32), x.device)[topology.column_edges]
        return FilterOutput(x, topology.edge_index, column_weights, is_weighted=weights.dtype != bool)

    def _compute_relaxation(self, x: torch.Tensor, topology: Topology) -> RelaxedGraph:
        state = self._get_pass(x, topology).state
        return RelaxedGraph(log_weights=self._filter.relax_weights(x, state, topology.us, topology.vs))

    def _get_pass(self, x: torch.Tensor, topology: Topology) -> _EdgeFilterPass:
        features = to_array(x)
        last_pass = self._last_pass
        if last_pass is None or last_pass.features.shape != features.shape:
            descriptors = self._filter.compute_descriptors(features.copy())
        else:
            changed_rows = np.flatnonzero((features != last_pass.features).any(1))
            if not len(changed_rows) and topology is last_pass.topology:
                return last_pass
            descriptors = last_pass.state.descriptors.copy()
            if len(changed_rows):
                descriptors[changed_rows] = self._filter.compute_descriptors(features[changed_rows])
        state = self._filter.compute_state_from_descriptors(topology.graph, descriptors)
        weights = self._filter.compute_edge_weights(
            descriptors, state.summaries, to_array(topology.us), to_array(topology.vs)
        )
        self._last_pass = _EdgeFilterPass(topology, freeze_array(features.copy()), state, weights)
        return self._last_pass


def create_differentiable_filter(graph_filter: GraphFilter) -> DifferentiableFilter:
    """Return the differentiable form of `graph_filter`, which is straight-through if it has no relaxation."""
    if isinstance(graph_filter, EdgeFilter) and type(graph_filter).apply is EdgeFilter.apply:
        return _DifferentiableEdgeFilter(graph_filter)
    return _DifferentiableGraphFilter(graph_filter)


def _find_added_columns(graph: Graph, filtered_graph: Graph) -> Ints:
    """Return the columns of the `edge_index` of `filtered_graph` that `graph` does not have."""
    columns = filtered_graph.edge_index
    return columns[:, _look_up_weights(graph, columns) == 0]


def _look_up_weights(graph: Graph, columns: Ints) -> Floats:
    """Return the weight in `graph` of each (source, destination) column of `columns`; 0 if it is no edge."""
    if not columns.size:
        return np.zeros(0, np.float32)
    return graph.adjacency()[columns[1], columns[0]]


def _check_log_weights(log_weights: torch.Tensor, edge_count: int) -> None:
    if not torch.is_tensor(log_weights):
        raise ConfigError(
            f"a filter's relaxed log weights must be a tensor, got {type(log_weights).__name__}"
        )
    if log_weights.shape != (edge_count,):
        raise ConfigError(
            f"a filter's relaxed log weights must have the shape ({edge_count},), got {tuple(log_weights.shape)}"
        )
    is_finite = log_weights.isfinite()
    if not is_finite.all():
        raise ConfigError(
            "a filter's relaxed log weights must be finite, also for a removed edge, "
            f"got {log_weights[~is_finite][0].item()}"
        )
