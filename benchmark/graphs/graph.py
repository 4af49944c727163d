"""The graph that every part of the harness shares."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from graphtextack.benchmark.graphs.arrays import Floats, Ints, compute_offsets, freeze_array


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """An immutable, undirected, simple graph on the nodes 0 to `num_nodes` - 1, in compressed sparse row form.

    Each edge is stored in both directions, and each row is sorted. All arrays are read-only. Use `from_edges`
    to construct one.

    Attributes:
        indptr: Shape (num_nodes + 1,). The neighbours of node v are `indices[indptr[v]:indptr[v + 1]]`.
        indices: Shape (2 * num_edges,). The concatenated neighbours of all nodes.
        texts: The text of each node, or None in a graph without text.
        features: Shape (num_nodes, feature_count). None in a graph with text until the texts are encoded.
        weights: Shape (2 * num_edges,), aligned with `indices`. Only a defense sets it; None means all 1.
    """

    indptr: Ints
    indices: Ints
    texts: tuple[str, ...] | None = None
    features: Floats | None = None
    weights: Floats | None = None

    def __post_init__(self) -> None:
        for array in (self.indptr, self.indices, self.features, self.weights):
            if array is not None:
                freeze_array(array)

    @classmethod
    def from_edges(
        cls,
        num_nodes: int,
        edges: ArrayLike,
        *,
        texts: Sequence[str] | None = None,
        features: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> Graph:
        """Build a graph from an edge list. Self-loops and duplicate edges are dropped.

        Args:
            num_nodes: The number of nodes.
            edges: Shape (edge_count, 2). Rows (u, v), in either direction.
            texts: The text of each node.
            features: Shape (num_nodes, feature_count). A contiguous float32 array is not copied: the graph
                holds a read-only view of it.
            weights: Shape (edge_count,). A duplicated edge gets the weight of its first row.

        Raises:
            ValueError: `edges` has a node outside 0 to `num_nodes` - 1.
        """
        pairs = np.asarray(edges, np.int64).reshape(-1, 2)
        _check_node_range(pairs, num_nodes)
        is_not_loop = pairs[:, 0] != pairs[:, 1]
        u, v = pairs[is_not_loop].T
        # Edge i has the keys 2i and 2i + 1, one for each direction.
        keys = np.stack([u * num_nodes + v, v * num_nodes + u], axis=1).ravel()
        if weights is None:
            keys.sort()
            keys = keys[np.diff(keys, prepend=-1) != 0]
        else:
            keys, first_occurrences = np.unique(keys, return_index=True)
            weights = np.asarray(weights, np.float32)[is_not_loop][first_occurrences // 2]
        rows, columns = np.divmod(keys, max(num_nodes, 1))
        return cls(
            indptr=compute_offsets(np.bincount(rows, minlength=num_nodes)),
            indices=columns,
            texts=None if texts is None else tuple(texts),
            features=None if features is None else np.ascontiguousarray(features, np.float32).view(),
            weights=weights,
        )

    def __repr__(self) -> str:
        return f"Graph({self.num_nodes} nodes, {self.num_edges} edges)"

    @property
    def num_nodes(self) -> int:
        """The number of nodes."""
        return len(self.indptr) - 1

    @property
    def num_edges(self) -> int:
        """The number of undirected edges."""
        return len(self.indices) // 2

    @property
    def x(self) -> Floats:
        """The features, of shape (num_nodes, feature_count). Raises `ValueError` if the graph has none."""
        if self.features is None:
            raise ValueError("this graph has no features; an attack reads them from `view.embeddings`")
        return self.features

    @cached_property
    def degrees(self) -> Ints:
        """The number of neighbours of each node, of shape (num_nodes,)."""
        return freeze_array(np.diff(self.indptr))

    @cached_property
    def rows(self) -> Ints:
        """The row index of each entry of `indices`, of shape (2 * num_edges,)."""
        return freeze_array(np.arange(self.num_nodes).repeat(self.degrees))

    @cached_property
    def edges(self) -> Ints:
        """The edges as sorted rows (u, v) with u < v, of shape (num_edges, 2)."""
        is_upper_triangle = self.rows < self.indices
        return freeze_array(np.stack([self.rows[is_upper_triangle], self.indices[is_upper_triangle]], axis=1))

    @property
    def edge_index(self) -> Ints:
        """Both directions of each edge in PyG's layout, of shape (2, 2 * num_edges), aligned with `weights`.

        Row 0 holds the sources and row 1 the destinations.
        """
        return np.stack([self.indices, self.rows])

    def compute_fingerprint(self) -> tuple[int, ...]:
        """Return a CRC-32 of each array, to detect mutation: torch writes to a read-only array with a warning."""
        arrays = (self.indptr, self.indices, self.degrees, self.rows, self.edges, self.features, self.weights)
        return tuple(
            zlib.crc32(np.ascontiguousarray(array).data)
            for array in arrays
            if array is not None and array.size
        )

    def neighbours(self, node: int) -> Ints:
        """Return the neighbours of `node` in ascending order, as a read-only view of shape (degree,)."""
        return self.indices[self.indptr[node] : self.indptr[node + 1]]

    def adjacency(self) -> Any:
        """Return the weighted adjacency matrix as a new SciPy `csr_array` of shape (num_nodes, num_nodes)."""
        values = np.ones(len(self.indices), np.float32) if self.weights is None else self.weights
        shape = (self.num_nodes, self.num_nodes)
        return scipy.sparse.csr_array((values, self.indices, self.indptr), shape, copy=True)

    def with_features(self, features: Floats | None) -> Graph:
        """Return this graph with `features`, of shape (num_nodes, feature_count), which becomes read-only."""
        return replace(self, features=features)

    def without_texts(self) -> Graph:
        """Return this graph with `texts` set to None."""
        return replace(self, texts=None)

    def with_edges(self, edges: ArrayLike, weights: ArrayLike | None = None) -> Graph:
        """Return a graph with the same nodes and only `edges`, of shape (edge_count, 2).

        `weights` has shape (edge_count,). Without it, the result is unweighted.
        """
        return Graph.from_edges(
            self.num_nodes, edges, texts=self.texts, features=self.features, weights=weights
        )

    def append_nodes(self, features: Floats, edges: ArrayLike, texts: Sequence[str] | None = None) -> Graph:
        """Return an unweighted graph with additional nodes, numbered from `num_nodes`, and additional edges.

        Args:
            features: Shape (new_node_count, feature_count).
            edges: Shape (new_edge_count, 2). They may join old and new nodes.
            texts: The text of each new node. Without it, the result has no texts.
        """
        return Graph.from_edges(
            self.num_nodes + len(features),
            np.concatenate([self.edges, np.asarray(edges, np.int64).reshape(-1, 2)]),
            texts=None if self.texts is None or texts is None else (*self.texts, *texts),
            features=np.concatenate([self.x, features]),
        )

    def reorder_nodes(self, order: Ints) -> Graph:
        """Return the graph whose node i is this graph's node `order[i]`. `order` is a permutation of the nodes."""
        return Graph.from_edges(
            self.num_nodes,
            np.argsort(order)[self.edges],
            texts=None if self.texts is None else [self.texts[node] for node in order.tolist()],
            features=None if self.features is None else self.features[order],
            weights=None if self.weights is None else self.weights[self.rows < self.indices],
        )


def encode_edges(edges: ArrayLike, node_count: int) -> Ints:
    """Return the integer key u * `node_count` + v for each row (u, v) of `edges`, of shape (edge_count, 2)."""
    pairs = np.asarray(edges, np.int64).reshape(-1, 2)
    return pairs[:, 0] * node_count + pairs[:, 1]


def decode_edges(keys: Ints, node_count: int) -> Ints:
    """Return the edges, of shape (edge_count, 2), that `encode_edges` maps to `keys` for `node_count` nodes."""
    return np.stack(np.divmod(keys, node_count), axis=1)


def _check_node_range(edges: Ints, node_count: int) -> None:
    if not len(edges):
        return
    for node in (edges.min(), edges.max()):
        if not 0 <= node < node_count:
            raise ValueError(f"edges contains the node {node}, which is outside 0 to {node_count - 1}")
