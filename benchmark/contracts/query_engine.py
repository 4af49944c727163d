"""The query engine contract, and its input: candidates converted to arrays."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from graphtextack.benchmark.graphs.arrays import Floats, Ints, Ragged
from graphtextack.benchmark.graphs.dynamic_graph import DynamicGraph


class EdgeUpdates(NamedTuple):
    """The undirected edges (us[k], vs[k]) whose weights a batch changes. An absent edge has the weight 0.

    The update i has the edges k from `offsets[i]` to `offsets[i + 1]` - 1. The other four arrays have the
    shape (edge_count,).
    """

    offsets: Ints
    us: Ints
    vs: Ints
    old_weights: NDArray[np.float32]
    new_weights: NDArray[np.float32]


@dataclass(frozen=True, slots=True)
class GraphUpdateBatch:
    """Independent updates to the committed graph. Each sets one node's features and some edges' weights.

    Attributes:
        updated_nodes: The node of each update, with shape (update_count,). For an injection, it is the first
            unused node index.
        x: The new features of these nodes, with shape (update_count, num_features).
        edge_updates: The edges of each update. For an injection, their weights change from 0 to 1.
    """

    updated_nodes: Ints
    x: Floats
    edge_updates: EdgeUpdates

    @classmethod
    def from_links(cls, nodes: Ints, x: Floats, neighbours: Ragged) -> GraphUpdateBatch:
        """Return the batch in which `nodes[i]` gets the features `x[i]` and new edges to `neighbours[i]`."""
        old_weights = np.zeros(len(neighbours.values), np.float32)
        new_weights = old_weights + 1
        us = nodes.repeat(neighbours.sizes)
        return cls(nodes, x, EdgeUpdates(neighbours.offsets, us, neighbours.values, old_weights, new_weights))

    def __len__(self) -> int:
        return len(self.updated_nodes)

    @property
    def initial_frontier(self) -> Ragged:
        """The updated nodes as one item per update. The rows of `x` correspond to its values."""
        return Ragged(np.arange(len(self.updated_nodes) + 1), self.updated_nodes)

    def apply_edges(self, graph: DynamicGraph) -> None:
        """Set the new weights of all the batch's edges in `graph`."""
        edges = self.edge_updates
        for u, v, weight in zip(
            edges.us.tolist(), edges.vs.tolist(), edges.new_weights.tolist(), strict=True
        ):
            graph.set_edge_weight(u, v, weight)


class QueryEngine(Protocol):
    """Computes the victim's probabilities for the oracle. It does not validate its input; the oracle does."""

    # The maximum number of updates in one call of `evaluate_updates`.
    batch_size: int

    @property
    def probabilities(self) -> Floats:
        """The class probabilities of each node of the committed graph, possibly followed by unused rows."""

    def evaluate_updates(self, updates: GraphUpdateBatch, query_nodes: Ragged) -> Floats:
        """Return the probabilities of the nodes `query_nodes[i]` under the update i of `updates` alone.

        The result has the shape (len(query_nodes.values), num_classes). The committed graph is unchanged.
        """

    def commit(self, update: GraphUpdateBatch) -> None:
        """Apply `update`, a batch of size 1, to the committed graph."""
