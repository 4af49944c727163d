"""AGIA: edges from optimised continuous weights, in alternation with PGD on the feature vectors."""

from __future__ import annotations

import numpy as np
import torch
from pydantic import Field
from torch.nn.functional import cross_entropy

from graphtextack.attacks.common.relaxed_edges import RelaxedEdges
from graphtextack.attacks.common.vector_attack import VectorAttack
from graphtextack.attacks.common.vector_problem import VectorProblem, create_injection
from graphtextack.benchmark import Injection, InjectionBudget, View
from graphtextack.benchmark.nn.optimizer import Adam
from graphtextack.benchmark.nn.sparse import to_tensor

_EDGE_LEARNING_RATE = 0.01


class AGIA(VectorAttack):
    """Alternates between optimising the new nodes' vectors and their edges against a GCN surrogate.

    Chen et al. 2022, "Understanding and Improving Graph Injection Attack by Promoting Unnoticeability". The first
    round is `pgd`. Each further round gives every pair of a new and a scored node a weight, minimises the negated
    cross-entropy plus the weights' L1 norm with Adam, keeps each new node's largest weights as its edges, and
    optimises the vectors again from noise. As in the authors' code, the surrogate sees only the round's initial
    weights, so the cross-entropy is linearised there.

    Adaptations:
    - Those of `pgd`.
    - With more than 4,096 scored nodes, each block of 256 new nodes chooses among its current neighbours and a
      sample of 4,096.

    Attributes:
        round_count: The number of times that the vectors are optimised.
        edge_step_count: The number of Adam steps on the edge weights in a round.
        sparsity_weight: The coefficient of the L1 norm. The authors use 0.01 for degrees of 100 or more.
    """

    name = "agia"

    round_count: int = Field(2, ge=2)
    edge_step_count: int = Field(300, ge=1)
    sparsity_weight: float = Field(1, ge=0)

    def run(self, view: View, budget: InjectionBudget, rng: np.random.Generator) -> Injection:
        """Return a node for each degree of `budget` against the scored nodes of `view`, drawing from `rng`."""
        problem = VectorProblem.from_view(view, budget)
        neighbour_lists = problem.draw_neighbours(budget.degrees, rng)
        vectors = self.optimize_by_sign_steps(problem, neighbour_lists, rng)
        for _ in range(self.round_count - 1):
            edges = RelaxedEdges(problem, neighbour_lists, vectors, rng)
            self._optimize_edge_weights(problem, edges)
            neighbour_lists = edges.select_neighbours()
            vectors = self.optimize_by_sign_steps(problem, neighbour_lists, rng)
        return create_injection(neighbour_lists, vectors)

    def _optimize_edge_weights(self, problem: VectorProblem, edges: RelaxedEdges) -> None:
        labels = to_tensor(problem.surrogate.labels[problem.scored_nodes], problem.device)
        logits = edges.compute_logits()[to_tensor(problem.scored_nodes, problem.device)]
        weight_matrices = [block.weights for block in edges.blocks]
        gradients = torch.autograd.grad(cross_entropy(logits, labels), weight_matrices)
        # The linearised loss is a sum over the weights, so the blocks are independent.
        for weights, gradient in zip(weight_matrices, gradients, strict=True):
            optimizer = Adam([weights], _EDGE_LEARNING_RATE)
            for _ in range(self.edge_step_count):
                loss = self.sparsity_weight * weights.abs().sum() - (gradient * weights).sum()
                optimizer.apply_gradient_step(loss)
