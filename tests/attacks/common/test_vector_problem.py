from dataclasses import replace

import numpy as np
import pytest
import torch
from vector_problems import compute_reference_cross_entropies, create_problem, create_vector_inputs

from graphtextack.attacks.common.vector_problem import VectorObjective, VectorProblem
from graphtextack.benchmark.contracts.feature_space import Box
from graphtextack.benchmark.runtime.errors import ConfigError


@pytest.fixture(scope="module")
def problem():
    return create_problem(*create_vector_inputs())


def compute_gradient(loss_function, vectors):
    return torch.autograd.grad(loss_function(vectors.requires_grad_()), vectors)[0]


def test_from_view_without_feature_space_raises():
    view, budget = create_vector_inputs()
    with pytest.raises(ConfigError, match="threat model `vector` or `grb`"):
        VectorProblem.from_view(view, replace(budget, feature_space=None))


def test_convert_offsets_with_asymmetric_box_spans_whole_range():
    view, budget = create_vector_inputs()
    problem = create_problem(view, replace(budget, feature_space=Box(12, 2, 10)))
    assert problem.convert_offsets(torch.tensor([[-1, 0, 0.5, 1, 3]])).tolist() == [[2, 6, 8, 10, 10]]


def test_draw_neighbours_uses_other_nodes_only_after_all_scored_nodes(problem):
    scored_nodes = set(problem.scored_nodes.tolist())
    short_list, long_list = problem.draw_neighbours([50, len(scored_nodes) + 5], np.random.default_rng(0))
    assert len(scored_nodes.intersection(short_list)) == 50
    assert len(set(long_list) - scored_nodes) == 5
    assert scored_nodes < set(long_list)


def test_compute_loss_with_hao_has_gradient_of_published_objective(problem):
    rng = np.random.default_rng(0)
    graph = problem.surrogate.graph
    neighbour_lists = problem.scored_nodes[:6].reshape(2, 3).tolist()
    # Each neighbour gains one edge.
    aggregates = [sum(graph.x[v] / (graph.degrees[v] + 1) ** 0.5 for v in nodes) for nodes in neighbour_lists]
    vectors = problem.draw_noise(2, rng)

    def compute_expected_loss(vectors):
        cross_entropies = compute_reference_cross_entropies(problem, neighbour_lists, vectors)
        cosines = torch.cosine_similarity(vectors, torch.tensor(np.array(aggregates, np.float32)))
        return -cross_entropies.mean() - 0.5 * cosines.mean()

    gradient = compute_gradient(VectorObjective(problem, neighbour_lists, 0.5).compute_loss, vectors)

    torch.testing.assert_close(gradient, compute_gradient(compute_expected_loss, vectors))


def test_compute_loss_only_with_hao_ignores_nodes_of_negligible_label_probability(problem):
    rng = np.random.default_rng(0)
    neighbour_lists = problem.draw_neighbours([4] * 3, rng)
    vectors = 1e6 * problem.draw_noise(3, rng)
    assert VectorObjective(problem, neighbour_lists, 0).compute_loss(vectors) < -1000
    assert VectorObjective(problem, neighbour_lists, 1e-6).compute_loss(vectors) > np.log(1e-8)
