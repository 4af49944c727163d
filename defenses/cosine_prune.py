"""Pruning of the edges between dissimilar nodes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from pydantic import Field
from torch.nn import functional

from graphtextack.benchmark import Defense, EdgeFilter, Graph, GraphFilter, NodeState, Supervision
from graphtextack.benchmark.graphs.arrays import Bools, Floats, Ints
from graphtextack.benchmark.graphs.similarity import compute_pair_dots, normalize_rows
from graphtextack.benchmark.nn.relaxation import compute_differentiable_dots, relax_cosine_threshold
from graphtextack.benchmark.nn.sparse import to_tensor


class CosinePrune(Defense):
    """Removes the edges whose endpoints have a cosine similarity below a threshold.

    Wu et al. 2019, "Adversarial Examples on Graph Data: Deep Insights into Attack and Defense", with the cosine
    that DeepRobust uses for dense features.

    Adaptation: features are centred first, since no two raw e5 vectors have a cosine below 0.7.

    Attributes:
        threshold: The minimum cosine similarity of an edge that is kept.
    """

    name = "cosine-prune"

    threshold: float = Field(0.01, ge=-1, le=1)

    def fit(self, graph: Graph, supervision: Supervision, rng: np.random.Generator) -> GraphFilter:
        """Return a filter that is centred on the mean features of `graph`. `supervision` and `rng` are unused."""
        return CosineFilter(graph.x.mean(0), self.threshold)


@dataclass
class CosineFilter(EdgeFilter):
    """Keeps an edge if its endpoints' features, minus `centre`, have a cosine of at least `threshold`."""

    centre: Floats
    threshold: float

    def describe(self, x: Floats) -> Floats:
        """Return the rows of `x`, centred and scaled to unit length."""
        return normalize_rows(x - self.centre)

    def weigh(self, rows: Floats, summaries: Floats, us: Ints, vs: Ints) -> Floats | Bools:
        """Return whether to keep each edge (`us[i]`, `vs[i]`), given the unit `rows`. `summaries` is unused."""
        return compute_pair_dots(rows, us, vs) >= self.threshold

    def relax_weights(
        self, x: torch.Tensor, state: NodeState, us: torch.Tensor, vs: torch.Tensor
    ) -> torch.Tensor:
        """Return the log-sigmoid relaxation of `weigh` for the features `x` and each edge (`us[i]`, `vs[i]`).

        `state` is unused.
        """
        cosines = compute_differentiable_dots(self._compute_unit_vectors(x), us, vs)
        return relax_cosine_threshold(cosines, self.threshold)

    def _compute_unit_vectors(self, x: torch.Tensor) -> torch.Tensor:
        """Return the result of `describe` for `x`, with its gradient."""
        return functional.normalize(x - to_tensor(self.centre, x.device))
