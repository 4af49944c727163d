"""The white box of a victim whose defense is a plugin."""

import numpy as np
import pytest
import torch

from factories import SyntheticDataset, create_test_context, create_view_and_budget, run_attack
from graphtextack.benchmark import (
    Defense,
    EdgeFilter,
    GraphFilter,
    Injection,
    InjectionAttack,
    NewNode,
    RelaxedGraph,
    run,
)
from graphtextack.benchmark.conformance.synthetic_context import create_synthetic_context
from graphtextack.benchmark.conformance.synthetic_graph import create_synthetic_columns
from graphtextack.benchmark.runtime.errors import ConfigError
from graphtextack.benchmark.targets.gcn import GCN

TARGET = "gcn:epochs=5,width=8"


class WhiteBoxAttack(InjectionAttack):
    name = "white-box"
    access = ("gradients",)
    is_adaptive = True

    def run(self, view, budget, rng):
        return Injection([NewNode([0], copy_of=len(view.white_box.features) - 1)])


class GaussianFilter(EdgeFilter):
    """Has no relaxation, and records the number of rows in each call of `describe`."""

    described_row_counts = []

    def describe(self, x):
        self.described_row_counts.append(len(x))
        return x

    def weigh(self, rows, summaries, us, vs):
        return np.exp(-np.square(rows[us] - rows[vs]).sum(1))


class RelaxedGaussianFilter(GaussianFilter):
    def relax_weights(self, x, state, us, vs):
        return -(x[us] - x[vs]).square().sum(1)


class RewiringFilter(GraphFilter):
    """Removes every third edge, adds a path, and changes the features."""

    def apply(self, graph):
        path = [(node, node + 1) for node in range(graph.num_nodes - 1)]
        edges = np.concatenate([np.delete(graph.edges, np.s_[::3], axis=0), path])
        return graph.with_edges(edges).with_features(np.tanh(3 * graph.x))


class RelaxedRewiringFilter(RewiringFilter):
    def relax_graph(self, x, us, vs):
        return RelaxedGraph(x=(3 * x).tanh())


class RelaxedGaussianGraphFilter(GraphFilter):
    def apply(self, graph):
        return GaussianFilter().apply(graph)

    def relax_graph(self, x, us, vs):
        return RelaxedGraph(log_weights=RelaxedGaussianFilter().relax_weights(x, None, us, vs))


def create_defense(filter_class):
    class FilterDefense(Defense):
        name = "filter"

        def fit(self, graph, supervision, rng):
            return filter_class()

    return FilterDefense()


def create_white_box(defense, target=TARGET):
    """Return the context of `defense`, its white box, and the tensors of its graph."""
    context = create_test_context(target=target, defense=defense)
    view, _ = create_view_and_budget(context, WhiteBoxAttack())
    x = torch.tensor(context.graph.x, requires_grad=True)
    return context, view.white_box, x, torch.tensor(context.graph.edge_index)


@pytest.mark.parametrize(
    ("filter_class", "target"),
    [(GaussianFilter, TARGET), (RewiringFilter, TARGET), (RewiringFilter, "sage:epochs=5,width=8")],
)
def test_filter_without_relaxation_has_exact_straight_through_form(filter_class, target):
    context, white_box, x, edge_index = create_white_box(create_defense(filter_class), target)
    victim = context.get_clean_victim()
    filtered_graph = victim.apply_filter(context.graph)
    filtered_x = torch.tensor(filtered_graph.x, requires_grad=True)
    weights = None if filtered_graph.weights is None else torch.tensor(filtered_graph.weights)
    expected_logits = victim.model(filtered_x, torch.tensor(filtered_graph.edge_index), weights)
    logits = white_box.model(x, edge_index)
    (expected_logits.square().sum() + logits.square().sum()).backward()

    assert white_box.is_straight_through
    assert white_box.compute_edge_log_weights(x, edge_index) is None
    torch.testing.assert_close(logits, expected_logits)
    torch.testing.assert_close(x.grad, filtered_x.grad)


@pytest.mark.parametrize(
    "filter_class", [RelaxedGaussianFilter, RelaxedGaussianGraphFilter, RelaxedRewiringFilter]
)
def test_filter_with_exact_relaxation_has_gradient_of_finite_differences(filter_class):
    _, white_box, x, edge_index = create_white_box(create_defense(filter_class))
    white_box.model(x, edge_index).square().sum().backward()
    step = 1e-2 * x.grad / x.grad.norm()
    upper, lower = (white_box.model(x + sign * step, edge_index).square().sum() for sign in (1, -1))

    assert not white_box.is_straight_through
    assert (upper - lower).item() / 2 == pytest.approx((x.grad * step).sum().item(), rel=0.01)


def test_form_after_in_place_change_describes_only_changed_rows():
    context, white_box, x, edge_index = create_white_box(create_defense(RelaxedGaussianFilter))
    white_box.model(x, edge_index)
    GaussianFilter.described_row_counts.clear()
    x.data[[4, 9]] += 1
    probabilities = white_box.model(x, edge_index).softmax(1)
    white_box.compute_edge_log_weights(x, edge_index)

    assert GaussianFilter.described_row_counts == [2]
    expected = context.get_clean_victim().predict_probabilities(
        context.graph.with_features(x.detach().numpy())
    )
    np.testing.assert_allclose(probabilities.detach(), expected, atol=1e-6)


def test_form_with_edge_weight_multiplies_filter_weights():
    context, white_box, x, edge_index = create_white_box(create_defense(RelaxedGaussianFilter))
    filter_weights = white_box.compute_edge_log_weights(x, edge_index).exp()
    edge_weight = torch.linspace(0, 2, edge_index.shape[1])
    expected = context.get_clean_victim().model(x, edge_index, filter_weights * edge_weight)
    torch.testing.assert_close(white_box.model(x, edge_index, edge_weight), expected)


@pytest.mark.parametrize(("defense", "target"), [("cosine-prune", "sage:epochs=5"), ("svd:rank=5", TARGET)])
def test_form_with_unsupported_edge_weight_raises(defense, target):
    _, white_box, x, edge_index = create_white_box(defense, target)
    with pytest.raises(ConfigError, match="edge_weight must be None"):
        white_box.model(x, edge_index, torch.ones(edge_index.shape[1]))


@pytest.mark.parametrize("extra_columns", [[[0], [1]], [[0], [0]], [[0, 1, 0, 1], [1, 0, 1, 0]]])
def test_form_with_directed_edge_self_loop_or_duplicate_raises(extra_columns):
    _, white_box, x, _ = create_white_box("cosine-prune")
    with pytest.raises(ConfigError, match="both directions of each edge exactly once"):
        white_box.model(x, torch.tensor(extra_columns))


def test_undefended_white_box_is_plain_model_without_log_weights():
    context = create_synthetic_context(create_synthetic_columns(), GCN(epochs=5), Defense())
    white_box = create_view_and_budget(context, WhiteBoxAttack())[0].white_box
    x = torch.tensor(context.graph.x)
    edge_index = torch.tensor(context.graph.edge_index)
    assert type(white_box.model) is type(context.get_clean_victim().model)
    assert white_box.compute_edge_log_weights(x, edge_index) is None
    assert not white_box.is_straight_through


@pytest.mark.parametrize(
    ("filter_class", "expected"),
    [(GaussianFilter, ("gradients", "straight-through")), (RelaxedGaussianFilter, ("gradients",))],
)
def test_access_used_names_straight_through_form(filter_class, expected):
    context = create_test_context(target=TARGET, defense=create_defense(filter_class))
    assert run_attack(context, WhiteBoxAttack()).access_used == expected


class DetachedModel(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, x, edge_index):
        return self.model(x.detach(), edge_index)


class DetachedDefense(Defense):
    name = "detached"

    def build(self, target, task):
        return DetachedModel(target.build(task))


class DeclaredDetachedDefense(DetachedDefense):
    name = "declared-detached"
    is_differentiable = False


def test_adaptive_attack_faces_every_defense_or_reports_missing_gradient():
    runs = run(
        SyntheticDataset,
        target=TARGET,
        defense=["svd:rank=5", DetachedDefense, DeclaredDetachedDefense],
        attack=WhiteBoxAttack,
        setting="evasion",
        seeds=1,
        refits=1,
        jobs=0,
        progress=False,
    )
    direct_runs = runs[~runs.replay].set_index("defense")

    assert set(runs[runs.replay & (runs.status == "ok")].defense) == {"svd:rank=5", "detached"}
    assert direct_runs.status.to_dict() == {
        "svd:rank=5": "ok",
        "detached": "failed",
        "declared-detached": "skipped",
    }
    assert "has no gradient with respect to the features" in direct_runs.reason["detached"]
    assert "needs gradients" in direct_runs.reason["declared-detached"]
