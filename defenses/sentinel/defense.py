"""Sentinel: edge weights from text similarity, and self-training with a text-only teacher."""

from __future__ import annotations

import numpy as np
import torch
from pydantic import Field

from graphtextack.benchmark import Defense, Graph, GraphFilter, Supervision, Target
from graphtextack.defenses.sentinel.edge_filter import FeatureStatistics, SentinelFilter
from graphtextack.defenses.sentinel.self_training import add_pseudo_labels


class Sentinel(Defense):
    """Ours: weights each edge by the probability that both of its endpoints, and the edge itself, are genuine.

    The texts of linked nodes are far more similar than two texts of the same class. Fitting compares the
    graph's edges with random node pairs, to estimate from a cosine the log-likelihood ratio of a genuine edge.
    A node's log-odds are the sum of its edges' ratios, and decrease if its text has near-duplicates or is an
    outlier. One text cannot be similar to several unrelated targets, so an injected node loses all of its
    edges, while a genuine node with one adversarial edge loses only that edge.

    An injection next to the training nodes can still make the model learn a spurious correlation. The model
    therefore also trains on the nodes that a teacher labels most confidently. The teacher is fitted on the
    training nodes' texts, which an injection cannot change, and its output is smoothed over the weighted graph.

    Attributes:
        prior: The prior log-odds that a node is genuine.
        edge_prior: The prior log-odds that an edge is genuine.
        duplicate_penalty: The decrease in a node's log-odds for each doubling of its number of copies.
        oddity_penalty: The decrease in a node's log-odds for each unit of its outlier score above 3.
        self_training: The fraction of the unlabelled nodes of each predicted class that get a pseudo-label.
        floor: An edge with at most this probability is removed. Higher ones are rescaled to (0, 1].
    """

    name = "sentinel"

    prior: float = 5.0
    edge_prior: float = 4.0
    duplicate_penalty: float = Field(3.0, ge=0)
    oddity_penalty: float = Field(2.0, ge=0)
    self_training: float = Field(0.3, ge=0, le=1)
    floor: float = Field(0.05, ge=0, lt=1)

    def skip_reason(self, graph: Graph, target: Target) -> str | None:
        """Return a reason if `target` takes no edge weights. Any `graph` is accepted."""
        if target.takes_edge_weights():
            return None
        return f"sentinel weights edges, which {target.name} ignores"

    def fit(self, graph: Graph, supervision: Supervision, rng: np.random.Generator) -> GraphFilter:
        """Return the edge filter, fitted on samples of `graph` that `rng` draws. `supervision` is unused."""
        edge_filter = SentinelFilter(
            statistics=FeatureStatistics.from_features(graph.x, rng),
            node_prior=self.prior,
            edge_prior=self.edge_prior,
            duplicate_penalty=self.duplicate_penalty,
            outlier_penalty=self.oddity_penalty,
            min_probability=self.floor,
        )
        edge_filter.calibrate_likelihood_ratio(graph, rng)
        return edge_filter

    def train(self, target: Target, model: torch.nn.Module, graph: Graph, supervision: Supervision) -> None:
        """Train `model` with the loop of `target`, on the filtered `graph` and `supervision` plus pseudo-labels."""
        target.train(model, graph, add_pseudo_labels(graph, supervision, self.self_training))
