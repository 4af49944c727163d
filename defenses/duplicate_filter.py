"""Pruning of the edges at nodes that have near-duplicates."""

from __future__ import annotations

import numpy as np
import torch
from pydantic import Field

from graphtextack.benchmark import Defense, Graph, GraphFilter, NodeState, Supervision
from graphtextack.benchmark.graphs.arrays import Bools, Floats, Ints
from graphtextack.benchmark.graphs.similarity import NearDuplicateDetector, compute_pair_dots
from graphtextack.benchmark.nn.relaxation import (
    compute_differentiable_dots,
    relax_cosine_threshold,
    relax_has_duplicates,
)
from graphtextack.defenses.cosine_prune import CosineFilter

# The quantile can equal the cosine of an edge. Without this offset, rounding would decide whether it is kept.
_THRESHOLD_OFFSET = 1e-5


class DuplicateFilter(Defense):
    """A node with a near-duplicate keeps only its edges to similar nodes.

    A copy cannot be distinguished from its original, and clean graphs have duplicates too, so both are treated
    alike: the original keeps the neighbours that match its text, and a copy loses its edges to unrelated nodes.

    Attributes:
        similarity: The minimum cosine between the centred features of two near-duplicates.
        quantile: An edge at a near-duplicate is kept if its cosine is above this quantile of all edges' cosines.
    """

    name = "duplicate-filter"

    similarity: float = Field(0.95, gt=0, le=0.9999)
    quantile: float = Field(0.5, ge=0, le=1)

    def fit(self, graph: Graph, supervision: Supervision, rng: np.random.Generator) -> GraphFilter:
        """Return a filter with the centre and the threshold of `graph`. `supervision` and `rng` are unused."""
        edge_filter = DuplicateCosineFilter(graph.x.mean(0), threshold=0.0)
        edge_filter.twins = NearDuplicateDetector(self.similarity)
        if graph.num_edges:
            us, vs = map(np.ascontiguousarray, graph.edges.T)
            cosines = compute_pair_dots(edge_filter.describe(graph.x), us, vs)
            edge_filter.threshold = float(np.quantile(cosines, self.quantile)) + _THRESHOLD_OFFSET
        return edge_filter


class DuplicateCosineFilter(CosineFilter):
    """Applies the cosine threshold only to the edges that have an endpoint with a near-duplicate."""

    def weigh(self, rows: Floats, summaries: Floats, us: Ints, vs: Ints) -> Floats | Bools:
        """Return whether to keep each edge (`us[i]`, `vs[i]`).

        `rows` has unit vectors, and the only column of `summaries` is each node's number of near-duplicates.
        """
        has_no_duplicates = summaries[us, 0] + summaries[vs, 0] == 0
        is_similar = compute_pair_dots(rows, us, vs) >= self.threshold
        return has_no_duplicates | is_similar

    def relax_weights(
        self, x: torch.Tensor, state: NodeState, us: torch.Tensor, vs: torch.Tensor
    ) -> torch.Tensor:
        """Return the logarithm of a relaxation of `weigh` for the features `x` and each edge (`us[i]`, `vs[i]`).

        Its gradient restores an edge in both ways: it separates the endpoints from their near-duplicates, which
        `state` counts, and makes them more similar to each other.
        """
        assert self.twins is not None
        unit_vectors = self._compute_unit_vectors(x)
        is_unique = 1 - relax_has_duplicates(unit_vectors, state.duplicate_counts, self.twins.threshold)
        has_no_duplicates = is_unique[us] * is_unique[vs]
        cosines = compute_differentiable_dots(unit_vectors, us, vs)
        is_similar = relax_cosine_threshold(cosines, self.threshold).exp()
        return (has_no_duplicates + (1 - has_no_duplicates) * is_similar).log()
