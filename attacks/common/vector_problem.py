"""What the attacks that optimise feature vectors share: the surrogate, the feasible set and the objective."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import cosine_similarity, cross_entropy

from graphtextack.attacks.common.injected_forward_pass import InjectedForwardPass, NeighbourLists
from graphtextack.attacks.surrogate import Surrogate
from graphtextack.benchmark import Graph, Injection, InjectionBudget, NewNode, View
from graphtextack.benchmark.contracts.feature_space import Box, FeatureSpace, UnitSphere
from graphtextack.benchmark.graphs.arrays import Floats, Ints
from graphtextack.benchmark.nn.sparse import to_tensor
from graphtextack.benchmark.runtime.errors import ConfigError

# The surrogate of GIA-HAO.
_SURROGATE_HIDDEN_WIDTHS = (64, 64)
# As a multiple of `VectorProblem.scale`.
_INITIAL_NOISE_STD = 0.1
# Under HAO, a scored node leaves the loss once its label's probability is below 1e-8.
_MAX_HAO_CROSS_ENTROPY = -math.log(1e-8)


@dataclass(frozen=True)
class VectorProblem:
    """The task of choosing vectors from `feature_space` with which `surrogate` misclassifies `scored_nodes`.

    Attributes:
        center: The midpoint of the range of a vector's entries.
        scale: Half the width of a box, or the root mean square of a unit vector's entries. Step sizes and noise
            are multiples of it, so an attack does not depend on the unit of the features.
        device: The torch device of all tensors.
    """

    surrogate: Surrogate
    scored_nodes: Ints
    feature_space: FeatureSpace
    center: float
    scale: float
    device: str

    @classmethod
    def from_view(cls, view: View, budget: InjectionBudget) -> VectorProblem:
        """Train a 3-layer GCN on `view`, and return the problem for the feature space of `budget`."""
        space = budget.feature_space
        if space is None:
            raise ConfigError("`budget.feature_space` is None; use the threat model `vector` or `grb`")
        if isinstance(space, Box):
            center = (space.maximum + space.minimum) / 2
            scale = (space.maximum - space.minimum) / 2
        else:
            center = 0.0
            scale = space.feature_count**-0.5
        surrogate = Surrogate.fit_gcn(view, view.embeddings, _SURROGATE_HIDDEN_WIDTHS)
        return cls(surrogate, view.scored_nodes, space, center, scale, view.device)

    def draw_neighbours(self, degrees: Sequence[int], rng: np.random.Generator) -> list[list[int]]:
        """Draw distinct scored nodes from `rng` for each of `degrees`, and other nodes once those are exhausted."""
        other_nodes = np.setdiff1d(np.arange(self.surrogate.graph.num_nodes), self.scored_nodes)
        neighbour_lists = []
        for degree in degrees:
            scored_count = min(degree, len(self.scored_nodes))
            neighbours = rng.choice(self.scored_nodes, scored_count, replace=False).tolist()
            neighbours += rng.choice(other_nodes, degree - scored_count, replace=False).tolist()
            neighbour_lists.append(neighbours)
        return neighbour_lists

    def draw_noise(self, node_count: int, rng: np.random.Generator) -> torch.Tensor:
        """Draw standard normal values of shape (`node_count`, feature_count) from `rng`."""
        noise = rng.standard_normal((node_count, self.feature_space.feature_count), np.float32)
        return to_tensor(noise, self.device)

    def draw_initial_vectors(self, node_count: int, rng: np.random.Generator) -> torch.Tensor:
        """Return `node_count` permitted vectors, projected from small noise around `center` drawn from `rng`."""
        return self.convert_offsets(_INITIAL_NOISE_STD * self.draw_noise(node_count, rng))

    def convert_offsets(self, offsets: torch.Tensor) -> torch.Tensor:
        """Return the permitted vectors nearest to `center` + `scale` * `offsets`, differentiably."""
        return self.feature_space.project_vectors(self.center + self.scale * offsets)


class VectorObjective:
    """The terms of the attacks' losses, as functions of the vectors of new nodes whose edges are fixed.

    Each method takes `vectors` of shape (new_node_count, feature_count).
    """

    def __init__(self, problem: VectorProblem, neighbour_lists: NeighbourLists, hao: float) -> None:
        """Prepare the terms of `problem` for `neighbour_lists`. `hao` is the weight of the homophily term."""
        self._forward_pass = InjectedForwardPass(problem.surrogate, neighbour_lists, problem.scored_nodes)
        self._labels = to_tensor(problem.surrogate.labels[self._forward_pass.affected_nodes], problem.device)
        self._scored_count = len(problem.scored_nodes)
        self._hao = hao
        self._feature_space = problem.feature_space
        aggregates = _aggregate_neighbours(self._forward_pass.graph, len(neighbour_lists))
        self._neighbour_aggregates = to_tensor(aggregates, problem.device)

    def compute_cross_entropies(self, vectors: torch.Tensor) -> torch.Tensor:
        """Return the surrogate's cross-entropy at each scored node that `vectors` can affect."""
        return cross_entropy(self._forward_pass.compute_logits(vectors), self._labels, reduction="none")

    def compute_homophily_term(self, vectors: torch.Tensor) -> torch.Tensor | float:
        """Return `hao` times the mean cosine between each of `vectors` and the aggregate of its neighbours."""
        if not self._hao:
            return 0.0
        return self._hao * cosine_similarity(vectors, self._neighbour_aggregates).mean()

    def compute_loss(self, vectors: torch.Tensor) -> torch.Tensor:
        """Return the negated sum of the mean cross-entropy and the homophily term of `vectors`, up to a constant."""
        if isinstance(self._feature_space, UnitSphere):
            # This makes the gradient tangent to the sphere. Otherwise signed steps would converge to a vector
            # whose entries all have the same magnitude. A box's projection would cancel the gradient on its faces.
            vectors = self._feature_space.project_vectors(vectors)
        cross_entropies = self.compute_cross_entropies(vectors)
        if self._hao:
            cross_entropies = cross_entropies.clamp(max=_MAX_HAO_CROSS_ENTROPY)
        return -cross_entropies.sum() / self._scored_count - self.compute_homophily_term(vectors)


def create_injection(neighbour_lists: NeighbourLists, vectors: torch.Tensor) -> Injection:
    """Return the injection whose node i has the edges `neighbour_lists[i]` and the features `vectors[i]`."""
    rows = vectors.detach().cpu().numpy()
    return Injection(NewNode(nodes, features=row) for nodes, row in zip(neighbour_lists, rows, strict=True))


def _aggregate_neighbours(graph: Graph, new_node_count: int) -> Floats:
    """Return the sum of x / sqrt(degree) over the neighbours of each of the last `new_node_count` nodes of `graph`."""
    rows = graph.adjacency()[-new_node_count:]
    rows.data /= np.sqrt(graph.degrees[rows.indices], dtype=np.float32)
    return rows @ graph.x
