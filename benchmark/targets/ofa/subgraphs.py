"""Sampling of the subgraph from which One-for-All classifies a node, its root."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import torch
from numpy.typing import NDArray

from graphtextack.benchmark.graphs.arrays import Floats, Ints, compute_offsets
from graphtextack.benchmark.graphs.dynamic_graph import AdjacencyArrays, DynamicGraph, ensure_capacity
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.nn.sparse import SparseMatrix, to_tensor
from graphtextack.benchmark.runtime.jit import compile_kernel

HOPS = 2

Hashes = NDArray[np.uint64]

# The values of `node_to_row` for a node that has no row in the current subgraph.
_UNVISITED = -1
_NOT_SAMPLED = -2


class SubgraphSample(NamedTuple):
    """The disjoint union of the subgraphs of some roots. A node has a row in each subgraph that contains it.

    Attributes:
        nodes: Shape (row_count,). The node of each row.
        hops: Shape (row_count,). The distance of each row from its root.
        degrees: Shape (row_count,). The number of neighbours of each row within its subgraph.
        neighbour_rows: Shape (sum of degrees,). The rows of those neighbours, concatenated.
    """

    nodes: Ints
    hops: Ints
    degrees: Ints
    neighbour_rows: Ints


@dataclass(frozen=True)
class SubgraphBatch:
    """A disjoint union of subgraphs on a device. Its rows are sorted by hop: all roots, then all first hops, etc.

    Attributes:
        unique_nodes: Shape (node_count,). The distinct nodes, ascending. Their features are the model's input.
        node_index: Shape (row_count,). The index in `unique_nodes` of each row's node.
        row_counts: `row_counts[k]` is the number of rows at most k hops from their root.
        mean_matrix: Shape (row_count, row_count). A product with it averages each row's neighbours.
    """

    unique_nodes: Ints
    node_index: torch.Tensor
    row_counts: list[int]
    mean_matrix: SparseMatrix

    @classmethod
    def from_samples(cls, samples: Sequence[SubgraphSample], device: torch.device) -> SubgraphBatch:
        """Return the batch of all subgraphs in `samples`, on `device`. The roots keep their order."""
        union = _concatenate_samples(samples)
        order = np.argsort(union.hops.astype(np.int8), kind="stable")
        unique_nodes, node_index = np.unique(union.nodes[order], return_inverse=True)
        return cls(
            unique_nodes=unique_nodes,
            node_index=to_tensor(node_index, device),
            row_counts=np.bincount(union.hops, minlength=HOPS + 1).cumsum().tolist(),
            mean_matrix=SparseMatrix(_create_mean_matrix(union, order), device),
        )

    @property
    def root_count(self) -> int:
        """The number of subgraphs."""
        return self.row_counts[0]


class SubgraphSampler:
    """Samples batches of subgraphs from one graph."""

    def __init__(self, graph: Graph, max_nodes_per_hop: int, device: torch.device) -> None:
        """Prepare to sample from `graph`, with at most `max_nodes_per_hop` new nodes per hop, onto `device`."""
        self._adjacency = DynamicGraph(graph, 0).rows
        self._feature_hashes = hash_features(graph.x)
        self._node_to_row = np.full(graph.num_nodes, _UNVISITED)
        self._max_nodes_per_hop = max_nodes_per_hop
        self._device = device

    def sample_batch(self, roots: Ints) -> SubgraphBatch:
        """Return the subgraphs of `roots`, of shape (root_count,)."""
        # Numba would compile the kernel again for a read-only or strided array, so `roots` is copied.
        sample = sample_subgraphs(
            self._adjacency, self._feature_hashes, np.array(roots), self._max_nodes_per_hop, self._node_to_row
        )
        return SubgraphBatch.from_samples([sample], self._device)


def hash_features(x: Floats) -> Hashes:
    """Return a hash of each row of `x`. Sampling uses these, so it does not depend on the node numbering."""
    return _hash_rows(np.ascontiguousarray(x, np.float32).view(np.uint32))


def _concatenate_samples(samples: Sequence[SubgraphSample]) -> SubgraphSample:
    row_offsets = compute_offsets([len(sample.nodes) for sample in samples])[:-1]
    neighbour_rows = [
        sample.neighbour_rows + offset for sample, offset in zip(samples, row_offsets, strict=True)
    ]
    return SubgraphSample(
        nodes=np.concatenate([sample.nodes for sample in samples]),
        hops=np.concatenate([sample.hops for sample in samples]),
        degrees=np.concatenate([sample.degrees for sample in samples]),
        neighbour_rows=np.concatenate(neighbour_rows),
    )


def _create_mean_matrix(sample: SubgraphSample, order: Ints) -> Any:
    """Return the row-normalized adjacency matrix of `sample`, with its rows and columns permuted by `order`."""
    row_count = len(order)
    inverse_order = np.empty_like(order)
    inverse_order[order] = np.arange(row_count)
    values = (1 / np.maximum(sample.degrees, 1)).astype(np.float32).repeat(sample.degrees)
    matrix = scipy.sparse.csr_array(
        (values, inverse_order[sample.neighbour_rows], compute_offsets(sample.degrees)),
        shape=(row_count, row_count),
    )
    return matrix[order]


@compile_kernel
def _mix_bits(value: np.uint64) -> np.uint64:
    """Apply the finaliser of SplitMix64."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@compile_kernel
def _hash_rows(bits: NDArray[np.uint32]) -> Hashes:
    hashes = np.zeros(len(bits), np.uint64)
    for row in range(len(bits)):
        for column in range(bits.shape[1]):
            hashes[row] += _mix_bits((np.uint64(column + 1) << np.uint64(32)) | np.uint64(bits[row, column]))
    return hashes


@compile_kernel
def sample_subgraphs(
    adjacency: AdjacencyArrays, feature_hashes: Hashes, roots: Ints, max_nodes_per_hop: int, node_to_row: Ints
) -> SubgraphSample:
    """Return the induced subgraph on a sample of the nodes within `HOPS` hops of each root.

    If a hop reaches more than `max_nodes_per_hop` new nodes, it keeps those with the lowest priority value, which
    is a hash of their features and the root's. The others are excluded from later hops too.

    Args:
        adjacency: The graph.
        feature_hashes: Shape (capacity,). The result of `hash_features`.
        roots: Shape (root_count,).
        max_nodes_per_hop: The maximum number of nodes that a hop adds.
        node_to_row: Shape (capacity,). Scratch space, which must be filled with -1 and is left so.
    """
    row_starts, row_lengths, neighbours, _ = adjacency
    max_row_count = len(roots) * (1 + HOPS * max_nodes_per_hop)
    nodes = np.empty(max_row_count, np.int64)
    hops = np.empty(max_row_count, np.int64)
    degrees = np.zeros(max_row_count, np.int64)
    # These two grow as needed. `candidates` holds the nodes that the current root's search has reached.
    neighbour_rows = np.empty(4 * len(roots), np.int64)
    candidates = np.empty(64, np.int64)
    row_count = 0
    edge_count = 0
    for root in roots:
        root_row = row_count
        nodes[root_row] = root
        hops[root_row] = 0
        node_to_row[root] = root_row
        row_count += 1
        frontier_start = root_row
        candidate_count = 0
        for hop in range(1, HOPS + 1):
            # Collect the unvisited neighbours of the previous hop.
            first_candidate = candidate_count
            for row in range(frontier_start, row_count):
                node = nodes[row]
                candidates = ensure_capacity(candidates, candidate_count + row_lengths[node])
                for offset in range(row_starts[node], row_starts[node] + row_lengths[node]):
                    neighbour = neighbours[offset]
                    if node_to_row[neighbour] == _UNVISITED:
                        node_to_row[neighbour] = _NOT_SAMPLED
                        candidates[candidate_count] = neighbour
                        candidate_count += 1
            frontier_start = row_count

            # These initial values select every candidate.
            priorities = np.zeros(candidate_count, np.uint64)
            threshold = np.uint64(1)
            if candidate_count - first_candidate > max_nodes_per_hop:
                for i in range(first_candidate, candidate_count):
                    priorities[i] = _mix_bits(_mix_bits(feature_hashes[root]) + feature_hashes[candidates[i]])
                threshold = np.partition(priorities[first_candidate:], max_nodes_per_hop)[max_nodes_per_hop]
            # Nodes with equal features tie. All or none of them are selected, so their order has no effect.
            for i in range(first_candidate, candidate_count):
                if priorities[i] < threshold:
                    nodes[row_count] = candidates[i]
                    hops[row_count] = hop
                    node_to_row[candidates[i]] = row_count
                    row_count += 1

        # Collect the edges among the selected nodes.
        neighbour_rows = ensure_capacity(neighbour_rows, edge_count + (row_count - root_row) ** 2)
        for row in range(root_row, row_count):
            node = nodes[row]
            for offset in range(row_starts[node], row_starts[node] + row_lengths[node]):
                neighbour_row = node_to_row[neighbours[offset]]
                if neighbour_row >= 0:
                    neighbour_rows[edge_count] = neighbour_row
                    edge_count += 1
                    degrees[row] += 1

        node_to_row[root] = _UNVISITED
        for i in range(candidate_count):
            node_to_row[candidates[i]] = _UNVISITED
    return SubgraphSample(
        nodes[:row_count], hops[:row_count], degrees[:row_count], neighbour_rows[:edge_count]
    )
