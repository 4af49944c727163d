"""A graph filter whose edge weights are local, so that a query through it needs no full pass."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from graphtextack.benchmark.contracts.defense import GraphFilter
from graphtextack.benchmark.graphs.arrays import Bools, Floats, Ints
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.graphs.similarity import NearDuplicateDetector
from graphtextack.benchmark.runtime.errors import ConfigError

if TYPE_CHECKING:
    import torch


class NodeState(NamedTuple):
    """What an `EdgeFilter` computes for a graph. Each array has a row per node."""

    descriptors: Floats
    duplicate_counts: Ints
    summaries: Floats


class EdgeFilter(GraphFilter):
    """Computes each edge's weight from the descriptors and the neighbourhood summaries of its endpoints.

    A subclass implements `weigh`, and may override `describe` and `summarise` to compute its inputs. All three
    receive arbitrary subgraphs in arbitrary order, so global statistics must be computed in `Defense.fit`.

    Attributes:
        twins: If set, it counts each node's near duplicates among the descriptors, for `summarise`. The
            descriptors must then have unit length.
    """

    twins: NearDuplicateDetector | None = None

    def describe(self, x: Floats) -> Floats:
        """Return a descriptor for each node, computed from its row of `x` alone. The default is that row.

        `x` has the shape (node_count, num_features), and the result (node_count, descriptor_width).
        """
        return x

    def summarise(self, rows: Floats, sources: Ints, targets: Ints, twins: Ints) -> Floats:
        """Return a summary of each node's neighbourhood. The default is its number of near duplicates.

        Args:
            rows: The descriptors, with shape (node_count, descriptor_width).
            sources: Each edge's source, as an index into `rows`, with shape (edge_count,).
            targets: Each edge's target, likewise. Every edge into the first `len(twins)` nodes is included.
            twins: The number of near duplicates of each of these first nodes; 0 without a detector.

        Returns:
            An array of shape (len(twins), summary_width). Further rows, up to `len(rows)`, are ignored.
        """
        return twins[:, None].astype(np.float32)

    @abstractmethod
    def weigh(self, rows: Floats, summaries: Floats, us: Ints, vs: Ints) -> Floats | Bools:
        """Return a weight for each edge, which must not change if `us` and `vs` are swapped.

        Args:
            rows: The descriptors, with shape (node_count, descriptor_width).
            summaries: The summaries, with shape (node_count, summary_width).
            us: One endpoint of each edge, as an index into `rows` and `summaries`, with shape (edge_count,).
            vs: The other endpoint, likewise.

        Returns:
            Finite non-negative weights, or booleans, with shape (edge_count,). 0 or False removes the edge.
        """

    def relax_weights(
        self, x: torch.Tensor, state: NodeState, us: torch.Tensor, vs: torch.Tensor
    ) -> torch.Tensor | None:
        """Return a smooth approximation of each edge's log weight, computed with torch. It is optional.

        White-box attacks use its gradient; the victim's logits still come from `weigh`. Without it the victim's
        differentiable form is straight-through: the weights are constants.

        Args:
            x: The features of the whole graph, of shape (node_count, num_features).
            state: The exact descriptors, duplicate counts and summaries of that graph, as NumPy arrays.
            us: One endpoint of each edge, of shape (edge_count,). Each edge occurs in one direction.
            vs: The other endpoint, likewise.

        Returns:
            A tensor of shape (edge_count,). It must be finite and have a gradient also for a removed edge.
        """
        return None

    def apply(self, graph: Graph) -> Graph:
        """Return `graph` without its edges of weight 0. The others are weighted, unless `weigh` returns booleans."""
        state = self.compute_node_state(graph)
        us, vs = map(np.ascontiguousarray, graph.edges.T)
        weights = self.compute_edge_weights(state.descriptors, state.summaries, us, vs)
        is_retained = weights > 0
        return graph.with_edges(
            graph.edges[is_retained], None if weights.dtype == bool else weights[is_retained]
        )

    def compute_node_state(self, graph: Graph) -> NodeState:
        """Return the descriptor, the number of near duplicates and the summary of every node of `graph`."""
        return self.compute_state_from_descriptors(graph, self.compute_descriptors(graph.x))

    def compute_state_from_descriptors(self, graph: Graph, descriptors: Floats) -> NodeState:
        """Return the state of every node of `graph`, which needs no features, given its `descriptors`."""
        node_count = len(descriptors)
        duplicate_counts = (
            self.twins.count_near_duplicates(descriptors) if self.twins else np.zeros(node_count, np.int64)
        )
        summaries = self.compute_summaries(descriptors, graph.indices, graph.rows, duplicate_counts)
        return NodeState(descriptors, duplicate_counts, summaries)

    def compute_descriptors(self, x: Floats) -> Floats:
        """Return the result of `describe` for `x` as a contiguous float32 array."""
        return np.ascontiguousarray(self.describe(x), np.float32)

    def compute_summaries(self, rows: Floats, sources: Ints, targets: Ints, twins: Ints) -> Floats:
        """Return the first `len(twins)` rows of `summarise(rows, sources, targets, twins)` as float32.

        Raises `ConfigError` if that has too few or too many rows.
        """
        summaries = np.asarray(self.summarise(rows, sources, targets, twins), np.float32)
        if not summaries.ndim or not len(twins) <= len(summaries) <= len(rows):
            raise ConfigError(
                f"{type(self).__name__}.summarise must return a row for each of {len(rows)} nodes, or for the "
                f"first {len(twins)}, got the shape {summaries.shape}"
            )
        return summaries[: len(twins)]

    def compute_edge_weights(self, rows: Floats, summaries: Floats, us: Ints, vs: Ints) -> Floats | Bools:
        """Return `weigh(rows, summaries, us, vs)`, or raise `ConfigError` if its shape or a value is invalid."""
        weights: Floats = np.asarray(self.weigh(rows, summaries, us, vs))
        if weights.shape != us.shape:
            raise ConfigError(
                f"{type(self).__name__}.weigh must return one weight per edge, "
                f"got the shape {weights.shape} for {len(us)} edges"
            )
        is_valid = np.isfinite(weights) & (weights >= 0)
        if not is_valid.all():
            raise ConfigError(
                f"{type(self).__name__}.weigh must return finite weights of 0 or more, got {weights[~is_valid][0]}"
            )
        return weights
