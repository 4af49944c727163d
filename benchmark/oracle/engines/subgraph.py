"""The exact local query engine for a model that declares only its number of hops."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch

from graphtextack.benchmark.contracts.query_engine import GraphUpdateBatch
from graphtextack.benchmark.graphs.arrays import Floats, Ints, Ragged, compute_offsets, pad_rows
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.nn.inference import predict_probabilities
from graphtextack.benchmark.nn.interface import compute_logits
from graphtextack.benchmark.oracle.engines.base import LocalEngine
from graphtextack.benchmark.oracle.neighbourhood import NeighbourhoodBatch
from graphtextack.benchmark.runtime.errors import ConfigError

_PROBE_COUNT = 6
_PROBE_TOLERANCE = 1e-4


class _PaddedEdges(NamedTuple):
    """The edges of a `NeighbourhoodBatch` that is followed by `padding_node_count` nodes with zero features."""

    edge_index: Ints
    weights: Floats
    padding_node_count: int


class SubgraphEngine(LocalEngine):
    """Runs `model` on batches of subgraphs around the affected nodes.

    A prediction must depend only on the features and the degrees of the nodes within `hops`, as it does after
    `hops` rounds of message passing. The constructor raises `ConfigError` if a probe contradicts this.
    """

    def __init__(self, model: torch.nn.Module, hops: int, graph: Graph, extra_node_capacity: int) -> None:
        super().__init__(model, graph, extra_node_capacity)
        self._model = model
        self._hops = hops
        self._is_weighted = graph.weights is not None
        self._features = pad_rows(graph.x, extra_node_capacity)
        self.probabilities = pad_rows(predict_probabilities(model, graph), extra_node_capacity)
        self._check_declared_hops(graph)

    def _propagate_updates(
        self, updates: GraphUpdateBatch, query_nodes: Ragged | None, *, commit: bool
    ) -> tuple[Ragged, torch.Tensor]:
        search = self._frontier_search
        touched = search.find_touched_nodes(updates)
        frontier = touched
        for remaining_hops in reversed(range(self._hops)):
            frontier = search.expand_frontier(touched, frontier, query_nodes, remaining_hops)

        batch = NeighbourhoodBatch.from_centres(search, updates, touched, frontier, radius=max(self._hops, 1))
        edges = self._restore_boundary_degrees(batch)
        features = batch.gather_rows(search, self._features, updates.initial_frontier, updates.x)
        x = self._to_tensor(pad_rows(features, edges.padding_node_count))
        if commit:
            self._features[updates.updated_nodes] = updates.x

        edge_weight = self._to_tensor(edges.weights) if self._is_weighted else None
        logits = compute_logits(self._model, x, self._to_tensor(edges.edge_index), edge_weight)
        return frontier, logits[: len(frontier.values)]

    def _restore_boundary_degrees(self, batch: NeighbourhoodBatch) -> _PaddedEdges:
        """Return both directions of each edge of `batch`, and edges to padding nodes for those that it omits.

        A boundary node contributes only its features and its degree, so the identity of its other neighbours
        is irrelevant. Shared padding nodes replace one more hop, which would be the largest part of a subgraph.
        """
        nodes = batch.nodes
        row_count = len(nodes)
        sources, targets = batch.edge_index
        is_boundary = np.bincount(targets, minlength=row_count) == 0
        is_boundary[: len(batch.centres.values)] = False
        # The batch has these edges in one direction only.
        is_from_boundary = is_boundary[sources]

        _, row_sizes, _, _ = self.graph.rows
        omitted_counts = row_sizes[nodes] - np.bincount(sources, minlength=row_count)
        omitted_counts[~is_boundary] = 0
        omitted_weights = self.graph.weighted_degrees[nodes] - np.bincount(sources, batch.weights, row_count)
        mean_omitted_weights = omitted_weights / np.maximum(omitted_counts, 1)

        # The k-th omitted edge of every boundary node leads to the k-th padding node.
        boundary_rows = np.arange(row_count).repeat(omitted_counts)
        padding_indices = np.arange(len(boundary_rows)) - compute_offsets(omitted_counts)[boundary_rows]
        padding_edges = np.stack([boundary_rows, row_count + padding_indices])
        padding_weights = mean_omitted_weights[boundary_rows]

        reverse_edges = batch.edge_index[::-1, is_from_boundary]
        edge_index = np.concatenate(
            [batch.edge_index, reverse_edges, padding_edges, padding_edges[::-1]], axis=1
        )
        weights = np.concatenate(
            [batch.weights, batch.weights[is_from_boundary], padding_weights, padding_weights],
            dtype=np.float32,
        )
        return _PaddedEdges(edge_index, weights, int(omitted_counts.max()))

    def _check_declared_hops(self, graph: Graph) -> None:
        """Raise `ConfigError` if the engine differs from the full pass on `graph` for one of a few updates."""
        connected_nodes = np.flatnonzero(graph.degrees)
        stride = max(1, len(connected_nodes) // _PROBE_COUNT)
        for node in connected_nodes[::stride][:_PROBE_COUNT]:
            if self._measure_probe_error(graph, node) > _PROBE_TOLERANCE:
                raise ConfigError(
                    f"{type(self._model).__name__} declares hops={self._hops}, but its predictions depend on more of "
                    "the graph, or it is random in evaluation mode; increase `hops` or omit it"
                )

    def _measure_probe_error(self, graph: Graph, node: int) -> float:
        """Return the largest error after replacing the features of `node`, in queries of it and of all nodes."""
        features = graph.x.copy()
        features[node] = -features[node - 1]
        expected = predict_probabilities(self._model, graph.with_features(features))
        no_neighbours = Ragged.from_items([np.empty(0, np.int64)])
        update = GraphUpdateBatch.from_links(np.array([node]), features[[node]], no_neighbours)
        errors = []
        for nodes in (np.array([node]), np.arange(graph.num_nodes)):
            actual = self.evaluate_updates(update, Ragged.from_items([nodes]))
            errors.append(np.abs(actual - expected[nodes]).max())
        return max(errors)
