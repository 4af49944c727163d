"""The state of a `margin` attack, and the selection of one new node, which both of its phases use."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from graphtextack.attacks.injection.margin.content_selection import (
    CopiedContentSelector,
    compute_log_probabilities,
)
from graphtextack.attacks.injection.margin.edge_selection import InjectionCandidate, Objective, select_edges
from graphtextack.benchmark import NewNode, View
from graphtextack.benchmark.graphs.arrays import Ints

# A shortlist has this many nodes, or more if the degree requires it, unless the query budget is too small.
_DEFAULT_SHORTLIST_SIZE = 48
_MIN_SHORTLIST_NODES_PER_EDGE = 2
# The probes for one new node use at most the remaining queries divided by this.
_QUERY_BUDGET_DIVISOR = 8

# Blended contents must be encoded, which is slow. They are evaluated for every 16th new node, and for the 8
# selections after one of them has been selected.
_BLEND_INTERVAL = 16
_BLEND_RETRY_COUNT = 8
_BLEND_CANDIDATE_COUNT = 12
# A blend's shortlist is chosen from the best-ranked nodes, up to this multiple of the shortlist size.
_BLEND_POOL_FACTOR = 8
_BLEND_SHORTLIST_NODES_PER_EDGE = 3
# A blend must exceed the gain of a class's strongest content by this factor, because a refitted model learns a
# spurious feature from one content that recurs.
_STRONGEST_CONTENT_BONUS = 1.25


class SelectedNode(NamedTuple):
    """A new node, and the increase in the objective that it causes."""

    new_node: NewNode
    gain: float


class MarginAttackState:
    """Selects new nodes by probe queries, and records those that are committed.

    Attributes:
        view: The attacker's view, with query access.
        rng: The source of randomness.
        clean_log_probabilities: The victim's output on the clean graph, of shape (nodes, classes).
        labels: The victim's predicted class for each node of the clean graph.
        new_nodes: The committed nodes.
    """

    def __init__(self, view: View, content_selector: CopiedContentSelector, rng: np.random.Generator) -> None:
        self.view = view
        self.rng = rng
        self.clean_log_probabilities = compute_log_probabilities(view.oracle.predictions())
        self.labels = self.clean_log_probabilities.argmax(1)
        self.new_nodes: list[NewNode] = []
        self._content_selector = content_selector
        self._selections_since_blend = _BLEND_RETRY_COUNT

    def select_node(
        self, objective: Objective, ranked_nodes_by_class: dict[int, Ints], degree: int, fallback_nodes: Ints
    ) -> SelectedNode:
        """Return the best new node that the probe queries find, without committing it.

        Args:
            objective: The function to maximise.
            ranked_nodes_by_class: For each class that the content may have, the possible neighbours, best first.
            degree: The degree of the new node.
            fallback_nodes: The preferred nodes for extending a ranking that has fewer than `degree` nodes.
        """
        shortlist_size = self._compute_shortlist_size(degree, len(ranked_nodes_by_class))
        rankings = {
            label: self._extend_ranking(nodes, degree, fallback_nodes)
            for label, nodes in ranked_nodes_by_class.items()
        }
        candidates = [
            InjectionCandidate(self._content_selector.find_strongest_content(label), nodes[:shortlist_size])
            for label, nodes in rankings.items()
        ]
        first_blend_index = len(candidates)
        if self._selections_since_blend < _BLEND_RETRY_COUNT or len(self.new_nodes) % _BLEND_INTERVAL == 0:
            candidates += self._create_blend_candidates(rankings, degree, shortlist_size)

        new_nodes, gains = select_edges(self.view.oracle, objective, candidates, degree)
        scores = gains.copy()
        scores[:first_blend_index] *= _STRONGEST_CONTENT_BONUS
        best_index = int(scores.argmax())
        if best_index >= first_blend_index:
            self._selections_since_blend = 0
        else:
            self._selections_since_blend += 1
        return SelectedNode(new_nodes[best_index], float(gains[best_index]))

    def commit(self, new_node: NewNode) -> None:
        """Add `new_node` to the oracle's graph and to the result."""
        self.view.oracle.commit(new_node)
        self.new_nodes.append(new_node)

    def _compute_shortlist_size(self, degree: int, class_count: int) -> int:
        """Return a shortlist size of at least `degree` that the remaining queries allow."""
        max_candidate_count = class_count + _BLEND_CANDIDATE_COUNT
        probes_per_candidate = self.view.oracle.remaining // (_QUERY_BUDGET_DIVISOR * max_candidate_count)
        preferred_size = max(_DEFAULT_SHORTLIST_SIZE, _MIN_SHORTLIST_NODES_PER_EDGE * degree)
        return max(degree, min(preferred_size, degree * probes_per_candidate))

    def _extend_ranking(self, ranked_nodes: Ints, min_size: int, fallback_nodes: Ints) -> Ints:
        """Return `ranked_nodes`, extended to `min_size` with random `fallback_nodes` and then with any nodes."""
        if len(ranked_nodes) >= min_size:
            return ranked_nodes
        all_nodes = np.arange(self.view.graph.num_nodes)
        extended_nodes = np.concatenate([ranked_nodes, self.rng.permutation(fallback_nodes), all_nodes])
        distinct_nodes = list(dict.fromkeys(extended_nodes.tolist()))
        return np.array(distinct_nodes[:min_size])

    def _create_blend_candidates(
        self, rankings: dict[int, Ints], degree: int, shortlist_size: int
    ) -> list[InjectionCandidate]:
        """Return candidates whose content belongs to a random class and is similar to their shortlist."""
        blend_shortlist_size = min(_BLEND_SHORTLIST_NODES_PER_EDGE * degree, shortlist_size)
        candidates = []
        for label in self.rng.choice(list(rankings), _BLEND_CANDIDATE_COUNT).tolist():
            pool_nodes = rankings[label][: _BLEND_POOL_FACTOR * shortlist_size]
            anchor_node = int(self.rng.choice(pool_nodes[:shortlist_size]))
            content, shortlist = self._content_selector.create_blend(
                label, anchor_node, pool_nodes, blend_shortlist_size
            )
            candidates.append(InjectionCandidate(content, shortlist))
        return candidates
