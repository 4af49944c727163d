"""The edges of the new nodes, and the class towards which each new node moves its neighbours."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphtextack.benchmark.graphs.arrays import Ints


@dataclass(frozen=True)
class Layout:
    """An injection without its content.

    Attributes:
        neighbours: For each new node, the distinct original nodes to which it has edges.
        target_classes: For each new node, the class for which its neighbours were selected.
    """

    neighbours: tuple[Ints, ...]
    target_classes: Ints

    @classmethod
    def create_empty(cls, node_count: int) -> Layout:
        """Return a layout of `node_count` new nodes without edges."""
        return cls((np.empty(0, np.int64),) * node_count, np.zeros(node_count, np.int64))

    @cached_property
    def degrees(self) -> Ints:
        """The number of edges of each new node."""
        return np.array([len(neighbours) for neighbours in self.neighbours])

    @cached_property
    def owners(self) -> Ints:
        """For each new edge, the index of its new node, from 0."""
        return np.arange(len(self.neighbours)).repeat(self.degrees)

    @cached_property
    def endpoints(self) -> Ints:
        """For each new edge, its original node."""
        return np.concatenate(self.neighbours)

    def create_edges(self, original_node_count: int) -> Ints:
        """Return the rows (new node, original node), with the new nodes numbered from `original_node_count`."""
        return np.stack([self.owners + original_node_count, self.endpoints], axis=1)

    def remove_edges(self, new_nodes: Ints) -> Layout:
        """Return this layout without the edges of `new_nodes`."""
        neighbours = list(self.neighbours)
        for new_node in new_nodes:
            neighbours[new_node] = np.empty(0, np.int64)
        return Layout(tuple(neighbours), self.target_classes)
