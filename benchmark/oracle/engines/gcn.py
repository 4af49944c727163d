"""The exact local query engine for a GCN of any depth."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch

from graphtextack.benchmark.contracts.query_engine import EdgeUpdates, GraphUpdateBatch
from graphtextack.benchmark.graphs.arrays import Floats, Ints, Ragged, pad_rows
from graphtextack.benchmark.graphs.dynamic_graph import AdjacencyArrays
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.nn.convolutional import ConvolutionalModel
from graphtextack.benchmark.nn.functional import compute_softmax
from graphtextack.benchmark.nn.sparse import to_tensor
from graphtextack.benchmark.oracle.engines.base import LocalEngine
from graphtextack.benchmark.oracle.frontier import NO_ROW, RaggedArrays
from graphtextack.benchmark.runtime.jit import compile_reduction_kernel

# Up to this depth an update computes only two hops and the query nodes, whatever the size of the graph.
_MAX_SHALLOW_DEPTH = 2
_SHALLOW_BATCH_SIZE = 256


@dataclass(frozen=True, slots=True, kw_only=True)
class _LayerState:
    """The state of one layer in the committed graph. Each array has a row per node.

    Attributes:
        weight: The layer's weight matrix, with shape (input_width, output_width).
        is_weight_first: Whether `weight` is applied before the aggregation, or after it.
        inputs: The layer's inputs, if the model has residual connections.
        messages: The inputs, multiplied by `weight` if `is_weight_first`.
        sums: For a node v, the sum of `messages[u] / sqrt(1 + degree[u])` over v and its neighbours u,
            weighted by their edges. It is float64, so that rounding errors do not accumulate over thousands
            of commits.
    """

    weight: torch.Tensor
    is_weight_first: bool
    inputs: Floats | None
    messages: Floats
    sums: Floats


class IncrementalGCNEngine(LocalEngine):
    """Stores each layer's neighbourhood sums, and propagates only the differences that an update causes.

    Args:
        model: The trained model, in evaluation mode.
        graph: The clean graph, with features.
        extra_node_capacity: The maximum number of nodes that will be added, including an uncommitted one.
    """

    @torch.no_grad()
    def __init__(self, model: ConvolutionalModel, graph: Graph, extra_node_capacity: int) -> None:
        super().__init__(model, graph, extra_node_capacity)
        self._model = model
        if model.depth <= _MAX_SHALLOW_DEPTH:
            self.batch_size = _SHALLOW_BATCH_SIZE
        # Scratch space, all zero between calls.
        self._degree_deltas = np.zeros(self.graph.capacity)
        self._layers: list[_LayerState] = []

        adjacency = graph.adjacency().astype(np.float64)
        scale = 1 / np.sqrt(1 + self.graph.weighted_degrees[: graph.num_nodes, None])
        h = model.transform_input(to_tensor(graph.x, self._device))
        for index, weight in enumerate(model.weights):
            # The last layer computes only the query nodes, which are fewer than the nodes that it aggregates.
            # So its weight is applied after the aggregation, unless it narrows the rows.
            input_width, output_width = weight.shape
            is_weight_first = index == 0 or index < model.depth - 1 or output_width < input_width
            messages = (h @ weight if is_weight_first else h).cpu().numpy()
            sums = messages * scale
            sums += adjacency @ sums
            layer = _LayerState(
                weight=weight.detach(),
                is_weight_first=is_weight_first,
                inputs=pad_rows(h.cpu().numpy(), extra_node_capacity) if model.residual else None,
                messages=pad_rows(messages, extra_node_capacity),
                sums=pad_rows(sums, extra_node_capacity),
            )
            self._layers.append(layer)
            h = self._compute_layer_output(index, (sums * scale).astype(np.float32), h)
        self.probabilities = pad_rows(compute_softmax(model.transform_output(h)), extra_node_capacity)

    def _propagate_updates(
        self, updates: GraphUpdateBatch, query_nodes: Ragged | None, *, commit: bool
    ) -> tuple[Ragged, torch.Tensor]:
        search = self._frontier_search
        depth = len(self._layers)
        touched = search.find_touched_nodes(updates)
        # `h` has a row for each node of `frontier`. In the first layer, `sources` also has the other touched
        # nodes, whose messages are unchanged but whose degrees are not.
        frontier = updates.initial_frontier
        sources = touched
        h = self._model.transform_input(self._to_tensor(updates.x))
        for index, layer in enumerate(self._layers):
            # A search from the query nodes over several hops costs more than it saves in the first layer.
            restriction = None if index == 0 and depth > 1 else query_nodes
            targets = search.expand_frontier(touched, sources, restriction, depth - 1 - index)
            messages = (h @ layer.weight if layer.is_weight_first else h).cpu().numpy()
            aggregates = _aggregate_differences(
                self.graph.rows,
                self.graph.weighted_degrees,
                updates.edge_updates,
                (sources.offsets, sources.values),
                (targets.offsets, targets.values),
                frontier.offsets,
                messages,
                layer.messages,
                layer.sums,
                search.node_to_row,
                self._degree_deltas,
                commit,
            )
            if commit:
                layer.messages[frontier.values] = messages
            if layer.inputs is not None:
                # The residual connection needs the layer's input for each target.
                inputs = h.cpu().numpy()
                if commit:
                    layer.inputs[frontier.values] = inputs
                h = to_tensor(search.gather_rows(layer.inputs, frontier, inputs, targets), self._device)
            h = self._compute_layer_output(index, aggregates, h)
            frontier = sources = targets
        return frontier, self._model.transform_output(h)

    def _compute_layer_output(self, index: int, aggregates: Floats, inputs: torch.Tensor) -> torch.Tensor:
        """Return the output of the layer `index` from the normalised sums `aggregates` and its `inputs`."""
        layer = self._layers[index]
        convolved = self._to_tensor(aggregates)
        if not layer.is_weight_first:
            convolved = convolved @ layer.weight
        return self._model.update_state(index, convolved, inputs)


@compile_reduction_kernel
def _aggregate_differences(
    adjacency: AdjacencyArrays,
    degrees: Floats,
    edge_updates: EdgeUpdates,
    sources: RaggedArrays,
    targets: RaggedArrays,
    message_offsets: Ints,
    updated_messages: Floats,
    stored_messages: Floats,
    stored_sums: Floats,
    node_to_row: Ints,
    degree_deltas: Floats,
    commit: bool,
) -> Floats:
    """Return the normalised neighbourhood sum of each of `targets` under its update.

    Args:
        adjacency: The committed graph.
        degrees: Its weighted degrees.
        edge_updates: The edges that each update changes.
        sources: For each update, the nodes whose message or degree changes.
        targets: For each update, the nodes to compute. They start with the touched nodes.
        message_offsets: The range of each update in `updated_messages`.
        updated_messages: The new messages of each update's first sources.
        stored_messages: The messages in the committed graph, with shape (capacity, width).
        stored_sums: The sums in the committed graph, with shape (capacity, width).
        node_to_row: Scratch space, all `NO_ROW`.
        degree_deltas: Scratch space, all zero.
        commit: Whether to write the new sums to `stored_sums`.
    """
    row_starts, row_sizes, neighbours, weights = adjacency
    edge_offsets, us, vs, old_weights, new_weights = edge_updates
    source_offsets, source_nodes = sources
    target_offsets, target_nodes = targets
    width = stored_messages.shape[1]
    # A row accumulates the change in its target's sum, and is replaced by the normalised sum at the end.
    output = np.empty((len(target_nodes), width), np.float32)
    difference = np.empty(width, np.float32)
    for update in range(len(edge_offsets) - 1):
        first_source = source_offsets[update]
        first_target = target_offsets[update]
        first_message = message_offsets[update]
        message_count = message_offsets[update + 1] - first_message
        output[first_target : target_offsets[update + 1]] = 0
        for row in range(first_target, target_offsets[update + 1]):
            node_to_row[target_nodes[row]] = row
        for edge in range(edge_offsets[update], edge_offsets[update + 1]):
            degree_deltas[us[edge]] += np.float64(new_weights[edge]) - old_weights[edge]
            degree_deltas[vs[edge]] += np.float64(new_weights[edge]) - old_weights[edge]

        # Over its self-loop and its committed edges, each source sends the change in its scaled message.
        for index in range(source_offsets[update + 1] - first_source):
            node = source_nodes[first_source + index]
            new_scale = 1 / np.sqrt(1 + degrees[node] + degree_deltas[node])
            old_scale = 1 / np.sqrt(1 + degrees[node])
            if index < message_count:
                for column in range(width):
                    difference[column] = (
                        new_scale * updated_messages[first_message + index, column]
                        - old_scale * stored_messages[node, column]
                    )
            else:
                for column in range(width):
                    difference[column] = (new_scale - old_scale) * stored_messages[node, column]
            row = node_to_row[node]
            if row >= 0:
                for column in range(width):
                    output[row, column] += difference[column]
            for edge_offset in range(row_starts[node], row_starts[node] + row_sizes[node]):
                row = node_to_row[neighbours[edge_offset]]
                if row >= 0:
                    weight = weights[edge_offset]
                    for column in range(width):
                        output[row, column] += weight * difference[column]

        # Over an updated edge, each endpoint also sends its new scaled message times the change in weight.
        for edge in range(edge_offsets[update], edge_offsets[update + 1]):
            for node, neighbour in ((us[edge], vs[edge]), (vs[edge], us[edge])):
                # A touched node has the same index among the sources as among the targets.
                index = node_to_row[node] - first_target
                row = node_to_row[neighbour]
                message = (
                    updated_messages[first_message + index]
                    if index < message_count
                    else stored_messages[node]
                )
                weight_delta = np.float64(new_weights[edge]) - old_weights[edge]
                coefficient = weight_delta / np.sqrt(1 + degrees[node] + degree_deltas[node])
                for column in range(width):
                    output[row, column] += coefficient * message[column]

        # Add the stored sums, normalise, and reset the scratch space.
        for row in range(first_target, target_offsets[update + 1]):
            node = target_nodes[row]
            scale = 1 / np.sqrt(1 + degrees[node] + degree_deltas[node])
            if commit:
                for column in range(width):
                    stored_sums[node, column] += output[row, column]
                    output[row, column] = 0
            for column in range(width):
                output[row, column] = scale * (stored_sums[node, column] + output[row, column])
            node_to_row[node] = NO_ROW
            degree_deltas[node] = 0.0
    return output
