"""AFGSM: the approximate fast gradient sign method."""

from __future__ import annotations

import numpy as np

from graphtextack.attacks.surrogate import Surrogate
from graphtextack.benchmark import Graph, Injection, InjectionAttack, InjectionBudget, NewNode, View
from graphtextack.benchmark.graphs.arrays import Floats, Ints
from graphtextack.benchmark.nn.inference import predict_probabilities


class AFGSM(InjectionAttack):
    """Attacks a random scored node with each new node, by the closed-form gradient of a linear surrogate.

    Wang et al. 2020, "Scalable Attack on Graph Data by Injecting Vicious Nodes".

    Adaptations:
    - Each new node has a random scored node as its target, as in appendix C.2 of the GraphTextack paper.
    - The content is a copy of the existing node with the largest projection on the gradient, not a bag of words.
    - A new node uses its full degree, also where an edge's score is not positive. An indirect attack
      prefers targets with enough neighbours for that.
    - A target's label is the surrogate's clean prediction.

    Attributes:
        direct: If false, a new node links to its target's neighbours and not to the target.
    """

    name = "afgsm"
    access = ("embeddings",)

    direct: bool = True

    def run(self, view: View, budget: InjectionBudget, rng: np.random.Generator) -> Injection:
        """Return a node for each degree of `budget` against the scored nodes of `view`, ordered by `rng`."""
        graph = view.graph
        surrogate = Surrogate.fit_linear(view)
        probabilities = predict_probabilities(surrogate.model, surrogate.graph)
        logits_by_class = np.ascontiguousarray(surrogate.node_logits.T)
        degrees_with_self_loop = graph.degrees + 1.0
        pending_targets: list[int] = []
        new_nodes = []
        for degree in budget.degrees:
            if not pending_targets:
                pending_targets = rng.permutation(view.scored_nodes).tolist()
            target_node = self._pop_target_node(pending_targets, graph, degree)
            label = surrogate.labels[target_node]
            target_class = _find_best_other_class(probabilities[target_node], label)
            logit_gains = logits_by_class[target_class] - logits_by_class[label]
            neighbours = self.select_neighbours(
                graph, degrees_with_self_loop, logit_gains, target_node, degree
            )
            degrees_with_self_loop[neighbours] += 1
            new_nodes.append(NewNode(neighbours, copy_of=int(logit_gains.argmax())))
        return Injection(new_nodes)

    def select_neighbours(
        self, graph: Graph, degrees: Floats, logit_gains: Floats, target_node: int, neighbour_count: int
    ) -> Ints:
        """Return the nodes with the highest edge scores, in no particular order.

        Args:
            graph: The clean graph.
            degrees: Each node's degree, including the self-loop and the injected edges.
            logit_gains: x·w for each node, where w is the target class's weights minus the label's.
            target_node: The node to attack.
            neighbour_count: The degree of the new node.
        """
        target_neighbours = graph.neighbours(target_node)
        # The new node's content reaches the target through each of the target's neighbours.
        two_hop_scores = max(logit_gains.max(), 0) / np.sqrt(degrees[target_neighbours])
        if self.direct:
            scores = logit_gains / np.sqrt(neighbour_count * degrees)
            scores[target_neighbours] += two_hop_scores
            scores[target_node] = np.inf
        else:
            # Negative scores rank all other nodes after the target's neighbours.
            scores = logit_gains - logit_gains.max() - 1
            scores[target_neighbours] = two_hop_scores
            scores[target_node] = -np.inf
        return np.argpartition(-scores, neighbour_count - 1)[:neighbour_count]

    def _pop_target_node(self, pending_targets: list[int], graph: Graph, degree: int) -> int:
        """Remove and return the last target or, in an indirect attack, the last with `degree` or more edges."""
        if not self.direct:
            for index in reversed(range(len(pending_targets))):
                if graph.degrees[pending_targets[index]] >= degree:
                    return pending_targets.pop(index)
        return pending_targets.pop()


def _find_best_other_class(probabilities: Floats, label: int) -> int:
    """Return the most probable class other than `label`."""
    other_probabilities = probabilities.copy()
    other_probabilities[label] = -np.inf
    return int(other_probabilities.argmax())
