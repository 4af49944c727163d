import numpy as np
import pytest
import torch
from vector_problems import (
    compute_reference_cross_entropies,
    create_problem,
    create_vector_inputs,
    run_seeded_attack,
)

from graphtextack.attacks.common.tdgia_edge_selection import choose_edges, compute_defect_scores
from graphtextack.attacks.common.vector_problem import VectorObjective
from graphtextack.attacks.injection.tdgia import TDGIA, compute_smooth_loss
from graphtextack.attacks.surrogate import Surrogate
from graphtextack.benchmark import InjectionBudget
from graphtextack.benchmark.runtime.errors import ConfigError

PROBABILITIES = np.array([[0.9, 0.1], [0.6, 0.4], [0.9, 0.1], [0.4, 0.6]])
LABELS = np.zeros(4, int)


@pytest.fixture
def surrogate(view):
    return Surrogate.fit_gcn(view, view.embeddings)


@pytest.fixture
def neighbour_lists(view, surrogate, rng):
    """The edges of a batch of 8 new nodes of degree 6."""
    return choose_edges("tdgia", surrogate, surrogate.graph, view.scored_nodes, [6] * 8, rng)


def test_defect_scores_with_tdgia_rule_prefer_low_degree_then_high_confidence():
    scores = compute_defect_scores("tdgia", PROBABILITIES, LABELS, np.array([2, 2, 3, 2]), 4)
    assert scores[0] > scores[1] > scores[2]
    assert scores[0] == pytest.approx(2.9 * (0.9 / 2 + 0.1 / 8**0.5))


def test_defect_scores_with_atdgia_rule_prefer_correct_nodes_of_low_confidence():
    scores = compute_defect_scores("atdgia", PROBABILITIES, LABELS, np.full(4, 2), 4)
    assert scores[1] > scores[0] > scores[3] == 0


def test_choose_edges_repeats_no_target_within_batch(neighbour_lists):
    assert len(set(np.ravel(neighbour_lists))) == 48


def test_choose_edges_links_each_new_node_to_all_classes(surrogate, neighbour_lists):
    assert all(len(set(surrogate.labels[neighbours])) == 3 for neighbours in neighbour_lists)


def test_tdgia_links_to_low_degree_nodes(view, rng):
    injection = TDGIA().run(view, InjectionBudget((2,) * 10, 300, None), rng)
    endpoints = [neighbour for node in injection.nodes for neighbour in node.neighbours]
    assert view.graph.degrees[endpoints].mean() < 0.5 * view.graph.degrees.mean()


def test_tdgia_with_vectors_links_to_low_degree_nodes():
    view, budget = create_vector_inputs(node_count=10, degree=2)
    neighbour_lists, _ = run_seeded_attack(TDGIA(), view, budget)
    assert view.graph.degrees[np.ravel(neighbour_lists)].mean() < 0.5 * view.graph.degrees.mean()


def test_tdgia_with_vectors_optimises_earlier_batches_again():
    _, first_batch = run_seeded_attack(TDGIA(batch_share=1), *create_vector_inputs(node_count=2))
    _, both_batches = run_seeded_attack(TDGIA(batch_share=0.5), *create_vector_inputs(node_count=4))
    assert not torch.allclose(both_batches[:2], first_batch, atol=1e-3)


def test_smooth_loss_is_mean_squared_hinge_of_cross_entropy(rng):
    problem = create_problem(*create_vector_inputs())
    neighbour_lists = problem.scored_nodes.reshape(-1, 4).tolist()
    vectors = 5 * problem.draw_noise(len(neighbour_lists), rng)
    cross_entropies = compute_reference_cross_entropies(problem, neighbour_lists, vectors)

    loss = compute_smooth_loss(VectorObjective(problem, neighbour_lists, 0), vectors)

    assert cross_entropies.min() < 4 < cross_entropies.max()
    torch.testing.assert_close(loss, (4 - cross_entropies).clamp(min=0).square().mean())


def test_tdgia_with_hao_and_without_vectors_raises(view, rng):
    with pytest.raises(ConfigError, match="hao=1 needs the threat model `vector` or `grb`"):
        TDGIA(hao=1).run(view, InjectionBudget((2,), 300, None), rng)


def test_tdgia_parameters_omit_hao_at_its_default():
    assert TDGIA().parameters == {"batch_share": 0.2}
    assert TDGIA(hao=1).parameters == {"batch_share": 0.2, "hao": 1}
