"""The `adaptive-pgd` attack."""

from __future__ import annotations

import numpy as np
from pydantic import Field

from graphtextack.attacks.injection.adaptive_pgd.content import ContentOptimizer
from graphtextack.attacks.injection.adaptive_pgd.discrete import DiscreteOptimizer
from graphtextack.attacks.injection.adaptive_pgd.forward import FullForward, create_forward
from graphtextack.attacks.injection.adaptive_pgd.objective import FlipObjective
from graphtextack.attacks.injection.adaptive_pgd.search import InjectionSearch
from graphtextack.attacks.injection.adaptive_pgd.vectors import VectorOptimizer
from graphtextack.attacks.injection.adaptive_pgd.vocabulary import (
    NodeVocabulary,
    Vocabulary,
    WordVocabulary,
    find_frequent_words,
)
from graphtextack.attacks.surrogate import Surrogate
from graphtextack.benchmark import Injection, InjectionAttack, InjectionBudget, View
from graphtextack.benchmark.contracts.feature_space import Box, UnitSphere

_SURROGATE_WIDTH = 64
# A flip on the surrogate transfers only if it has some margin. The unit is the median clean margin.
_TRANSFER_OVERSHOOT = 0.5


class AdaptivePGD(InjectionAttack):
    """Ours: a white-box injection that differentiates through the whole victim, defense included.

    It maximises a soft count of the scored nodes whose prediction changes, weighted by the clean confidence.
    Edges are selected greedily for the strength that the content was measured to have. The content is then
    optimised for those edges, and each round gives other edges to the quarter of the new nodes that flip least.
    If the defense weights edges, the objective includes the new edges' log weights, which have a gradient even
    when pruned.

    The content is a vector if the threat model allows one, found by projected gradient ascent. Otherwise it is a
    list of the graph's words or, without words, a copy of a node, found by swaps along the gradient.

    Attributes:
        transfer: Whether to attack a GCN that the attacker trains, without any use of the victim's model.
        surrogate_depth: The number of layers of that GCN. The attack transfers best to a victim of that depth.
        rounds: The number of times that edges are reassigned.
        steps: The number of gradient steps on the vectors, for each initialisation and each refinement.
        swaps: The number of proposed swaps per text or copy in each round.
        words: The number of words in a text.
        vocabulary_size: The number of the graph's most frequent words from which texts are composed.
    """

    name = "adaptive-pgd"
    access = ("embeddings", "gradients")
    is_adaptive = True

    transfer: bool = False
    surrogate_depth: int = Field(3, ge=1, le=32)
    rounds: int = Field(12, ge=0)
    steps: int = Field(20, ge=1)
    swaps: int = Field(4, ge=0)
    words: int = Field(12, ge=1)
    vocabulary_size: int = Field(4000, ge=1)

    def run(self, view: View, budget: InjectionBudget, rng: np.random.Generator) -> Injection:
        """Return a node for each degree of `budget`, optimised on the model of `view` and with `rng`."""
        objective = FlipObjective(self._create_forward(view), _TRANSFER_OVERSHOOT if self.transfer else 0.0)
        content_optimizer = self._create_content_optimizer(view, budget, objective, rng)
        search = InjectionSearch(objective, content_optimizer, np.array(budget.degrees), rng)
        best = search.find_best_candidate(self.rounds)
        return Injection(content_optimizer.create_nodes(best.objective.layout, best.content))

    def _create_forward(self, view: View) -> FullForward:
        if self.transfer:
            hidden_widths = (_SURROGATE_WIDTH,) * (self.surrogate_depth - 1)
            surrogate = Surrogate.fit_gcn(view, view.embeddings, hidden_widths)
            return create_forward(surrogate.model, surrogate.graph, view.scored_nodes, view.device)
        white_box = view.white_box
        model = white_box.model.requires_grad_(False)
        graph = view.graph.with_features(white_box.features)
        return create_forward(
            model, graph, view.scored_nodes, view.device, white_box.compute_edge_log_weights
        )

    def _create_content_optimizer(
        self, view: View, budget: InjectionBudget, objective: FlipObjective, rng: np.random.Generator
    ) -> ContentOptimizer:
        if budget.feature_space is not None:
            return VectorOptimizer(objective, budget.feature_space, self.steps)
        features = view.embeddings
        relaxation = (
            Box.from_features(features) if view.graph.texts is None else UnitSphere(features.shape[1])
        )
        vector_optimizer = VectorOptimizer(objective, relaxation, self.steps)
        vocabulary = self._create_vocabulary(view, budget)
        return DiscreteOptimizer(objective, vocabulary, vector_optimizer, self.swaps, rng)

    def _create_vocabulary(self, view: View, budget: InjectionBudget) -> Vocabulary:
        words = find_frequent_words(view.graph.texts or (), self.vocabulary_size)
        if words and budget.text_length:
            return WordVocabulary(words, view.embed, self.words, budget.text_length)
        return NodeVocabulary(view.embeddings)
