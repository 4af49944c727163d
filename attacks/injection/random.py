"""Random injection: the baseline for all injection attacks."""

import numpy as np

from graphtextack.benchmark import Injection, InjectionAttack, InjectionBudget, NewNode, View


class RandomInjection(InjectionAttack):
    """Each new node copies a random node and links to uniformly random nodes."""

    name = "random"

    def run(self, view: View, budget: InjectionBudget, rng: np.random.Generator) -> Injection:
        """Return a node for each degree of `budget`, drawn with `rng` from the graph of `view`."""
        node_count = view.graph.num_nodes
        new_nodes = []
        for degree in budget.degrees:
            neighbours = rng.choice(node_count, degree, replace=False)
            new_nodes.append(NewNode(neighbours, copy_of=int(rng.integers(node_count))))
        return Injection(new_nodes)
