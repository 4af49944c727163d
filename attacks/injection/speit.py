"""SPEIT: random edges, and feature vectors by projected Adam steps."""

from __future__ import annotations

import numpy as np
import torch

from graphtextack.attacks.common.vector_attack import VectorAttack
from graphtextack.attacks.common.vector_problem import VectorObjective, VectorProblem, create_injection
from graphtextack.benchmark import Injection, InjectionBudget, View
from graphtextack.benchmark.contracts.feature_space import UnitSphere
from graphtextack.benchmark.nn.optimizer import Adam


class SPEIT(VectorAttack):
    """Links new nodes to random scored nodes, and raises a GCN surrogate's loss by projected Adam steps.

    The winning entry of the KDD Cup 2020, as Zheng et al. 2021, "Graph Robustness Benchmark", run it on Cora.

    Adaptations:
    - Only the injection mode `random` exists. The others link new nodes to each other, which no budget allows.
    - The step size is relative to the range of the features, and the vectors start at its centre.
    - With `hao` or on the unit sphere, they start from the noise of `pgd`.
    - On the unit sphere, the gradient passes through the projection.
    - There is no early stopping.
    """

    name = "speit"

    def run(self, view: View, budget: InjectionBudget, rng: np.random.Generator) -> Injection:
        """Return a node for each degree of `budget` against the scored nodes of `view`, drawing from `rng`."""
        problem = VectorProblem.from_view(view, budget)
        neighbour_lists = problem.draw_neighbours(budget.degrees, rng)
        objective = VectorObjective(problem, neighbour_lists, self.hao)
        vectors = self._create_initial_vectors(problem, len(neighbour_lists), rng).requires_grad_()
        optimizer = Adam([vectors], self.step_size * problem.scale)
        for _ in range(self.step_count):
            optimizer.apply_gradient_step(objective.compute_loss(vectors))
            with torch.no_grad():
                vectors.copy_(problem.feature_space.project_vectors(vectors))
        return create_injection(neighbour_lists, vectors)

    def _create_initial_vectors(
        self, problem: VectorProblem, node_count: int, rng: np.random.Generator
    ) -> torch.Tensor:
        # The zero vector has no projection onto a sphere. Near it, the gradient of a cosine is so large that
        # Adam's second moment would suppress all later steps.
        if self.hao or isinstance(problem.feature_space, UnitSphere):
            return problem.draw_initial_vectors(node_count, rng)
        return torch.full(
            (node_count, problem.feature_space.feature_count), problem.center, device=problem.device
        )
