import numpy as np
import pytest
import torch
from vector_problems import compute_reference_logits, create_problem, create_vector_inputs

from graphtextack.attacks.common import relaxed_edges
from graphtextack.attacks.common.relaxed_edges import RelaxedEdges

DEGREES = [1, 4, 2, 3, 5]
SAMPLED_CANDIDATE_COUNT = 20


@pytest.fixture(scope="module")
def problem():
    return create_problem(*create_vector_inputs())


@pytest.fixture
def neighbour_lists(problem):
    return problem.draw_neighbours(DEGREES, np.random.default_rng(0))


@pytest.fixture
def vectors(problem):
    return problem.draw_noise(len(DEGREES), np.random.default_rng(0))


@pytest.fixture
def edges(problem, neighbour_lists, vectors, monkeypatch):
    """Three blocks with sampled candidates."""
    monkeypatch.setattr(relaxed_edges, "_MAX_BLOCK_NODE_COUNT", 2)
    monkeypatch.setattr(relaxed_edges, "_MAX_SAMPLED_CANDIDATE_COUNT", SAMPLED_CANDIDATE_COUNT)
    return RelaxedEdges(problem, neighbour_lists, vectors, np.random.default_rng(0))


def test_compute_logits_equals_weighted_forward_pass_in_value_and_gradient(problem, vectors, edges):
    weight_matrices = [block.weights for block in edges.blocks]
    for weights in weight_matrices:
        weights.data.uniform_(generator=torch.Generator().manual_seed(0))
    candidate_lists = [block.candidates.tolist() for block in edges.blocks for _ in block.weights]
    edge_weights = torch.cat([weights.ravel() for weights in weight_matrices])

    logits = edges.compute_logits()

    expected_logits = compute_reference_logits(problem.surrogate, candidate_lists, vectors, edge_weights)
    expected_logits = expected_logits[: -len(DEGREES)]
    torch.testing.assert_close(logits, expected_logits)
    torch.testing.assert_close(
        torch.autograd.grad(logits.square().mean(), weight_matrices),
        torch.autograd.grad(expected_logits.square().mean(), weight_matrices),
    )


def test_select_neighbours_with_initial_weights_returns_current_edges(neighbour_lists, edges):
    assert edges.select_neighbours() == [sorted(neighbours) for neighbours in neighbour_lists]


def test_blocks_with_many_scored_nodes_have_bounded_candidate_count(edges):
    assert [len(block.weights) for block in edges.blocks] == [2, 2, 1]
    for block in edges.blocks:
        assert len(block.candidates) <= SAMPLED_CANDIDATE_COUNT + sum(DEGREES[block.new_rows])
