"""A mutable graph whose adjacency lists Numba kernels can read."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphtextack.benchmark.graphs.arrays import Ints
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.runtime.jit import compile_kernel


class AdjacencyArrays(NamedTuple):
    """The adjacency lists of a `DynamicGraph`, in a form that a Numba kernel accepts.

    The neighbours of node v are `neighbours[row_starts[v] : row_starts[v] + row_lengths[v]]`, unsorted.

    Attributes:
        row_starts: Shape (capacity,). The offset of each node's row in the two buffers.
        row_lengths: Shape (capacity,). The number of neighbours of each node.
        neighbours: Shape (buffer_length,). Entries outside every row are unused.
        weights: Shape (buffer_length,). The edge weight for each entry of `neighbours`.
    """

    row_starts: Ints
    row_lengths: Ints
    neighbours: NDArray[np.int32]
    weights: NDArray[np.float32]


class DynamicGraph:
    """An undirected, weighted graph whose edges can be changed in place.

    All adjacency rows share one buffer. A full row is moved to the end of it, with about twice the capacity.

    Attributes:
        capacity: The number of rows. Those after the initial graph's are isolated nodes until they get an edge.
        weighted_degrees: Shape (capacity,), float64. The sum of each node's edge weights.
        rows: The adjacency lists. Read this again after adding an edge or reserving entries, since either can
            reallocate the buffers.
    """

    def __init__(self, graph: Graph, extra_node_capacity: int) -> None:
        """Copy the edges of `graph`, and allocate empty rows for `extra_node_capacity` further nodes."""
        self.capacity = graph.num_nodes + extra_node_capacity
        weights = np.ones(len(graph.indices), np.float32)
        if graph.weights is not None:
            weights[:] = graph.weights
        self.rows = AdjacencyArrays(
            row_starts=np.pad(graph.indptr[:-1], (0, extra_node_capacity)),
            row_lengths=np.pad(graph.degrees, (0, extra_node_capacity)),
            neighbours=graph.indices.astype(np.int32),
            weights=weights,
        )
        self.weighted_degrees = np.bincount(graph.rows, weights, self.capacity).astype(np.float64)
        self._row_capacities = self.rows.row_lengths.copy()
        self._free_offset = len(graph.indices)

    def get_neighbours(self, node: int) -> NDArray[np.int32]:
        """Return the neighbours of `node`, unsorted, as a view that is valid until the next change."""
        start = self.rows.row_starts[node]
        return self.rows.neighbours[start : start + self.rows.row_lengths[node]]

    def set_edge_weight(self, u: int, v: int, weight: float = 1.0) -> None:
        """Set the weight of the edge between the nodes `u` and `v`. A `weight` of 0 removes the edge."""
        for node, neighbour in ((u, v), (v, u)):
            positions = np.flatnonzero(self.get_neighbours(node) == neighbour)
            if len(positions):
                self._remove_entry(node, positions[0])
            if weight:
                self._append_entry(node, neighbour, weight)

    def reserve_entries(self, entry_count: int) -> int:
        """Return an offset from which the buffers have `entry_count` unused entries, growing them if necessary.

        The entries are scratch space: the next added edge may overwrite them.
        """
        buffer_length = len(self.rows.neighbours)
        if self._free_offset + entry_count > buffer_length:
            padding = (0, entry_count + buffer_length // 2)
            self.rows = self.rows._replace(
                neighbours=np.pad(self.rows.neighbours, padding), weights=np.pad(self.rows.weights, padding)
            )
        return self._free_offset

    def _remove_entry(self, node: int, position: int) -> None:
        """Overwrite the entry at `position` within the row of `node` with the row's last entry."""
        row_starts, row_lengths, neighbours, weights = self.rows
        row_lengths[node] -= 1
        offset = row_starts[node] + position
        last_offset = row_starts[node] + row_lengths[node]
        self.weighted_degrees[node] -= weights[offset]
        neighbours[offset] = neighbours[last_offset]
        weights[offset] = weights[last_offset]

    def _append_entry(self, node: int, neighbour: int, weight: float) -> None:
        row_length = int(self.rows.row_lengths[node])
        if row_length == self._row_capacities[node]:
            self._relocate_row(node, 2 * row_length + 2)
        row_starts, row_lengths, neighbours, weights = self.rows
        offset = int(row_starts[node]) + row_length
        neighbours[offset] = neighbour
        weights[offset] = weight
        row_lengths[node] += 1
        # Add the stored float32 value, which is the one that a removal subtracts.
        self.weighted_degrees[node] += weights[offset]

    def _relocate_row(self, node: int, row_capacity: int) -> None:
        """Move the row of `node` to the end of the buffers, and give it `row_capacity` entries."""
        new_start = self.reserve_entries(row_capacity)
        old_start = int(self.rows.row_starts[node])
        row_length = int(self.rows.row_lengths[node])
        for buffer in (self.rows.neighbours, self.rows.weights):
            buffer[new_start : new_start + row_length] = buffer[old_start : old_start + row_length]
        self.rows.row_starts[node] = new_start
        self._row_capacities[node] = row_capacity
        self._free_offset = new_start + row_capacity


@compile_kernel
def ensure_capacity(array: NDArray[Any], min_length: int) -> NDArray[Any]:
    """Return the one-dimensional `array` if it has at least `min_length` entries, and otherwise a longer copy.

    The copy has length `2 * min_length`, and its new entries are uninitialised. Kernels can call this function.
    """
    if min_length <= len(array):
        return array
    resized = np.empty(2 * min_length, array.dtype)
    for i in range(len(array)):
        resized[i] = array[i]
    return resized
