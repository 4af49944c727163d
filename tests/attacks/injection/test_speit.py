from dataclasses import replace

import torch
from vector_problems import (
    compute_reference_cross_entropies,
    create_problem,
    create_vector_inputs,
    run_seeded_attack,
)

from graphtextack.attacks.injection.speit import SPEIT
from graphtextack.benchmark.contracts.feature_space import Box


def test_speit_equals_clipped_adam_ascent_from_centre_of_box():
    view, budget = create_vector_inputs()
    problem = create_problem(view, budget)
    box = budget.feature_space

    neighbour_lists, vectors = run_seeded_attack(SPEIT(step_count=15, step_size=0.1), view, budget)

    expected_vectors = torch.full_like(vectors, (box.minimum + box.maximum) / 2, requires_grad=True)
    optimizer = torch.optim.Adam([expected_vectors], 0.1 * (box.maximum - box.minimum) / 2, maximize=True)
    for _ in range(15):
        optimizer.zero_grad()
        compute_reference_cross_entropies(problem, neighbour_lists, expected_vectors).mean().backward()
        optimizer.step()
        expected_vectors.data.clamp_(box.minimum, box.maximum)
    assert vectors.max() == box.maximum
    torch.testing.assert_close(vectors, expected_vectors, atol=1e-3, rtol=0)


def test_speit_with_hao_in_symmetric_box_reaches_its_bounds():
    view, budget = create_vector_inputs()
    budget = replace(budget, feature_space=Box(12, -1, 1))
    _, vectors = run_seeded_attack(SPEIT(step_count=60, step_size=0.05, hao=0.01), view, budget)
    assert (vectors.abs() == 1).float().mean() > 0.5
