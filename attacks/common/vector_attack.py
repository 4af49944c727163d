"""The base class of the attacks that optimise feature vectors by projected gradient steps."""

from __future__ import annotations

import numpy as np
import torch
from pydantic import Field

from graphtextack.attacks.common.injected_forward_pass import NeighbourLists
from graphtextack.attacks.common.vector_problem import VectorObjective, VectorProblem
from graphtextack.benchmark import InjectionAttack


class VectorAttack(InjectionAttack):
    """An attack that optimises the new nodes' vectors against its own 3-layer GCN of width 64.

    Attributes:
        step_count: The number of gradient steps on the vectors.
        step_size: The size of a step, as a multiple of `VectorProblem.scale`.
        hao: The weight of the harmonious adversarial objective (Chen et al. 2022, "Understanding and Improving
            Graph Injection Attack by Promoting Unnoticeability"), which rewards a new node for resembling
            its neighbours. 0 is the plain attack, and the authors use 1.
    """

    access = ("embeddings",)
    needs_vectors = True

    step_count: int = Field(500, ge=1)
    step_size: float = Field(0.01, gt=0)
    hao: float = Field(0, ge=0)

    def optimize_by_sign_steps(
        self, problem: VectorProblem, neighbour_lists: NeighbourLists, rng: np.random.Generator
    ) -> torch.Tensor:
        """Return vectors for `neighbour_lists` in `problem` by signed gradient steps from noise drawn from `rng`."""
        objective = VectorObjective(problem, neighbour_lists, self.hao)
        project_vectors = problem.feature_space.project_vectors
        vectors = problem.draw_initial_vectors(len(neighbour_lists), rng)
        for _ in range(self.step_count):
            loss = objective.compute_loss(vectors.requires_grad_())
            (gradient,) = torch.autograd.grad(loss, vectors)
            vectors = project_vectors(vectors.detach() - self.step_size * problem.scale * gradient.sign())
        return vectors
