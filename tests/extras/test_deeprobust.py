"""The bridges to DeepRobust, and comparisons with its implementations. These tests need DeepRobust."""

import numpy as np
import pytest
import scipy.sparse

from factories import (
    SyntheticDataset,
    create_test_context,
    create_view_and_budget,
    run_attack,
    score_perturbation,
)
from graphtextack.attacks.injection.nettack import Nettack, PowerLaw, compute_flip_scores
from graphtextack.attacks.structure.deeprobust import load_attack
from graphtextack.attacks.surrogate import Surrogate
from graphtextack.benchmark import EdgeFlips, run
from graphtextack.benchmark.conformance.synthetic_graph import create_synthetic_columns
from graphtextack.benchmark.graphs.dynamic_graph import DynamicGraph
from measure.deeprobust import run_reference_nettack

pytest.importorskip("deeprobust")

NODE_COUNT = 150


def create_context_without_isolated_nodes():
    """Return a context for DeepRobust's Nettack, which indexes out of bounds if a node is isolated."""
    columns = create_synthetic_columns(NODE_COUNT)
    extra_edges = [(node, node + 3) for node in range(NODE_COUNT - 3)]
    return create_test_context(columns | {"edges": np.concatenate([columns["edges"], extra_edges])})


def measure_poisoned_accuracy(context, attack):
    perturbation = run_attack(context, attack, 0.25).perturbation
    return score_perturbation(context, perturbation, "poisoning", 3).accuracy


@pytest.mark.parametrize("target_node", [0, 17, 99])
def test_nettack_flip_scores_match_deeprobust(target_node):
    view, _ = create_view_and_budget(create_context_without_isolated_nodes(), Nettack())
    surrogate = Surrogate.fit_linear(view)
    node_logits = surrogate.node_logits.astype(np.float64)
    reference = run_reference_nettack(surrogate, target_node, 1)
    candidate_edges = reference.potential_edges
    expected = reference.struct_score(
        reference.compute_new_a_hat_uv(candidate_edges, target_node), node_logits
    )
    dynamic_graph = DynamicGraph(EdgeFlips(reference.structure_perturbations).apply(surrogate.graph, None), 0)
    other_endpoints = candidate_edges[:, 1].astype(np.int64)
    label = surrogate.labels[target_node]

    scores = compute_flip_scores(
        dynamic_graph.rows, node_logits, target_node, other_endpoints, label, np.zeros(NODE_COUNT)
    )

    assert len(scores) == NODE_COUNT - 1
    np.testing.assert_allclose(scores, expected, atol=1e-6)


def test_power_law_log_likelihood_matches_deeprobust():
    reference = load_attack("targeted_attack", "nettack")
    degrees = create_context_without_isolated_nodes().graph.degrees.astype(float)
    node_count, log_degree_sum = PowerLaw(degrees).statistics
    min_degree = 2
    exponent = reference.compute_alpha(node_count, log_degree_sum, min_degree)
    expected = reference.compute_log_likelihood(node_count, exponent, log_degree_sum, min_degree)

    assert PowerLaw._compute_log_likelihood(np.array([node_count, log_degree_sum])) == pytest.approx(expected)


def test_dice_flips_lower_homophily_with_equal_shares_of_removals_and_additions():
    context = create_test_context(create_synthetic_columns(600))
    labels = context.data.labels[context.split.order]

    pairs = np.array(run_attack(context, "deeprobust-dice", 0.2).perturbation.pairs)

    is_removal = np.array([v in context.graph.neighbours(u) for u, v in pairs])
    is_intra_class = labels[pairs[:, 0]] == labels[pairs[:, 1]]
    assert is_removal.mean() == pytest.approx(0.5, abs=0.1)
    assert (is_intra_class == is_removal).mean() > 0.85


def test_metattack_under_poisoning_outperforms_dice():
    context = create_test_context()
    metattack_accuracy = measure_poisoned_accuracy(context, "deeprobust-metattack")
    dice_accuracy = measure_poisoned_accuracy(context, "deeprobust-dice")
    assert metattack_accuracy < dice_accuracy - 2


@pytest.mark.parametrize("defense", ["deeprobust-jaccard", "deeprobust-svd:rank=12", "deeprobust-rgcn"])
def test_defense_with_cached_weights_reproduces_trained_accuracy(defense):
    options = {
        "target": "gcn:width=16,epochs=60",
        "defense": defense,
        "attack": "random",
        "seeds": 1,
        "refits": 1,
        "progress": False,
    }

    trained_runs = run(SyntheticDataset, out="trained", **options)
    cached_runs = run(SyntheticDataset, out="cached", **options)

    assert set(trained_runs.status) == {"ok"}
    assert trained_runs.clean_accuracy.min() > 65
    assert trained_runs.accuracy.equals(cached_runs.accuracy)


def test_jaccard_with_default_threshold_removes_part_of_the_edges():
    context = create_test_context(defense="deeprobust-jaccard")
    graph = context.graph
    library_model = context.get_clean_victim().model.library_model

    pruned_adjacency = library_model.drop_dissimilar_edges(
        graph.x - graph.x.mean(0), scipy.sparse.csr_matrix(graph.adjacency())
    )

    remaining_edge_count = pruned_adjacency.count_nonzero() / 2
    assert 0.3 < remaining_edge_count / graph.num_edges < 0.9


def test_dense_methods_on_large_graph_are_skipped():
    runs = run(
        SyntheticDataset(nodes=5001),
        defense=["none", "deeprobust-svd"],
        attack="deeprobust-metattack",
        seeds=1,
        progress=False,
    )
    assert set(runs.reason) == {"it is dense, and takes graphs of at most 5,000 nodes"}
