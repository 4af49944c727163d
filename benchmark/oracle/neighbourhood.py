"""The neighbourhoods of given nodes in the committed graph with one update applied.

An update is applied temporarily: the adjacency rows of its touched nodes are copied to unused space in the
graph's arrays and modified there, so reverting it only restores those rows' starts and sizes.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from graphtextack.benchmark.contracts.query_engine import EdgeUpdates, GraphUpdateBatch
from graphtextack.benchmark.graphs.arrays import Floats, Ints, Ragged
from graphtextack.benchmark.graphs.dynamic_graph import AdjacencyArrays, DynamicGraph, ensure_capacity
from graphtextack.benchmark.oracle.frontier import NO_ROW, FrontierSearch, RaggedArrays
from graphtextack.benchmark.runtime.jit import compile_kernel

_INITIAL_CAPACITY = 64


@dataclass(frozen=True)
class NeighbourhoodBatch:
    """The disjoint union of one subgraph per update.

    Its rows are the centres of all updates, followed by the outer nodes of all updates.

    Attributes:
        centres: For each update, the nodes whose neighbourhood was requested.
        outer_nodes: For each update, the other nodes within the radius of a centre.
        edge_index: The source and target rows, with shape (2, edge_count), of all edges into the nodes
            whose distance to a centre is less than the radius.
        weights: The edge weights, with shape (edge_count,).
    """

    centres: Ragged
    outer_nodes: Ragged
    edge_index: Ints
    weights: Floats

    @classmethod
    def from_centres(
        cls, search: FrontierSearch, updates: GraphUpdateBatch, touched: Ragged, centres: Ragged, radius: int
    ) -> NeighbourhoodBatch:
        """Return the subgraphs of `search.graph` within `radius` hops of `centres`, under each of `updates`.

        `touched` has the touched nodes of `updates`.
        """
        free_offset = _reserve_row_copies(search.graph, updates, touched)
        outer_offsets, outer_nodes, sources, targets, weights = _extract_neighbourhoods(
            search.graph.rows,
            free_offset,
            updates.edge_updates,
            (touched.offsets, touched.values),
            (centres.offsets, centres.values),
            radius,
            search.node_to_row,
            search.queue,
        )
        return cls(centres, Ragged(outer_offsets, outer_nodes), np.stack([sources, targets]), weights)

    @property
    def nodes(self) -> Ints:
        """For each row, the index of its node in the whole graph."""
        return np.concatenate([self.centres.values, self.outer_nodes.values])

    def gather_rows(
        self, search: FrontierSearch, stored_rows: Floats, frontier: Ragged, updated_rows: Floats
    ) -> Floats:
        """Return, by `search`, each node's row of `updated_rows` if it is in `frontier`, else of `stored_rows`."""
        centre_rows = search.gather_rows(stored_rows, frontier, updated_rows, self.centres)
        outer_rows = search.gather_rows(stored_rows, frontier, updated_rows, self.outer_nodes)
        return np.concatenate([centre_rows, outer_rows])


def iterate_applied_updates(
    search: FrontierSearch, updates: GraphUpdateBatch, touched: Ragged
) -> Iterator[AdjacencyArrays]:
    """Yield the adjacency of `search.graph` under each of `updates`, whose touched nodes are `touched`.

    The arrays are not copies. Each update is reverted before the next one is applied.
    """
    free_offset = _reserve_row_copies(search.graph, updates, touched)
    adjacency = search.graph.rows
    for update, touched_nodes in enumerate(touched):
        saved_rows = _apply_update(
            adjacency, free_offset, updates.edge_updates, update, touched_nodes, search.node_to_row
        )
        try:
            yield adjacency
        finally:
            _revert_update(adjacency, touched_nodes, saved_rows)


def _reserve_row_copies(graph: DynamicGraph, updates: GraphUpdateBatch, touched: Ragged) -> int:
    """Return the offset of enough unused space in `graph` for the modified rows of any one of `updates`."""
    _, row_sizes, _, _ = graph.rows
    entry_count = _count_max_entries(row_sizes, updates.edge_updates.offsets, touched.offsets, touched.values)
    return graph.reserve_entries(entry_count)


@compile_kernel
def _count_max_entries(
    row_sizes: Ints, edge_offsets: Ints, touched_offsets: Ints, touched_nodes: Ints
) -> int:
    """Return an upper bound on the total size of the touched nodes' rows after any one update."""
    max_entry_count = 0
    for update in range(len(touched_offsets) - 1):
        entry_count = 2 * (edge_offsets[update + 1] - edge_offsets[update])
        for index in range(touched_offsets[update], touched_offsets[update + 1]):
            entry_count += row_sizes[touched_nodes[index]]
        max_entry_count = max(max_entry_count, entry_count)
    return max_entry_count


@compile_kernel
def _apply_update(
    adjacency: AdjacencyArrays,
    free_offset: int,
    edge_updates: EdgeUpdates,
    update: int,
    touched_nodes: Ints,
    node_to_row: Ints,
) -> Ints:
    """Copy the rows of `touched_nodes` to `free_offset`, and apply the edges of the update number `update`.

    Returns each touched node's previous row start and row size, with shape (len(touched_nodes), 2).
    """
    row_starts, row_sizes, neighbours, weights = adjacency
    edge_offsets, us, vs, old_weights, new_weights = edge_updates

    # Count each node's updated edges in the scratch array, starting from `NO_ROW`.
    for edge in range(edge_offsets[update], edge_offsets[update + 1]):
        node_to_row[us[edge]] += 1
        node_to_row[vs[edge]] += 1

    # Copy each row, followed by space for one more entry per updated edge.
    saved_rows = np.empty((len(touched_nodes), 2), np.int64)
    for index, node in enumerate(touched_nodes):
        row_start = row_starts[node]
        row_size = row_sizes[node]
        saved_rows[index, 0] = row_start
        saved_rows[index, 1] = row_size
        for entry in range(row_size):
            neighbours[free_offset + entry] = neighbours[row_start + entry]
            weights[free_offset + entry] = weights[row_start + entry]
        row_starts[node] = free_offset
        updated_edge_count = node_to_row[node] - NO_ROW
        free_offset += row_size + updated_edge_count
        node_to_row[node] = NO_ROW

    for edge in range(edge_offsets[update], edge_offsets[update + 1]):
        for node, neighbour in ((us[edge], vs[edge]), (vs[edge], us[edge])):
            if old_weights[edge]:
                # Remove the entry by overwriting it with the row's last one.
                row_sizes[node] -= 1
                last_offset = row_starts[node] + row_sizes[node]
                edge_offset = row_starts[node]
                while edge_offset < last_offset and neighbours[edge_offset] != neighbour:
                    edge_offset += 1
                neighbours[edge_offset] = neighbours[last_offset]
                weights[edge_offset] = weights[last_offset]
            if new_weights[edge]:
                end_offset = row_starts[node] + row_sizes[node]
                neighbours[end_offset] = neighbour
                weights[end_offset] = new_weights[edge]
                row_sizes[node] += 1
    return saved_rows


@compile_kernel
def _revert_update(adjacency: AdjacencyArrays, touched_nodes: Ints, saved_rows: Ints) -> None:
    """Restore the rows of `touched_nodes` from `saved_rows`, the result of `_apply_update`."""
    row_starts, row_sizes, _, _ = adjacency
    for index, node in enumerate(touched_nodes):
        row_starts[node] = saved_rows[index, 0]
        row_sizes[node] = saved_rows[index, 1]


@compile_kernel
def _extract_neighbourhoods(
    adjacency: AdjacencyArrays,
    free_offset: int,
    edge_updates: EdgeUpdates,
    touched: RaggedArrays,
    centres: RaggedArrays,
    radius: int,
    node_to_row: Ints,
    queue: Ints,
) -> tuple[Ints, Ints, Ints, Ints, Floats]:
    """Search breadth-first from `centres` for `radius` hops, under each update.

    Returns the offsets and values of the outer nodes, and the source rows, target rows and weights of the edges.
    """
    row_starts, row_sizes, neighbours, weights = adjacency
    touched_offsets, touched_values = touched
    centre_offsets, centre_nodes = centres

    outer_offsets = np.zeros(len(centre_offsets), np.int64)
    outer_nodes = np.empty(_INITIAL_CAPACITY, np.int64)
    sources = np.empty(_INITIAL_CAPACITY, np.int64)
    targets = np.empty(_INITIAL_CAPACITY, np.int64)
    edge_weights = np.empty(_INITIAL_CAPACITY, np.float32)
    outer_count = 0
    edge_count = 0
    for update in range(len(centre_offsets) - 1):
        touched_nodes = touched_values[touched_offsets[update] : touched_offsets[update + 1]]
        saved_rows = _apply_update(adjacency, free_offset, edge_updates, update, touched_nodes, node_to_row)

        queue_length = 0
        for row in range(centre_offsets[update], centre_offsets[update + 1]):
            queue[queue_length] = centre_nodes[row]
            node_to_row[centre_nodes[row]] = row
            queue_length += 1

        level_start = 0
        for _ in range(radius):
            level_end = queue_length
            level_edge_count = 0
            for index in range(level_start, level_end):
                level_edge_count += row_sizes[queue[index]]
            outer_nodes = ensure_capacity(outer_nodes, outer_count + level_edge_count)
            sources = ensure_capacity(sources, edge_count + level_edge_count)
            targets = ensure_capacity(targets, edge_count + level_edge_count)
            edge_weights = ensure_capacity(edge_weights, edge_count + level_edge_count)

            for index in range(level_start, level_end):
                node = queue[index]
                for edge_offset in range(row_starts[node], row_starts[node] + row_sizes[node]):
                    neighbour = neighbours[edge_offset]
                    if node_to_row[neighbour] < 0:
                        node_to_row[neighbour] = len(centre_nodes) + outer_count
                        outer_nodes[outer_count] = neighbour
                        outer_count += 1
                        queue[queue_length] = neighbour
                        queue_length += 1
                    sources[edge_count] = node_to_row[neighbour]
                    targets[edge_count] = node_to_row[node]
                    edge_weights[edge_count] = weights[edge_offset]
                    edge_count += 1
            level_start = level_end

        outer_offsets[update + 1] = outer_count
        for index in range(queue_length):
            node_to_row[queue[index]] = NO_ROW
        _revert_update(adjacency, touched_nodes, saved_rows)
    return (
        outer_offsets,
        outer_nodes[:outer_count],
        sources[:edge_count],
        targets[:edge_count],
        edge_weights[:edge_count],
    )
