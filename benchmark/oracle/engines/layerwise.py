"""The exact local query engine for a `LayeredModel`."""

from __future__ import annotations

import torch

from graphtextack.benchmark.contracts.query_engine import GraphUpdateBatch
from graphtextack.benchmark.graphs.arrays import Ragged, pad_rows
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.nn.functional import compute_softmax
from graphtextack.benchmark.nn.message_passing import Block, LayeredModel
from graphtextack.benchmark.oracle.engines.base import LocalEngine
from graphtextack.benchmark.oracle.neighbourhood import NeighbourhoodBatch


class LayerwiseEngine(LocalEngine):
    """Stores the input of each layer of `model`, and recomputes only the rows that an update affects."""

    @torch.no_grad()
    def __init__(self, model: LayeredModel, graph: Graph, extra_node_capacity: int) -> None:
        super().__init__(model, graph, extra_node_capacity)
        self._model = model
        *layer_inputs, last_output = model.iterate_states(graph)
        self._layer_inputs = [pad_rows(h.cpu().numpy(), extra_node_capacity) for h in layer_inputs]
        probabilities = compute_softmax(model.transform_output(last_output))
        self.probabilities = pad_rows(probabilities, extra_node_capacity)

    def _propagate_updates(
        self, updates: GraphUpdateBatch, query_nodes: Ragged | None, *, commit: bool
    ) -> tuple[Ragged, torch.Tensor]:
        search = self._frontier_search
        touched = search.find_touched_nodes(updates)
        # `h` has a row for each node of `frontier`.
        frontier = updates.initial_frontier
        h = self._model.transform_input(self._to_tensor(updates.x))
        for index, stored_rows in enumerate(self._layer_inputs):
            remaining_hops = len(self._layer_inputs) - 1 - index
            targets = search.expand_frontier(touched, frontier, query_nodes, remaining_hops)
            batch = NeighbourhoodBatch.from_centres(search, updates, touched, targets, radius=1)
            block = Block(
                self._to_tensor(batch.edge_index), self._to_tensor(batch.weights), len(targets.values)
            )
            updated_rows = h.cpu().numpy()
            inputs = batch.gather_rows(search, stored_rows, frontier, updated_rows)
            h = self._model.layer(index, self._to_tensor(inputs), block)
            if commit:
                stored_rows[frontier.values] = updated_rows
            frontier = targets
        return frontier, self._model.transform_output(h)
