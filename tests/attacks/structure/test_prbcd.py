import pytest

from factories import create_test_context, run_attack
from graphtextack.benchmark.conformance.synthetic_graph import create_synthetic_columns


@pytest.mark.parametrize(
    ("target", "expected_access"), [("gcn", ("gradients",)), ("sage", ("embeddings", "gradients"))]
)
def test_prbcd_uses_surrogate_only_for_target_without_edge_weights(target, expected_access):
    context = create_test_context(create_synthetic_columns(), f"{target}:epochs=20,width=8")
    flip_budget = round(0.1 * context.graph.num_edges)

    result = run_attack(context, "prbcd:epochs=10,epochs_resampling=5,block_size=2000", 0.1)

    assert result.access_used == expected_access
    assert 0.8 * flip_budget < len(result.perturbation) <= flip_budget
