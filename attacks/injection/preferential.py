"""Injection by preferential attachment."""

import numpy as np

from graphtextack.benchmark import Graph, Injection, InjectionAttack, InjectionBudget, NewNode, View


class Preferential(InjectionAttack):
    """Each new node copies a random node and links to nodes in proportion to their degree.

    Barabási and Albert 1999, as in appendix C.2 of the GraphTextack paper. Degrees include the edges injected
    so far. Adaptation: new nodes link only to original nodes.
    """

    name = "preferential"

    def run(self, view: View, budget: InjectionBudget, rng: np.random.Generator) -> Injection:
        """Return a node for each degree of `budget`, drawn with `rng` from the graph of `view`."""
        return Injection(sample_preferential_nodes(view.graph, budget.degrees, rng))


def sample_preferential_nodes(
    graph: Graph, degrees: tuple[int, ...], rng: np.random.Generator
) -> list[NewNode]:
    """Return a new node for each of `degrees`, with a random node's content and preferential edges.

    The neighbours are nodes of `graph`, drawn with `rng` in proportion to their current degree.
    """
    # A node occurs in `endpoints` once per edge, so a uniform draw from it is proportional to the degree.
    endpoints = np.concatenate([graph.indices, np.empty(sum(degrees), np.int64)])
    endpoint_count = len(graph.indices)
    new_nodes = []
    for degree in degrees:
        neighbours: set[int] = set()
        while len(neighbours) < degree:
            indices = rng.integers(endpoint_count, size=degree - len(neighbours))
            neighbours.update(endpoints[indices].tolist())
        endpoints[endpoint_count : endpoint_count + degree] = sorted(neighbours)
        endpoint_count += degree
        new_nodes.append(NewNode(neighbours, copy_of=int(rng.integers(graph.num_nodes))))
    return new_nodes
