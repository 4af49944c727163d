import torch
from vector_problems import (
    compute_reference_cross_entropies,
    create_problem,
    create_vector_inputs,
    run_seeded_attack,
)

from graphtextack.attacks.injection.pgd import PGD


def test_pgd_step_adds_step_size_times_sign_of_cross_entropy_gradient():
    view, budget = create_vector_inputs()
    problem = create_problem(view, budget)
    neighbour_lists, vectors = run_seeded_attack(PGD(step_count=8, step_size=0.3), view, budget)
    cross_entropies = compute_reference_cross_entropies(problem, neighbour_lists, vectors.requires_grad_())
    (gradient,) = torch.autograd.grad(cross_entropies.mean(), vectors)

    _, next_vectors = run_seeded_attack(PGD(step_count=9, step_size=0.3), view, budget)

    box = budget.feature_space
    expected_vectors = vectors + 0.3 * problem.scale * gradient.sign()
    torch.testing.assert_close(next_vectors, expected_vectors.clamp(box.minimum, box.maximum))
    # An entry on a face of the box can leave it.
    assert ((vectors == box.maximum) & (next_vectors < box.maximum)).any()
