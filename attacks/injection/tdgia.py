"""TDGIA: injection at topologically vulnerable nodes."""

from __future__ import annotations

import operator

import numpy as np
import torch
from pydantic import Field

from graphtextack.attacks.common.tdgia_edge_selection import choose_edges, split_batches
from graphtextack.attacks.common.vector_problem import VectorObjective, VectorProblem, create_injection
from graphtextack.attacks.surrogate import Surrogate
from graphtextack.benchmark import Injection, InjectionAttack, InjectionBudget, NewNode, View
from graphtextack.benchmark.nn.optimizer import Adam
from graphtextack.benchmark.runtime.errors import ConfigError

# The authors' settings.
_LEARNING_RATE = 1.0
_STEPS_PER_NODE = 50
_MAX_STEP_COUNT = 2001
# A scored node whose cross-entropy exceeds this no longer contributes to the smooth loss.
_CROSS_ENTROPY_THRESHOLD = 4


class TDGIA(InjectionAttack):
    """Links batches of new nodes to the confident, low-degree scored nodes of a GCN surrogate.

    Zou et al. 2021, "TDGIA: Effective Injection Attacks on Graph Neural Networks". If the threat model allows
    vectors, Adam minimises the smooth loss over the vectors of all nodes so far after each batch. A vector is
    the sine of free angles.

    Adaptations:
    - If the threat model allows no vectors, a new node copies a random node, as in appendix C.2 of the
      GraphTextack paper.
    - Otherwise the surrogate is a 3-layer GCN of width 64. The sine spans the range of the features, which need not be
      symmetric, or is normalized to unit length.
    - Degrees differ between new nodes, so the score uses the mean degree of the batch.
    - As in Chen et al. 2022, the homophily term is added to each cross-entropy inside the smooth loss. They
      also subtract a sampled clean homophily and use the threshold 5; here the threshold remains 4.

    Attributes:
        batch_share: The fraction of the new nodes that is injected before the scores are recomputed.
        hao: The weight of the harmonious adversarial objective; see `VectorAttack`. It requires vectors.
    """

    name = "tdgia"
    access = ("embeddings",)

    batch_share: float = Field(0.2, gt=0, le=1)
    hao: float = Field(0, ge=0, exclude_if=operator.not_)

    def run(self, view: View, budget: InjectionBudget, rng: np.random.Generator) -> Injection:
        """Return a node for each degree of `budget` against the scored nodes of `view`, drawing from `rng`."""
        if budget.feature_space is not None:
            return self._inject_vectors(view, budget, rng)
        if self.hao:
            raise ConfigError(f"tdgia with hao={self.hao:g} needs the threat model `vector` or `grb`")
        return self._inject_copies(view, budget, rng)

    def _inject_copies(self, view: View, budget: InjectionBudget, rng: np.random.Generator) -> Injection:
        surrogate = Surrogate.fit_gcn(view, view.embeddings)
        new_nodes: list[NewNode] = []
        for degrees in split_batches(budget.degrees, self.batch_share):
            graph = Injection(new_nodes).apply(surrogate.graph, view.embed)
            for neighbours in choose_edges("tdgia", surrogate, graph, view.scored_nodes, degrees, rng):
                new_nodes.append(NewNode(neighbours, copy_of=int(rng.integers(view.graph.num_nodes))))
        return Injection(new_nodes)

    def _inject_vectors(self, view: View, budget: InjectionBudget, rng: np.random.Generator) -> Injection:
        problem = VectorProblem.from_view(view, budget)
        injection = Injection()
        neighbour_lists: list[list[int]] = []
        angles = problem.draw_noise(0, rng)
        for degrees in split_batches(budget.degrees, self.batch_share):
            graph = injection.apply(problem.surrogate.graph, view.embed)
            neighbour_lists += choose_edges(
                "tdgia", problem.surrogate, graph, view.scored_nodes, degrees, rng
            )
            objective = VectorObjective(problem, neighbour_lists, self.hao)
            angles = torch.cat([angles.detach(), problem.draw_noise(len(degrees), rng)]).requires_grad_()
            optimizer = Adam([angles], _LEARNING_RATE)
            for _ in range(min(_STEPS_PER_NODE * (len(degrees) + 1) + 1, _MAX_STEP_COUNT)):
                vectors = problem.convert_offsets(angles.sin())
                optimizer.apply_gradient_step(compute_smooth_loss(objective, vectors))
            injection = create_injection(neighbour_lists, problem.convert_offsets(angles.sin()))
        return injection


def compute_smooth_loss(objective: VectorObjective, vectors: torch.Tensor) -> torch.Tensor:
    """Return the mean of max(0, 4 - cross-entropy - homophily term)² under `objective`, for `vectors`."""
    gains = objective.compute_cross_entropies(vectors) + objective.compute_homophily_term(vectors)
    return (_CROSS_ENTROPY_THRESHOLD - gains).relu().square().mean()
