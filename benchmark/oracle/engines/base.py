"""The base class of the engines that recompute only the nodes that an update affects."""

from __future__ import annotations

from abc import ABC, abstractmethod

import torch

from graphtextack.benchmark.contracts.query_engine import GraphUpdateBatch
from graphtextack.benchmark.graphs.arrays import Floats, Ints, Ragged
from graphtextack.benchmark.graphs.dynamic_graph import DynamicGraph
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.nn.functional import compute_softmax
from graphtextack.benchmark.nn.sparse import get_device
from graphtextack.benchmark.oracle.frontier import FrontierSearch

# A bound on the nodes and edges of one batch, which holds even if every update affects the whole graph.
_MAX_ELEMENTS_PER_BATCH = 2**19


class LocalEngine(ABC):
    """A `QueryEngine` for `model` on `graph`, to which at most `extra_node_capacity` nodes are added.

    A subclass implements `_propagate_updates`, and initialises `probabilities` with the shape
    (graph.num_nodes + extra_node_capacity, num_classes).
    """

    probabilities: Floats

    def __init__(self, model: torch.nn.Module, graph: Graph, extra_node_capacity: int) -> None:
        self._device = get_device(model)
        self.graph = DynamicGraph(graph, extra_node_capacity)
        self._frontier_search = FrontierSearch(self.graph)
        self.batch_size = max(1, _MAX_ELEMENTS_PER_BATCH // (graph.num_nodes + graph.num_edges))

    def evaluate_updates(self, updates: GraphUpdateBatch, query_nodes: Ragged) -> Floats:
        """Return a row of probabilities for each of `query_nodes`, under its entry of `updates` alone."""
        with torch.inference_mode():
            frontier, logits = self._propagate_updates(updates, query_nodes, commit=False)
            return self._frontier_search.gather_rows(
                self.probabilities, frontier, compute_softmax(logits), query_nodes
            )

    def commit(self, update: GraphUpdateBatch) -> None:
        """Apply `update`, a batch of size 1, to the graph and to the stored state."""
        with torch.inference_mode():
            frontier, logits = self._propagate_updates(update, None, commit=True)
            self.probabilities[frontier.values] = compute_softmax(logits)
        update.apply_edges(self.graph)

    @abstractmethod
    def _propagate_updates(
        self, updates: GraphUpdateBatch, query_nodes: Ragged | None, *, commit: bool
    ) -> tuple[Ragged, torch.Tensor]:
        """Return a frontier that has every node of `query_nodes` that `updates` affect, and its logits.

        If `query_nodes` is None, the frontier has all affected nodes. With `commit`, the engine also stores
        its new intermediate state. It never modifies `graph` or `probabilities`.
        """

    def _to_tensor(self, array: Floats | Ints) -> torch.Tensor:
        return torch.from_numpy(array).to(self._device)
