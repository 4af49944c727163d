"""The nodes whose state an update changes, layer by layer, restricted to those that a query depends on.

A frontier is a `Ragged` of node indices with one item per update. The touched nodes of an update are its
updated node, followed by the other endpoints of its updated edges. Every expanded frontier starts with the
touched nodes, in that order.
"""

from __future__ import annotations

import numpy as np

from graphtextack.benchmark.contracts.query_engine import GraphUpdateBatch
from graphtextack.benchmark.graphs.arrays import Bools, Floats, Ints, Ragged
from graphtextack.benchmark.graphs.dynamic_graph import AdjacencyArrays, DynamicGraph, ensure_capacity
from graphtextack.benchmark.runtime.jit import compile_kernel

# The `offsets` and `values` of a `Ragged`, as a kernel argument. Numba inspects the class and field names of
# a NamedTuple at every call, and a query passes about ten of these.
RaggedArrays = tuple[Ints, Ints]

# The entry of `node_to_row` for a node without a row. Kernels test for it with `< 0`.
NO_ROW = -1

_UNLIMITED_HOPS = -1
_NO_QUERY_NODES = Ragged.from_items([])
_INITIAL_CAPACITY_PER_SOURCE = 8


class FrontierSearch:
    """Computes frontiers in `graph`, in time proportional to their size and not to the graph's.

    `node_to_row` and `queue` are scratch arrays of shape (graph.capacity,), which the engines' kernels share.
    Every kernel resets the entries of `node_to_row` to `NO_ROW` before it returns.
    """

    def __init__(self, graph: DynamicGraph) -> None:
        self.graph = graph
        self.node_to_row = np.full(graph.capacity, NO_ROW, np.int64)
        self.queue = np.empty(graph.capacity, np.int64)
        # All False between calls.
        self._is_required = np.zeros(graph.capacity, np.bool_)

    def find_touched_nodes(self, updates: GraphUpdateBatch) -> Ragged:
        """Return the touched nodes of each of `updates`, without duplicates."""
        edges = updates.edge_updates
        offsets, nodes = _collect_touched_nodes(
            updates.updated_nodes, edges.offsets, edges.us, edges.vs, self.node_to_row
        )
        return Ragged(offsets, nodes)

    def expand_frontier(
        self, touched: Ragged, sources: Ragged, query_nodes: Ragged | None = None, hops: int = 0
    ) -> Ragged:
        """Return the frontier that is one hop beyond `sources`.

        Args:
            touched: The touched nodes of each update. The result always starts with these.
            sources: The current frontier. The result continues with these nodes and their neighbours.
            query_nodes: If not None, sources and neighbours are omitted unless they are within `hops` of
                one of the update's query nodes.
            hops: The number of layers between the result and the model's output.
        """
        if query_nodes is None:
            query_nodes = _NO_QUERY_NODES
            hops = _UNLIMITED_HOPS
        offsets, nodes = _expand_frontier(
            self.graph.rows,
            (touched.offsets, touched.values),
            (sources.offsets, sources.values),
            (query_nodes.offsets, query_nodes.values),
            hops,
            self.node_to_row,
            self._is_required,
            self.queue,
        )
        return Ragged(offsets, nodes)

    def gather_rows(
        self, stored_rows: Floats, frontier: Ragged, updated_rows: Floats, nodes: Ragged
    ) -> Floats:
        """Return the row of each of `nodes` under its update, with shape (len(nodes.values), width).

        Args:
            stored_rows: The rows in the committed graph, with shape (graph.capacity, width).
            frontier: The nodes whose rows each update replaces.
            updated_rows: Their new rows, with shape (len(frontier.values), width).
            nodes: The nodes to read, for each update.
        """
        return _gather_rows(
            stored_rows,
            (frontier.offsets, frontier.values),
            updated_rows,
            (nodes.offsets, nodes.values),
            self.node_to_row,
        )


@compile_kernel
def _collect_touched_nodes(
    updated_nodes: Ints, edge_offsets: Ints, us: Ints, vs: Ints, node_to_row: Ints
) -> RaggedArrays:
    offsets = np.zeros(len(updated_nodes) + 1, np.int64)
    nodes = np.empty(len(updated_nodes) + 2 * len(us), np.int64)
    node_count = 0
    for update in range(len(updated_nodes)):
        nodes[node_count] = updated_nodes[update]
        node_to_row[updated_nodes[update]] = node_count
        node_count += 1
        for edge in range(edge_offsets[update], edge_offsets[update + 1]):
            for node in (us[edge], vs[edge]):
                if node_to_row[node] < 0:
                    nodes[node_count] = node
                    node_to_row[node] = node_count
                    node_count += 1
        offsets[update + 1] = node_count
        for row in range(offsets[update], node_count):
            node_to_row[nodes[row]] = NO_ROW
    return offsets, nodes[:node_count]


@compile_kernel
def _mark_required_nodes(
    adjacency: AdjacencyArrays,
    query_nodes: Ints,
    touched_nodes: Ints,
    hops: int,
    is_required: Bools,
    queue: Ints,
) -> int:
    """Mark the nodes within `hops` of `query_nodes` in `is_required`, list them in `queue`, and count them.

    The search is breadth-first in the committed graph, which lacks the update's edges. A path over such an
    edge reaches a touched node after one hop at the earliest, so `touched_nodes` join the search at hop 1.
    """
    row_starts, row_sizes, neighbours, _ = adjacency
    queue_length = 0
    level_start = 0
    for hop in range(hops + 1):
        level_end = queue_length
        if hop <= 1:
            start_nodes = query_nodes if hop == 0 else touched_nodes
            for node in start_nodes:
                if not is_required[node]:
                    is_required[node] = True
                    queue[queue_length] = node
                    queue_length += 1
        for index in range(level_start, level_end):
            node = queue[index]
            for edge_offset in range(row_starts[node], row_starts[node] + row_sizes[node]):
                neighbour = neighbours[edge_offset]
                if not is_required[neighbour]:
                    is_required[neighbour] = True
                    queue[queue_length] = neighbour
                    queue_length += 1
        level_start = level_end
    return queue_length


@compile_kernel
def _expand_frontier(
    adjacency: AdjacencyArrays,
    touched: RaggedArrays,
    sources: RaggedArrays,
    query_nodes: RaggedArrays,
    hops: int,
    node_to_row: Ints,
    is_required: Bools,
    queue: Ints,
) -> RaggedArrays:
    row_starts, row_sizes, neighbours, _ = adjacency
    touched_offsets, touched_values = touched
    source_offsets, source_values = sources
    query_offsets, query_values = query_nodes
    graph_capacity = len(node_to_row)
    is_unrestricted = hops == _UNLIMITED_HOPS

    offsets = np.zeros(len(touched_offsets), np.int64)
    nodes = np.empty(_INITIAL_CAPACITY_PER_SOURCE * len(source_values), np.int64)
    node_count = 0
    for update in range(len(offsets) - 1):
        touched_nodes = touched_values[touched_offsets[update] : touched_offsets[update + 1]]
        source_nodes = source_values[source_offsets[update] : source_offsets[update + 1]]
        required_count = 0
        if not is_unrestricted:
            output_nodes = query_values[query_offsets[update] : query_offsets[update + 1]]
            required_count = _mark_required_nodes(
                adjacency, output_nodes, touched_nodes, hops, is_required, queue
            )

        max_frontier_size = len(touched_nodes)
        for node in source_nodes:
            max_frontier_size += 1 + row_sizes[node]
        nodes = ensure_capacity(nodes, node_count + min(max_frontier_size, graph_capacity))

        for node in touched_nodes:
            nodes[node_count] = node
            node_to_row[node] = node_count
            node_count += 1
        for node in source_nodes:
            if (is_unrestricted or is_required[node]) and node_to_row[node] < 0:
                nodes[node_count] = node
                node_to_row[node] = node_count
                node_count += 1

        # Add the sources' neighbours, and stop as soon as every required node is in the frontier.
        missing_count = graph_capacity if is_unrestricted else 0
        for node in queue[:required_count]:
            if node_to_row[node] < 0:
                missing_count += 1
        for node in source_nodes:
            if missing_count == 0:
                break
            for edge_offset in range(row_starts[node], row_starts[node] + row_sizes[node]):
                neighbour = neighbours[edge_offset]
                if (is_unrestricted or is_required[neighbour]) and node_to_row[neighbour] < 0:
                    nodes[node_count] = neighbour
                    node_to_row[neighbour] = node_count
                    node_count += 1
                    missing_count -= 1

        offsets[update + 1] = node_count
        for row in range(offsets[update], node_count):
            node_to_row[nodes[row]] = NO_ROW
        for index in range(required_count):
            is_required[queue[index]] = False
    return offsets, nodes[:node_count]


@compile_kernel
def _gather_rows(
    stored_rows: Floats, frontier: RaggedArrays, updated_rows: Floats, nodes: RaggedArrays, node_to_row: Ints
) -> Floats:
    frontier_offsets, frontier_nodes = frontier
    output_offsets, output_nodes = nodes
    output = np.empty((len(output_nodes), stored_rows.shape[1]), np.float32)
    for update in range(len(frontier_offsets) - 1):
        for row in range(frontier_offsets[update], frontier_offsets[update + 1]):
            node_to_row[frontier_nodes[row]] = row
        for output_row in range(output_offsets[update], output_offsets[update + 1]):
            node = output_nodes[output_row]
            values = stored_rows[node] if node_to_row[node] < 0 else updated_rows[node_to_row[node]]
            for column in range(len(values)):
                output[output_row, column] = values[column]
        for row in range(frontier_offsets[update], frontier_offsets[update + 1]):
            node_to_row[frontier_nodes[row]] = NO_ROW
    return output
