import numpy as np
import pytest
from hypothesis import given

from factories import generate_graphs
from graphtextack.attacks.injection.nettack import Nettack, PowerLaw, compute_flip_scores
from graphtextack.benchmark import EdgeFlips, InjectionBudget
from graphtextack.benchmark.graphs.dynamic_graph import DynamicGraph
from graphtextack.benchmark.nn.sparse import normalize_adjacency


def compute_dense_margin(graph, target_node, other_node, label):
    """Return the margin of `target_node` in Â²X after flipping its edge to `other_node`."""
    flips = [] if other_node == target_node else [(target_node, other_node)]
    adjacency = normalize_adjacency(EdgeFlips(flips).apply(graph, None)).toarray()
    logits = (adjacency @ adjacency @ graph.x.astype(np.float64))[target_node]
    return logits[label] - np.delete(logits, label).max()


@given(generate_graphs())
def test_flip_scores_equal_dense_computation(graph):
    label = 2
    node_logits = graph.x.astype(np.float64)
    all_nodes = np.arange(graph.num_nodes)
    adjacency = DynamicGraph(graph, 0).rows
    for target_node in (0, 1, graph.num_nodes - 1):
        expected = [compute_dense_margin(graph, target_node, node, label) for node in all_nodes]
        scratch = np.zeros(graph.num_nodes)
        actual = compute_flip_scores(adjacency, node_logits, target_node, all_nodes, label, scratch)
        np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize(("changed_node_count", "is_allowed"), [(0, True), (100, False)])
def test_power_law_allows_flip_only_after_small_change(rng, changed_node_count, is_allowed):
    power_law = PowerLaw(np.floor(1 + rng.pareto(1.5, 2000) * 2))
    initial_statistics = power_law.statistics.copy()
    for _ in range(changed_node_count):
        power_law.update_degree(1, 1)
    (likelihood_ratio,) = power_law.compute_likelihood_ratios(initial_statistics, 3, np.array([4.0]))
    assert np.isfinite(likelihood_ratio)
    assert (likelihood_ratio < 0.004) == is_allowed


def test_nettack_replaces_preferential_edges_with_edges_to_scored_nodes(view, rng):
    injection = Nettack().run(view, InjectionBudget((3,) * 20, 300, None), rng)
    assert {neighbour for node in injection.nodes for neighbour in node.neighbours} <= set(view.scored_nodes)
