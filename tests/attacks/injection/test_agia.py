import numpy as np
import torch
from vector_problems import (
    compute_reference_cross_entropies,
    create_problem,
    create_vector_inputs,
    run_seeded_attack,
)

from graphtextack.attacks.injection.agia import AGIA
from graphtextack.attacks.injection.pgd import PGD


def create_edge_mask(scored_nodes, neighbour_lists):
    return torch.tensor(np.array([np.isin(scored_nodes, neighbours) for neighbours in neighbour_lists]))


def compute_edge_gradients(problem, neighbour_lists, vectors):
    """Return the derivative of the mean cross-entropy by the weight of each pair of a new and a scored node."""
    weights = create_edge_mask(problem.scored_nodes, neighbour_lists).float().requires_grad_()
    candidate_lists = [problem.scored_nodes.tolist()] * len(vectors)
    cross_entropies = compute_reference_cross_entropies(problem, candidate_lists, vectors, weights.ravel())
    return torch.autograd.grad(cross_entropies.mean(), weights)[0]


def test_agia_without_sparsity_replaces_exactly_edges_of_negative_gradient():
    view, budget = create_vector_inputs()
    # The first round is PGD.
    initial_lists, initial_vectors = run_seeded_attack(PGD(step_count=50), view, budget)
    gradients = compute_edge_gradients(create_problem(view, budget), initial_lists, initial_vectors)
    is_initial_edge = create_edge_mask(view.scored_nodes, initial_lists)

    neighbour_lists, _ = run_seeded_attack(AGIA(step_count=50, sparsity_weight=0), view, budget)

    is_edge = create_edge_mask(view.scored_nodes, neighbour_lists)
    assert (is_edge & ~is_initial_edge).any()
    assert torch.equal(is_edge & is_initial_edge, is_initial_edge & (gradients > 0))
    assert gradients[is_edge].min() > 0


def test_agia_with_default_sparsity_replaces_most_initial_edges():
    view, budget = create_vector_inputs()
    initial_lists, _ = run_seeded_attack(PGD(step_count=50), view, budget)
    neighbour_lists, _ = run_seeded_attack(AGIA(step_count=50), view, budget)
    is_edge = create_edge_mask(view.scored_nodes, neighbour_lists)
    is_initial_edge = create_edge_mask(view.scored_nodes, initial_lists)
    assert is_edge.sum() == sum(budget.degrees)
    assert is_edge[is_initial_edge].float().mean() < 0.5
