"""The query engine for a victim that declares nothing about its receptive field."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from graphtextack.benchmark.contracts.query_engine import GraphUpdateBatch
from graphtextack.benchmark.graphs.arrays import Floats, Ragged, pad_rows
from graphtextack.benchmark.graphs.graph import Graph


class FullGraphEngine:
    """A `QueryEngine` that is exact for any victim, at the cost of one full forward pass per candidate.

    Args:
        predict: Returns the class probabilities of a graph, with shape (num_nodes, num_classes).
        graph: The clean graph, with features.
    """

    batch_size = 256

    def __init__(self, predict: Callable[[Graph], Floats], graph: Graph) -> None:
        self._predict = predict
        self._graph = graph
        self.probabilities = predict(graph)

    def evaluate_updates(self, updates: GraphUpdateBatch, query_nodes: Ragged) -> Floats:
        """Return a row of probabilities for each of `query_nodes`, under its entry of `updates` alone."""
        results = []
        for index, nodes in enumerate(query_nodes):
            probabilities = self._predict(self._create_updated_graph(updates, index))
            results.append(probabilities[nodes])
        return np.concatenate(results)

    def commit(self, update: GraphUpdateBatch) -> None:
        """Apply `update`, a batch of size 1, to the graph, and recompute all probabilities."""
        self._graph = self._create_updated_graph(update, 0)
        self.probabilities = self._predict(self._graph)

    def _create_updated_graph(self, updates: GraphUpdateBatch, index: int) -> Graph:
        """Return the committed graph after the update `index`. Before any filter, updates only add edges."""
        edges = updates.edge_updates
        edge_range = slice(edges.offsets[index], edges.offsets[index + 1])
        new_edges = np.stack([edges.us[edge_range], edges.vs[edge_range]], axis=1)

        node = int(updates.updated_nodes[index])
        new_node_count = 1 if node == self._graph.num_nodes else 0
        features = pad_rows(self._graph.x, new_node_count)
        features[node] = updates.x[index]
        all_edges = np.concatenate([self._graph.edges, new_edges])
        return Graph.from_edges(len(features), all_edges, features=features)
