import pytest

from factories import create_test_context, create_view_and_budget
from graphtextack.attacks.injection.adaptive_pgd.attack import AdaptivePGD
from graphtextack.attacks.injection.adaptive_pgd.forward import create_forward
from graphtextack.attacks.injection.adaptive_pgd.objective import FlipObjective
from graphtextack.benchmark.conformance.synthetic_graph import create_synthetic_columns


@pytest.fixture
def create_objective():
    """A function that returns the objective for a victim on a synthetic graph of 300 nodes and 3 classes."""

    def create_victim_objective(defense="none"):
        context = create_test_context(create_synthetic_columns(300), defense=defense)
        view, _ = create_view_and_budget(context, AdaptivePGD())
        white_box = view.white_box
        forward = create_forward(
            white_box.model, context.graph, view.scored_nodes, "cpu", white_box.compute_edge_log_weights
        )
        return FlipObjective(forward)

    return create_victim_objective


@pytest.fixture
def objective(create_objective):
    return create_objective()
