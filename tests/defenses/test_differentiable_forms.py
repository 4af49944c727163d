"""The differentiable form of every built-in defense."""

import numpy as np
import pytest
import torch

from factories import create_test_context
from graphtextack.benchmark.contracts.view import WhiteBoxAccess
from graphtextack.benchmark.nn import relaxation
from graphtextack.benchmark.nn.sparse import normalize_adjacency
from graphtextack.defenses.sentinel import edge_filter
from graphtextack.defenses.svd import factorize_adjacency

NEW_NODE_COUNT = 6
NEW_NODE_DEGREE = 3
FINITE_DIFFERENCE_STEP = 2e-3
FILTER_DEFENSES = ["cosine-prune", "duplicate-filter", "sentinel:prior=-1"]
MODEL_DEFENSES = ["gnnguard", "robust-gcn", "soft-median", "svd:rank=9", "adversarial-training:steps=1"]
DEFENSE_TARGET_PAIRS = [
    *((defense, "gcn") for defense in FILTER_DEFENSES + MODEL_DEFENSES),
    *(("cosine-prune", target) for target in ("sage", "ofa", "mlp")),
    ("sentinel", "gcn-tuned"),
]


def fit_victim(defense, target="gcn"):
    """Return the victim, its white box, and a graph with injected nodes, of which the last two are near duplicates."""
    context = create_test_context(target=f"{target}:epochs=10,width=8", defense=defense)
    victim = context.get_clean_victim()
    graph = context.graph
    rng = np.random.default_rng(0)
    features = rng.normal(graph.x.mean(0), graph.x.std(0), (NEW_NODE_COUNT, graph.x.shape[1]))
    features[-1] = features[-2] + rng.normal(0, 0.02, graph.x.shape[1])
    new_nodes = graph.num_nodes + np.arange(NEW_NODE_COUNT).repeat(NEW_NODE_DEGREE)
    edges = np.stack([new_nodes, rng.choice(graph.num_nodes, len(new_nodes), replace=False)], axis=1)
    white_box = WhiteBoxAccess(victim.create_differentiable_module(), None, graph.x)
    return victim, white_box, graph.append_nodes(features, edges)


def to_shuffled_tensors(graph):
    """Return the features of `graph`, which require a gradient, and its `edge_index` in a random order."""
    order = np.random.default_rng(1).permutation(2 * graph.num_edges)
    return torch.tensor(graph.x, requires_grad=True), torch.tensor(graph.edge_index[:, order])


@pytest.mark.parametrize(("defense", "target"), DEFENSE_TARGET_PAIRS)
def test_form_on_changing_graph_has_victim_probabilities(defense, target):
    victim, white_box, graph = fit_victim(defense, target)
    changed_features = graph.x.copy()
    changed_features[-3:] = graph.x[:3]
    graphs = [
        graph,
        graph.with_features(changed_features),
        graph.with_edges(graph.edges[5:]),
        graph.with_edges([]),
    ]

    assert not white_box.is_straight_through
    for current_graph in graphs:
        x, edge_index = to_shuffled_tensors(current_graph)
        probabilities = white_box.model(x, edge_index).softmax(1)
        (gradient,) = torch.autograd.grad(probabilities[:, 0].sum(), x)
        np.testing.assert_allclose(
            probabilities.detach(), victim.predict_probabilities(current_graph), atol=1e-5
        )
        assert gradient.isfinite().all()


@pytest.mark.parametrize("defense", FILTER_DEFENSES)
def test_log_weight_ascent_restores_removed_edges(defense):
    victim, white_box, graph = fit_victim(defense)
    x, edge_index = to_shuffled_tensors(graph)
    original_count = graph.num_nodes - NEW_NODE_COUNT
    is_new_column = edge_index[0] >= original_count
    new_x = x[original_count:].detach().requires_grad_()
    optimizer = torch.optim.Adam([new_x], lr=0.03)

    for _ in range(40):
        optimizer.zero_grad()
        features = torch.cat([x[:original_count].detach(), new_x])
        (-white_box.compute_edge_log_weights(features, edge_index)[is_new_column].sum()).backward()
        optimizer.step()

    initial_weights = victim.apply_filter(graph).adjacency()[original_count:]
    final_weights = victim.apply_filter(graph.with_features(features.detach().numpy())).adjacency()[
        original_count:
    ]
    assert initial_weights.nnz < NEW_NODE_COUNT * NEW_NODE_DEGREE
    assert final_weights.nnz == NEW_NODE_COUNT * NEW_NODE_DEGREE


def measure_slope_errors(models, graph):
    """Return the relative error of the gradient of each of `models`, against finite differences of the first."""
    x, edge_index = to_shuffled_tensors(graph)
    original_count = graph.num_nodes - NEW_NODE_COUNT

    def compute_loss(model, features):
        return model(features, edge_index)[:original_count].double().square().sum()

    gradients = [torch.autograd.grad(compute_loss(model, x), x)[0] for model in models]
    slopes = []
    for node in range(original_count, graph.num_nodes):
        for column in range(3):
            step = torch.zeros_like(x)
            step[node, column] = FINITE_DIFFERENCE_STEP
            difference = compute_loss(models[0], x + step) - compute_loss(models[0], x - step)
            slopes.append(difference.item() / (2 * FINITE_DIFFERENCE_STEP))
    errors = [gradient[original_count:, :3].numpy().ravel() - slopes for gradient in gradients]
    # The median ignores the few steps that cross a threshold or a kink.
    return [np.median(np.abs(error)) / np.median(np.abs(slopes)) for error in errors]


@pytest.mark.parametrize("defense", ["gnnguard", "soft-median"])
def test_relaxed_model_unlike_trained_model_has_gradient_of_finite_differences(defense, monkeypatch):
    # At this temperature the sigmoid is the exact threshold.
    monkeypatch.setattr(relaxation, "_COSINE_TEMPERATURE", 1e-6)
    victim, white_box, graph = fit_victim(defense)
    relaxed_error, trained_error = measure_slope_errors([white_box.model, victim.model], graph)
    assert relaxed_error < 0.01
    assert trained_error > 0.04


@pytest.mark.parametrize("defense", ["robust-gcn", "svd:rank=9"])
def test_smooth_model_has_gradient_of_finite_differences(defense):
    _, white_box, graph = fit_victim(defense)
    assert measure_slope_errors([white_box.model], graph)[0] < 0.02


def test_gnnguard_log_weights_at_low_temperature_are_first_attention(monkeypatch):
    monkeypatch.setattr(relaxation, "_COSINE_TEMPERATURE", 1e-6)
    victim, white_box, graph = fit_victim("gnnguard")
    x, edge_index = to_shuffled_tensors(graph)
    unit_vectors = torch.nn.functional.normalize(victim.model.standardizer(x))
    cosines = unit_vectors @ unit_vectors.T
    is_kept = torch.tensor(graph.adjacency().toarray()) * (cosines >= victim.model.threshold)
    attention = torch.nn.functional.normalize(cosines * is_kept, p=1).exp() * is_kept
    log_weights = white_box.compute_edge_log_weights(x, edge_index)

    torch.testing.assert_close(log_weights.exp(), attention[edge_index[1], edge_index[0]])
    assert torch.autograd.grad(log_weights[log_weights < -1].sum(), x)[0].any()


def test_sentinel_log_weights_with_outlier_and_duplicates_are_exact_without_floor():
    victim, white_box, graph = fit_victim("sentinel:floor=0")
    features = graph.x.copy()
    features[-3] *= 3
    graph = graph.with_features(features)
    x, edge_index = to_shuffled_tensors(graph)
    state = victim.graph_filter.compute_node_state(graph)
    expected = victim.apply_filter(graph).adjacency()[*edge_index.numpy()]

    assert state.duplicate_counts[-1] > 0
    assert state.descriptors[-3, -1] / edge_filter._OUTLIER_SCORE_SCALE > edge_filter._OUTLIER_THRESHOLD
    np.testing.assert_allclose(
        white_box.compute_edge_log_weights(x, edge_index).detach(), np.log(expected), atol=1e-3
    )


def test_svd_form_with_equal_edges_factorizes_once():
    _, white_box, graph = fit_victim("svd:rank=9")
    factorize_adjacency.cache_clear()
    for _ in range(3):
        white_box.model(*to_shuffled_tensors(graph))
    assert factorize_adjacency.cache_info().misses == 1


def test_soft_median_log_weights_scale_first_convolution():
    _, white_box, graph = fit_victim("soft-median")
    x, edge_index = to_shuffled_tensors(graph)
    model = white_box.model
    adjacency = torch.tensor(normalize_adjacency(graph).toarray())
    weights = torch.zeros_like(adjacency)
    weights[edge_index[1], edge_index[0]] = white_box.compute_edge_log_weights(x, edge_index).exp()
    weights = weights * adjacency
    # Each row keeps its sum, which determines the self-loop.
    weights = weights + torch.diag((adjacency - weights).sum(1))
    expected = (weights @ x @ model.weights[0] + model.biases[0]).relu() @ model.weights[1]

    *_, hidden_state, _ = model.iterate_states(graph)
    torch.testing.assert_close(hidden_state[:, :-1], expected)
