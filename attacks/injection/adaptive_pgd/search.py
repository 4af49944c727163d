"""The alternation between edge selection and content optimisation."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import torch

from graphtextack.attacks.injection.adaptive_pgd.content import Content, ContentOptimizer
from graphtextack.attacks.injection.adaptive_pgd.covering import create_covering_layouts
from graphtextack.attacks.injection.adaptive_pgd.edge_selection import EdgeSelector
from graphtextack.attacks.injection.adaptive_pgd.layout import Layout
from graphtextack.attacks.injection.adaptive_pgd.objective import FlipObjective, LayoutObjective, Smoothing
from graphtextack.benchmark.graphs.arrays import Ints

# A strength is the decrease of a gap, in median clean margins, per unit of influence.
_INITIAL_STRENGTH = 6.0
_MIN_STRENGTH = 1.0
# Edges are selected for more than the measured strength, which also averages over nodes that are not targeted.
_STRENGTH_FACTOR = 1.3
# With this guidance, a layout's target classes take precedence over any difference between logits.
_COVERING_GUIDANCE = 1e4
_SIMILARITY_WEIGHT = 1.0
_REASSIGNED_FRACTION = 0.25
# The sigma of the log-normal noise on the new nodes' values, so that successive rounds reassign different nodes.
_VALUE_NOISE_SIGMA = 0.3


class Candidate(NamedTuple):
    """An evaluated injection.

    Attributes:
        objective: The objective for its edges, which has its layout.
        content: Its content.
        strength: The measured strength of its content.
        node_values: Each scored node's term of the objective.
    """

    objective: LayoutObjective
    content: Content
    strength: float
    node_values: torch.Tensor


class InjectionSearch:
    """Selects edges for the strength that the content was measured to have, and content for those edges.

    Args:
        objective: The objective, with the victim.
        content_optimizer: Optimises the kind of content that the threat model allows.
        degrees: The degree of each new node.
        rng: The source of randomness.
    """

    def __init__(
        self,
        objective: FlipObjective,
        content_optimizer: ContentOptimizer,
        degrees: Ints,
        rng: np.random.Generator,
    ) -> None:
        self._objective = objective
        self._content_optimizer = content_optimizer
        self._degrees = degrees
        self._rng = rng
        self._edge_selector = EdgeSelector(objective, degrees, rng)
        self._similarity_weight = _SIMILARITY_WEIGHT if objective.forward.has_edge_weights else 0.0

    def find_best_candidate(self, round_count: int) -> Candidate:
        """Return the best of several initial injections, after `round_count` rounds of reassignment."""
        probe = self._create_greedy_candidate(_INITIAL_STRENGTH)
        calibrated = self._create_greedy_candidate(probe.strength)
        best = _select_best(probe, calibrated, *self._create_covering_candidates())
        best = _select_best(best, self._refine_content(best))
        for _ in range(round_count):
            best = _select_best(best, self._refine_content(self._reassign_weakest_nodes(best)))
        return best

    def _create_greedy_candidate(self, strength: float) -> Candidate:
        empty_layout = Layout.create_empty(len(self._degrees))
        return self._complete_injection(empty_layout, self._objective.clean_logits, None, strength)

    def _create_covering_candidates(self) -> list[Candidate]:
        all_new_nodes = np.arange(len(self._degrees))
        return [
            self._create_content(layout, _COVERING_GUIDANCE, None, all_new_nodes)
            for layout in create_covering_layouts(self._objective, self._degrees)
        ]

    def _reassign_weakest_nodes(self, candidate: Candidate) -> Candidate:
        """Return `candidate` with other edges and a new content for the new nodes that flip least."""
        clean_values = self._objective.compute_node_values(self._objective.clean_logits, Smoothing().slope)
        values = candidate.objective.attribute_values(candidate.node_values - clean_values)
        noise = self._rng.lognormal(0, _VALUE_NOISE_SIGMA, len(values))
        # The total weight of a new node's edges grows with the square root of its degree.
        ranking = np.argsort(noise * values / np.sqrt(self._degrees), kind="stable")
        weakest_nodes = ranking[: math.ceil(_REASSIGNED_FRACTION * len(ranking))]
        layout = candidate.objective.layout.remove_edges(weakest_nodes)
        with torch.no_grad():
            logits = LayoutObjective(self._objective, layout).compute_logits(candidate.content.vectors)
        return self._complete_injection(layout, logits, candidate.content, candidate.strength)

    def _complete_injection(
        self, partial_layout: Layout, logits: torch.Tensor, content: Content | None, strength: float
    ) -> Candidate:
        """Give edges and content to the nodes without edges in `partial_layout`, whose output is `logits`."""
        expected_strength = _STRENGTH_FACTOR * strength
        layout = self._edge_selector.complete_layout(
            partial_layout, logits, expected_strength, self._similarity_weight
        )
        return self._create_content(layout, strength, content, np.flatnonzero(partial_layout.degrees == 0))

    def _create_content(
        self, layout: Layout, guidance: float, previous: Content | None, new_nodes: Ints
    ) -> Candidate:
        objective = LayoutObjective(self._objective, layout)
        content = self._content_optimizer.create_content(objective, guidance, previous, new_nodes)
        return self._evaluate_injection(objective, content)

    def _refine_content(self, candidate: Candidate) -> Candidate:
        content = self._content_optimizer.refine_content(candidate.objective, candidate.content)
        return self._evaluate_injection(candidate.objective, content)

    def _evaluate_injection(self, objective: LayoutObjective, content: Content) -> Candidate:
        with torch.no_grad():
            logits = objective.compute_logits(content.vectors)
        strength = max(objective.estimate_strength(logits), _MIN_STRENGTH)
        node_values = self._objective.compute_node_values(logits, Smoothing().slope)
        return Candidate(objective, content, strength, node_values)


def _select_best(*candidates: Candidate) -> Candidate:
    return max(candidates, key=lambda candidate: float(candidate.node_values.sum()))
