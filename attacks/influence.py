"""A new node's neighbourhood and PageRank, computed incrementally from the edges alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphtextack.benchmark.graphs.arrays import Bools, Floats, Ints, Ragged, pad_rows
from graphtextack.benchmark.graphs.dynamic_graph import AdjacencyArrays, DynamicGraph, ensure_capacity
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.runtime.jit import compile_kernel

# The largest residual per edge that may remain, as a fraction of the mean rank per edge.
_QUERY_TOLERANCE = 5e-3
_COMMIT_TOLERANCE = 1e-3
_INITIAL_TOLERANCE = 0.1 * _COMMIT_TOLERANCE
# The initial capacity of the output of `_find_neighbourhoods`, in nodes per candidate edge.
_INITIAL_NODES_PER_EDGE = 8


class _Solution(NamedTuple):
    """For each node, y / degree and the residual of its equation. `IncrementalPageRank` defines y."""

    rank_per_edge: Floats
    residuals: Floats


class _Buffers(NamedTuple):
    """The kernels' scratch arrays, each with one entry per node. All flags are false between calls."""

    is_linked: Bools
    is_visited: Bools
    is_queued: Bools
    queue: Ints
    # The undo log: the nodes that a candidate has changed, and their previous values.
    visited_nodes: Ints
    saved_rank_per_edge: Floats
    saved_residuals: Floats

    @classmethod
    def from_capacity(cls, capacity: int) -> _Buffers:
        """Allocate and return the buffers for a graph of at most `capacity` nodes."""
        return cls(
            is_linked=np.zeros(capacity, np.bool_),
            is_visited=np.zeros(capacity, np.bool_),
            is_queued=np.zeros(capacity, np.bool_),
            queue=np.empty(capacity, np.int64),
            visited_nodes=np.empty(capacity, np.int64),
            saved_rank_per_edge=np.empty(capacity),
            saved_residuals=np.empty(capacity),
        )


class IncrementalPageRank:
    """The attacker's copy of a graph, which maintains PageRank while nodes are injected.

    Let y = 1 + damping * (the sum of y / degree over the neighbours). PageRank is y divided by its total, also
    if isolated nodes distribute their rank uniformly, as in networkx. Each node stores y / degree and the
    residual of its equation. A new node changes only its neighbours' equations, and residuals are pushed
    outward until they are below a tolerance (Andersen, Chung and Lang 2006). A commit stores the remaining
    residuals, so errors do not accumulate.

    The methods raise `ValueError` if a neighbour is not in the graph or the node capacity is exhausted.

    Args:
        graph: The clean graph.
        extra_node_capacity: The number of nodes that will be committed.
        damping: PageRank's damping factor.
    """

    def __init__(self, graph: Graph, extra_node_capacity: int, damping: float = 0.85) -> None:
        # One more row holds the candidate that is being evaluated.
        extra_row_count = extra_node_capacity + 1
        self._graph = DynamicGraph(graph, extra_row_count)
        self._damping = damping
        self._node_count = graph.num_nodes
        self._edge_count = graph.num_edges
        self._isolated_node_count = int((graph.degrees == 0).sum())
        self._all_nodes_mask = np.ones(self._graph.capacity, np.bool_)
        self._buffers = _Buffers.from_capacity(self._graph.capacity)

        rank_per_edge, residuals = self._solve_clean_graph(graph)
        self._solution = _Solution(
            pad_rows(rank_per_edge, extra_row_count), pad_rows(residuals, extra_row_count)
        )

    def find_neighbourhoods(
        self, neighbours: Ints, max_third_hop_degree: int = 0, node_mask: Bools | None = None
    ) -> Ragged:
        """Return, for each candidate node, the existing nodes within two hops of it.

        Args:
            neighbours: The candidates' neighbours, of shape (candidates, degree).
            max_third_hop_degree: The result also has the neighbours of each node at two hops whose degree is
                at most this.
            node_mask: If given, the result has only the nodes for which it is true. It must have an entry for
                each original and committed node.
        """
        self._validate_neighbours(neighbours)
        offsets, nodes = _find_neighbourhoods(
            self._graph.rows,
            neighbours,
            max_third_hop_degree,
            self._all_nodes_mask if node_mask is None else node_mask,
            self._buffers.is_visited,
            self._buffers.queue,
        )
        return Ragged(offsets, nodes)

    def compute_pagerank(self, neighbours: Ints) -> Floats:
        """Return each candidate node's PageRank multiplied by the number of nodes.

        `neighbours` has the shape (candidates, degree), and the nodes in a row must be distinct.
        """
        return self._solve_candidates(neighbours, _QUERY_TOLERANCE, keep_changes=False)

    def commit(self, neighbours: Sequence[int]) -> None:
        """Add a node with edges to the distinct nodes `neighbours`."""
        self._solve_candidates(np.array([neighbours], np.int64), _COMMIT_TOLERANCE, keep_changes=True)
        if not neighbours:
            self._isolated_node_count += 1
        for neighbour in neighbours:
            if self._graph.weighted_degrees[neighbour] == 0:
                self._isolated_node_count -= 1
            self._graph.set_edge_weight(self._node_count, neighbour)
        self._node_count += 1
        self._edge_count += len(neighbours)

    @property
    def _mean_rank_per_edge(self) -> float:
        """The mean of y / degree over the endpoints of all edges."""
        connected_node_count = max(1, self._node_count - self._isolated_node_count)
        return connected_node_count / (1 - self._damping) / max(1, 2 * self._edge_count)

    def _solve_clean_graph(self, graph: Graph) -> _Solution:
        """Solve the equations of all nodes by Jacobi iteration."""
        adjacency = graph.adjacency().astype(np.float64)
        is_connected = graph.degrees > 0
        inverse_degrees = np.divide(1, graph.degrees, where=is_connected, out=np.zeros(graph.num_nodes))
        rank_per_edge = np.where(is_connected, self._mean_rank_per_edge, 0.0)
        while True:
            residuals = 1 + self._damping * (adjacency @ rank_per_edge) - graph.degrees * rank_per_edge
            corrections = residuals * inverse_degrees
            if np.abs(corrections).max() <= _INITIAL_TOLERANCE * self._mean_rank_per_edge:
                return _Solution(rank_per_edge, residuals)
            rank_per_edge += corrections

    def _solve_candidates(self, neighbours: Ints, tolerance: float, *, keep_changes: bool) -> Floats:
        self._validate_neighbours(neighbours)
        return _push_residuals(
            self._graph.rows,
            neighbours,
            self._solution,
            self._buffers,
            self._node_count,
            self._isolated_node_count,
            self._damping,
            tolerance * self._mean_rank_per_edge,
            keep_changes,
        )

    def _validate_neighbours(self, neighbours: Ints) -> None:
        """Raise `ValueError` for input that would make a kernel index out of bounds."""
        if self._node_count == self._graph.capacity:
            raise ValueError(f"extra_node_capacity is exhausted: the graph has {self._node_count} nodes")
        if _has_out_of_range_node(neighbours, self._node_count):
            raise ValueError(
                f"neighbours must be from 0 to {self._node_count - 1}, "
                f"got values from {neighbours.min()} to {neighbours.max()}"
            )


@compile_kernel
def _has_out_of_range_node(nodes: Ints, node_count: int) -> bool:
    is_out_of_range = False
    for node in nodes.flat:
        is_out_of_range = is_out_of_range or not 0 <= node < node_count
    return is_out_of_range


@compile_kernel
def _find_neighbourhoods(
    adjacency: AdjacencyArrays,
    candidate_neighbours: Ints,
    max_third_hop_degree: int,
    node_mask: Bools,
    is_visited: Bools,
    queue: Ints,
) -> tuple[Ints, Ints]:
    """Run a breadth-first search from each candidate, and return the offsets and values of a `Ragged`."""
    row_starts, degrees, indices, _ = adjacency
    unlimited_degree = len(is_visited)
    offsets = np.zeros(len(candidate_neighbours) + 1, np.int64)
    output = np.empty(_INITIAL_NODES_PER_EDGE * candidate_neighbours.size, np.int64)
    output_size = 0
    for candidate in range(len(candidate_neighbours)):
        queue_size = 0
        for node in candidate_neighbours[candidate]:
            if not is_visited[node]:
                is_visited[node] = True
                queue[queue_size] = node
                queue_size += 1

        # The second hop, then the third.
        frontier_start = 0
        for max_degree in (unlimited_degree, max_third_hop_degree):
            frontier_end = queue_size
            for node in queue[frontier_start:frontier_end]:
                if degrees[node] > max_degree:
                    continue
                for edge_offset in range(row_starts[node], row_starts[node] + degrees[node]):
                    neighbour = indices[edge_offset]
                    if not is_visited[neighbour]:
                        is_visited[neighbour] = True
                        queue[queue_size] = neighbour
                        queue_size += 1
            frontier_start = frontier_end

        output = ensure_capacity(output, output_size + queue_size)
        for node in queue[:queue_size]:
            is_visited[node] = False
            if node_mask[node]:
                output[output_size] = node
                output_size += 1
        offsets[candidate + 1] = output_size
    return offsets, output[:output_size]


@compile_kernel
def _push_residuals(
    adjacency: AdjacencyArrays,
    candidate_neighbours: Ints,
    solution: _Solution,
    buffers: _Buffers,
    node_count: int,
    isolated_node_count: int,
    damping: float,
    tolerance: float,
    keep_changes: bool,
) -> Floats:
    """Return each candidate's scaled PageRank. Restore `solution` after each one unless `keep_changes` is set."""
    row_starts, degrees, indices, _ = adjacency
    rank_per_edge, residuals = solution
    is_linked, is_visited, is_queued, queue, visited_nodes, saved_rank_per_edge, saved_residuals = buffers
    new_node = node_count
    new_degree = candidate_neighbours.shape[1]
    pageranks = np.empty(len(candidate_neighbours))
    for candidate in range(len(candidate_neighbours)):
        # Add the candidate's edges to the equations. `adjacency` does not have them; `is_linked` marks them.
        linked_nodes = candidate_neighbours[candidate]
        isolated_count = isolated_node_count + 1 if new_degree == 0 else isolated_node_count
        visited_count = 0
        rank_per_edge[new_node] = 0.0
        residuals[new_node] = 1.0
        for node in linked_nodes:
            visited_nodes[visited_count] = node
            saved_rank_per_edge[visited_count] = rank_per_edge[node]
            saved_residuals[visited_count] = residuals[node]
            visited_count += 1
            is_linked[node] = True
            is_visited[node] = True
            if degrees[node] == 0:
                isolated_count -= 1
            residuals[node] -= rank_per_edge[node]
            residuals[new_node] += damping * rank_per_edge[node]

        # Each round solves the new node's equation, then those of the nodes in the circular queue.
        queue_head = 0
        queue_size = 0
        while new_degree > 0:
            correction = residuals[new_node] / new_degree
            rank_per_edge[new_node] += correction
            residuals[new_node] = 0.0
            for node in linked_nodes:
                residuals[node] += damping * correction
                if abs(residuals[node]) > tolerance * (degrees[node] + 1) and not is_queued[node]:
                    is_queued[node] = True
                    queue[(queue_head + queue_size) % len(queue)] = node
                    queue_size += 1
            if queue_size == 0:
                break

            for _ in range(queue_size):
                node = queue[queue_head]
                queue_head = (queue_head + 1) % len(queue)
                queue_size -= 1
                is_queued[node] = False
                correction = residuals[node] / (degrees[node] + is_linked[node])
                rank_per_edge[node] += correction
                residuals[node] = 0.0
                if is_linked[node]:
                    residuals[new_node] += damping * correction
                for edge_offset in range(row_starts[node], row_starts[node] + degrees[node]):
                    neighbour = indices[edge_offset]
                    if not is_visited[neighbour]:
                        visited_nodes[visited_count] = neighbour
                        saved_rank_per_edge[visited_count] = rank_per_edge[neighbour]
                        saved_residuals[visited_count] = residuals[neighbour]
                        visited_count += 1
                        is_visited[neighbour] = True
                    residuals[neighbour] += damping * correction
                    max_residual = tolerance * (degrees[neighbour] + is_linked[neighbour])
                    if abs(residuals[neighbour]) > max_residual and not is_queued[neighbour]:
                        is_queued[neighbour] = True
                        queue[(queue_head + queue_size) % len(queue)] = neighbour
                        queue_size += 1

        new_rank = new_degree * rank_per_edge[new_node] + residuals[new_node]
        total_rank = (node_count + 1 - isolated_count) / (1 - damping) + isolated_count
        pageranks[candidate] = new_rank * (node_count + 1) / total_rank

        for index in range(visited_count):
            node = visited_nodes[index]
            is_linked[node] = False
            is_visited[node] = False
            if not keep_changes:
                rank_per_edge[node] = saved_rank_per_edge[index]
                residuals[node] = saved_residuals[index]
    return pageranks
