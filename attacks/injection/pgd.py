"""PGD: random edges, and feature vectors by projected signed gradient steps."""

from __future__ import annotations

import numpy as np

from graphtextack.attacks.common.vector_attack import VectorAttack
from graphtextack.attacks.common.vector_problem import VectorProblem, create_injection
from graphtextack.benchmark import Injection, InjectionBudget, View


class PGD(VectorAttack):
    """Links new nodes to random scored nodes, and raises a GCN surrogate's loss by signed gradient steps.

    Madry et al. 2018, as the injection attack of Zheng et al. 2021, "Graph Robustness Benchmark". With `hao=1`
    it is PGD+HAO of Chen et al. 2022.

    Adaptations:
    - The step size and the initial noise are relative to the range of the features, and centred on it.
    - On the unit sphere, the projection is a normalization, and the gradient passes through it.
    - There is no early stopping.
    """

    name = "pgd"

    def run(self, view: View, budget: InjectionBudget, rng: np.random.Generator) -> Injection:
        """Return a node for each degree of `budget` against the scored nodes of `view`, drawing from `rng`."""
        problem = VectorProblem.from_view(view, budget)
        neighbour_lists = problem.draw_neighbours(budget.degrees, rng)
        return create_injection(neighbour_lists, self.optimize_by_sign_steps(problem, neighbour_lists, rng))
