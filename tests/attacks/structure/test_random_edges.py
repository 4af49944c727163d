import numpy as np
import pytest

from factories import create_test_context, run_attack


@pytest.mark.parametrize(("attack", "is_addition"), [("add-edges", True), ("remove-edges", False)])
def test_random_edge_attack_spends_budget_on_flips_that_lower_homophily(attack, is_addition, tiny_encoder):
    context = create_test_context(encoder=tiny_encoder)
    labels = context.data.labels[context.split.order]

    pairs = np.array(run_attack(context, attack, 0.2).perturbation.pairs)

    is_inter_class = labels[pairs[:, 0]] != labels[pairs[:, 1]]
    assert len(pairs) == round(0.2 * context.graph.num_edges)
    assert {v not in context.graph.neighbours(u) for u, v in pairs} == {is_addition}
    assert (is_inter_class == is_addition).mean() > 0.9
