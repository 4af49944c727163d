import numpy as np
import pytest
import torch

from factories import create_test_context, randomize_parameters
from graphtextack.benchmark import Block
from graphtextack.benchmark.nn.gcn import GCNModel
from graphtextack.benchmark.nn.inference import create_full_pass
from graphtextack.defenses.soft_median import SoftMedianGCN, compute_median_distances


def compute_unweighted_distances(messages):
    """Return the distances for a single target that receives all `messages` with equal weights."""
    edge_count = len(messages)
    return compute_median_distances(
        messages, np.arange(edge_count), np.array([0]), np.ones(edge_count, np.float32)
    )


def test_soft_median_at_high_temperature_equals_gcn():
    graph = create_test_context().graph
    model = randomize_parameters(SoftMedianGCN([12, 8, 3], dropout=0, temperature=1e9))
    state = model.state_dict()
    del state["mean_distances"]
    gcn = GCNModel([12, 8, 3], 0).eval()
    gcn.load_state_dict(state)

    torch.testing.assert_close(create_full_pass(model, graph)(), create_full_pass(gcn, graph)())


@pytest.mark.parametrize(("last_message", "expected"), [(5, 3), (1e3, 2.855), (1e6, 2.855)])
def test_soft_median_at_low_temperature_bounds_outlier_influence(last_message, expected):
    model = SoftMedianGCN([1, 1], dropout=0, temperature=1).eval()
    block = Block(torch.tensor([[0, 1, 2, 3, 4], [0] * 5]), torch.ones(5), 1)
    messages = torch.tensor([[1.0], [2], [3], [4], [last_message]])
    degrees = torch.full((5,), 5.0)

    assert model.apply_convolution(0, messages, degrees, block).item() == pytest.approx(expected, abs=0.001)


@pytest.mark.parametrize("edge_count", [1, 2, 7, 402])
def test_median_distances_with_equal_weights_match_numpy(edge_count):
    messages = np.random.default_rng(0).normal(size=(edge_count, 5)).astype(np.float32)
    expected = np.linalg.norm(messages - np.median(messages, axis=0), axis=1)

    np.testing.assert_allclose(compute_unweighted_distances(messages), expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_median_distances_with_integer_weights_match_median_of_repeated_rows(seed):
    rng = np.random.default_rng(seed)
    # Rounding creates ties.
    messages = rng.normal(size=(60, 19)).round(1).astype(np.float32)
    weights = rng.integers(1, 4, 60).astype(np.float32)
    sources = np.arange(60)
    starts = np.array([0, 1, 3, 7, 20])
    expected = []
    for neighbours in np.split(sources, starts[1:]):
        repeated_messages = messages[neighbours].repeat(weights[neighbours].astype(int), axis=0)
        expected.extend(np.linalg.norm(messages[neighbours] - np.median(repeated_messages, axis=0), axis=1))

    distances = compute_median_distances(messages, sources, starts, weights)

    np.testing.assert_allclose(distances, expected, atol=1e-5)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_median_distances_with_non_finite_message_terminate_with_non_finite_distance(value):
    messages = np.float32([[1, 1], [value, 2], [3, 3], [value, 4]])
    assert not np.isfinite(compute_unweighted_distances(messages)[1])
