import numpy as np
import pytest

from factories import create_test_context
from graphtextack.benchmark.nn.gcn import GCNModel
from graphtextack.benchmark.nn.inference import create_full_pass
from graphtextack.defenses.svd import LowRankGCN, factorize_adjacency

RANK = 10


@pytest.fixture
def graph():
    return create_test_context().graph


@pytest.fixture
def dense_approximation(graph):
    left_vectors, singular_values, right_vectors = np.linalg.svd(graph.adjacency().toarray())
    return (left_vectors[:, :RANK] * singular_values[:RANK]) @ right_vectors[:RANK]


def test_factorize_adjacency_matches_truncated_svd(graph, dense_approximation):
    eigenvalues, eigenvectors = factorize_adjacency(graph, RANK)
    np.testing.assert_allclose((eigenvectors * eigenvalues) @ eigenvectors.T, dense_approximation, atol=1e-4)


def test_low_rank_gcn_matches_dense_formula(graph, dense_approximation):
    model = LowRankGCN(GCNModel([12, 3], 0), RANK).eval()
    scales = (1 + dense_approximation.sum(1).clip(0)) ** -0.5
    normalized_adjacency = scales[:, None] * (dense_approximation + np.eye(graph.num_nodes)) * scales
    expected = normalized_adjacency @ graph.x @ model.base_model.weights[0].detach().numpy()

    np.testing.assert_allclose(create_full_pass(model, graph)().detach(), expected, atol=1e-4)
