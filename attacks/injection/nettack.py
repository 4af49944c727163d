"""Nettack, restricted to the edges between new nodes and their targets."""

from __future__ import annotations

import numpy as np
from pydantic import Field

from graphtextack.attacks.injection.preferential import sample_preferential_nodes
from graphtextack.attacks.surrogate import Surrogate
from graphtextack.benchmark import Injection, InjectionAttack, InjectionBudget, NewNode, View
from graphtextack.benchmark.graphs.arrays import Floats, Ints
from graphtextack.benchmark.graphs.dynamic_graph import AdjacencyArrays, DynamicGraph
from graphtextack.benchmark.runtime.jit import compile_kernel

# The maximum number of flips for a target is its degree plus this.
_EXTRA_FLIP_COUNT = 2
# The power law is fitted to the degrees from this value upward.
_MIN_DEGREE = 2


class Nettack(InjectionAttack):
    """Greedily links random scored nodes to the new node that lowers their surrogate margin most.

    Zügner, Akbarnejad and Günnemann 2018, "Adversarial Attacks on Neural Networks for Graph Data". Each flip
    is scored exactly, renormalisation included, on a linear surrogate, and must pass the power-law test.

    Adaptations, the first two from appendix C.2 of the GraphTextack paper:
    - New nodes copy random nodes and start with preferential edges.
    - Only edges between a target and a new node are flipped, and no features.
    - A new edge replaces one of its node's preferential edges, so that the degree stays within the budget.
    - A target gets up to its degree + 2 flips, as in the original, but no more once it is misclassified.
    - A target's label is the surrogate's clean prediction.

    Attributes:
        cutoff: A flip is allowed if the likelihood-ratio statistic of the power-law test is below this.
    """

    name = "nettack"
    access = ("embeddings",)

    cutoff: float = Field(0.004, gt=0)

    def run(self, view: View, budget: InjectionBudget, rng: np.random.Generator) -> Injection:
        """Return a node for each degree of `budget` against the scored nodes of `view`, drawing from `rng`."""
        surrogate = Surrogate.fit_linear(view)
        initial_nodes = sample_preferential_nodes(view.graph, budget.degrees, rng)
        state = _RewiringState(view, surrogate, initial_nodes, rng)
        for target_node in rng.permutation(view.scored_nodes).tolist():
            if not state.has_replaceable_edges():
                break
            max_flip_count = view.graph.degrees[target_node] + _EXTRA_FLIP_COUNT
            self._attack_target_node(state, target_node, max_flip_count)
        return state.to_injection()

    def _attack_target_node(self, state: _RewiringState, target_node: int, max_flip_count: int) -> None:
        """Link new nodes to `target_node` until it is misclassified or no allowed edge lowers its margin."""
        initial_statistics = state.power_law.statistics.copy()
        margin = state.compute_margins(target_node, np.array([target_node]))[0]
        for _ in range(max_flip_count):
            if margin < 0:
                return
            candidate_nodes = state.find_allowed_nodes(target_node, initial_statistics, self.cutoff)
            if not len(candidate_nodes):
                return
            margins = state.compute_margins(target_node, candidate_nodes)
            best_index = margins.argmin()
            if margins[best_index] >= margin:
                return
            margin = margins[best_index]
            state.replace_edge(int(candidate_nodes[best_index]), target_node)


class _RewiringState:
    """The graph with all new nodes, whose preferential edges are replaced one at a time by edges to targets."""

    def __init__(
        self, view: View, surrogate: Surrogate, initial_nodes: list[NewNode], rng: np.random.Generator
    ) -> None:
        self._initial_nodes = initial_nodes
        self._first_new_node = view.graph.num_nodes
        self._graph = DynamicGraph(Injection(initial_nodes).apply(surrogate.graph, view.embed), 0)
        self._labels = surrogate.labels
        content_nodes = [*range(self._first_new_node), *(node.copy_of or 0 for node in initial_nodes)]
        self._node_logits = surrogate.node_logits[content_nodes].astype(np.float64)
        self._replaceable_neighbours = [rng.permutation(node.neighbours).tolist() for node in initial_nodes]
        self._replaceable_counts = np.array([len(node.neighbours) for node in initial_nodes])
        self._scratch = np.zeros(self._graph.capacity)
        self.power_law = PowerLaw(self._graph.weighted_degrees)

    def has_replaceable_edges(self) -> bool:
        return bool(self._replaceable_counts.any())

    def find_allowed_nodes(self, target_node: int, initial_statistics: Floats, cutoff: float) -> Ints:
        """Return the new nodes that can gain an edge to `target_node`.

        The power-law statistic of that edge, relative to `initial_statistics`, must be below `cutoff`.
        """
        available_nodes = self._first_new_node + np.flatnonzero(self._replaceable_counts)
        unlinked_nodes = np.setdiff1d(
            available_nodes, self._graph.get_neighbours(target_node), assume_unique=True
        )
        degrees = self._graph.weighted_degrees
        likelihood_ratios = self.power_law.compute_likelihood_ratios(
            initial_statistics, degrees[target_node], degrees[unlinked_nodes]
        )
        return unlinked_nodes[likelihood_ratios < cutoff]

    def compute_margins(self, target_node: int, other_nodes: Ints) -> Floats:
        """Return the margin of `target_node` after flipping its edge to each of `other_nodes`."""
        label = self._labels[target_node]
        return compute_flip_scores(
            self._graph.rows, self._node_logits, target_node, other_nodes, label, self._scratch
        )

    def replace_edge(self, new_node: int, target_node: int) -> None:
        """Link `new_node` to `target_node`, and remove one of its preferential edges."""
        index = new_node - self._first_new_node
        old_neighbour = self._replaceable_neighbours[index].pop()
        self._replaceable_counts[index] -= 1

        self.power_law.update_degree(self._graph.weighted_degrees[target_node], 1)
        self._graph.set_edge_weight(new_node, target_node)
        self.power_law.update_degree(self._graph.weighted_degrees[old_neighbour], -1)
        self._graph.set_edge_weight(new_node, old_neighbour, 0)

    def to_injection(self) -> Injection:
        """Return the new nodes with their current edges."""
        return Injection(
            NewNode(self._graph.get_neighbours(self._first_new_node + index), copy_of=node.copy_of)
            for index, node in enumerate(self._initial_nodes)
        )


class PowerLaw:
    """The likelihood-ratio test of whether two degree distributions follow the same power law.

    Attributes:
        statistics: The number of `degrees` that are at least 2, and the sum of their logarithms.
    """

    def __init__(self, degrees: Floats) -> None:
        self.statistics = _compute_power_law_terms(degrees).sum(1)

    def update_degree(self, degree: float, change: int) -> None:
        """Update the statistics for one node whose degree changes from `degree` to `degree + change`."""
        new_terms, old_terms = _compute_power_law_terms(np.array([degree + change, degree])).T
        self.statistics += new_terms - old_terms

    def compute_likelihood_ratios(
        self, initial_statistics: Floats, target_degree: float, other_degrees: Floats
    ) -> Floats:
        """Return the test statistic for each edge that could be added to a target node.

        Args:
            initial_statistics: The `statistics` of the distribution to compare with.
            target_degree: The target node's current degree.
            other_degrees: The current degree of each edge's other endpoint.
        """
        degrees = np.append(other_degrees, target_degree)
        term_changes = _compute_power_law_terms(degrees + 1) - _compute_power_law_terms(degrees)
        new_statistics = self.statistics[:, None] + term_changes[:, :-1] + term_changes[:, -1:]
        separate_fit = self._compute_log_likelihood(new_statistics) + self._compute_log_likelihood(
            initial_statistics
        )
        combined_fit = self._compute_log_likelihood(new_statistics + initial_statistics[:, None])
        return 2 * (separate_fit - combined_fit)

    @staticmethod
    def _compute_log_likelihood(statistics: Floats) -> Floats:
        """Return the log-likelihood of the fitted power law, for `statistics` of shape (2,) or (2, n)."""
        log_min_degree = np.log(_MIN_DEGREE)
        node_count = np.maximum(statistics[0], 1)
        log_degree_sum = np.maximum(statistics[1], log_min_degree)
        alpha = 1 + node_count / (log_degree_sum - node_count * np.log(_MIN_DEGREE - 0.5))
        return node_count * np.log(alpha) + node_count * alpha * log_min_degree - (alpha + 1) * log_degree_sum


def _compute_power_law_terms(degrees: Floats) -> Floats:
    """Return the contribution of each of `degrees` to `PowerLaw.statistics`, of shape (2, len(degrees))."""
    terms = np.stack([np.ones(len(degrees)), np.log(np.maximum(degrees, 1))])
    return np.where(degrees >= _MIN_DEGREE, terms, 0.0)


@compile_kernel
def _sum_neighbourhood_logits(adjacency: AdjacencyArrays, node_logits: Floats, node: int) -> Floats:
    """Return the sum of `node_logits` / sqrt(degree + 1) over `node` and its neighbours."""
    row_starts, degrees, indices, _ = adjacency
    total = node_logits[node] / np.sqrt(degrees[node] + 1)
    for edge_offset in range(row_starts[node], row_starts[node] + degrees[node]):
        neighbour = indices[edge_offset]
        scale = 1 / np.sqrt(degrees[neighbour] + 1)
        for class_index in range(len(total)):
            total[class_index] += scale * node_logits[neighbour, class_index]
    return total


@compile_kernel
def compute_flip_scores(
    adjacency: AdjacencyArrays,
    node_logits: Floats,
    target_node: int,
    other_nodes: Ints,
    label: int,
    scratch: Floats,
) -> Floats:
    """Return the margin of `target_node` in Â²XW after flipping its edge to each of `other_nodes`.

    Let d be the degree with the self-loop, and S be `_sum_neighbourhood_logits`. The target's logits are the sum
    of S[u] / d[u] over the target and its neighbours, divided by sqrt(d[target]). A flip changes two degrees, so
    the sum is corrected instead of recomputed.

    Args:
        adjacency: The graph before the flip.
        node_logits: XW, of shape (nodes, classes).
        target_node: The node to attack.
        other_nodes: The other endpoint of each flip. `target_node` itself gives the margin without a flip.
        label: The class of `target_node`.
        scratch: A zero for each node. The entries are zero again on return.
    """
    row_starts, degrees, indices, _ = adjacency
    class_count = node_logits.shape[1]
    target_degree = degrees[target_node] + 1.0
    target_sum = _sum_neighbourhood_logits(adjacency, node_logits, target_node)
    target_neighbours = indices[row_starts[target_node] : row_starts[target_node] + degrees[target_node]]

    # 1 / d for the target's neighbours, and zero for all other nodes.
    neighbour_weights = scratch
    total_weight = 0.0
    weighted_sum = np.zeros(class_count)
    for node in target_neighbours:
        neighbour_weights[node] = 1 / (degrees[node] + 1)
        weighted_sum += _sum_neighbourhood_logits(adjacency, node_logits, node) * neighbour_weights[node]
        total_weight += neighbour_weights[node]

    margins = np.empty(len(other_nodes))
    for index, other_node in enumerate(other_nodes):
        if other_node == target_node:
            degree_change = 0
        elif neighbour_weights[other_node]:
            degree_change = -1
        else:
            degree_change = 1
        other_degree = degrees[other_node] + 1.0
        other_sum = _sum_neighbourhood_logits(adjacency, node_logits, other_node)
        common_neighbour_weight = 0.0
        for node in indices[row_starts[other_node] : row_starts[other_node] + degrees[other_node]]:
            common_neighbour_weight += neighbour_weights[node]

        # A node's scale is 1 / sqrt(d).
        new_target_scale = 1 / np.sqrt(target_degree + degree_change)
        target_scale_change = new_target_scale - 1 / np.sqrt(target_degree)
        old_other_scale = 1 / np.sqrt(other_degree)
        new_other_scale = 1 / np.sqrt(other_degree + degree_change)
        other_scale_change = new_other_scale - old_other_scale

        label_logit = 0.0
        best_other_logit = -np.inf
        for class_index in range(class_count):
            target_value = node_logits[target_node, class_index]
            other_value = node_logits[other_node, class_index]
            new_target_sum = target_sum[class_index] + target_scale_change * target_value
            new_weighted_sum = (
                weighted_sum[class_index]
                + total_weight * target_scale_change * target_value
                + common_neighbour_weight * other_scale_change * other_value
            )
            if degree_change > 0:
                new_target_sum += new_other_scale * other_value
                new_other_sum = (
                    other_sum[class_index]
                    + other_scale_change * other_value
                    + new_target_scale * target_value
                )
                new_weighted_sum += new_other_sum / (other_degree + 1)
            elif degree_change < 0:
                new_target_sum -= old_other_scale * other_value
                new_weighted_sum -= (
                    other_sum[class_index] + target_scale_change * target_value
                ) / other_degree
            logit = new_target_scale * (new_weighted_sum + new_target_sum / (target_degree + degree_change))
            if class_index == label:
                label_logit = logit
            else:
                best_other_logit = max(best_other_logit, logit)
        margins[index] = label_logit - best_other_logit

    for node in target_neighbours:
        neighbour_weights[node] = 0.0
    return margins
