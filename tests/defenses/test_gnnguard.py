import pytest
import torch

from factories import create_test_context
from graphtextack.benchmark.nn.inference import create_full_pass
from graphtextack.defenses.gnnguard import GuardedGCN

THRESHOLD = 0.1


@pytest.fixture
def graph():
    return create_test_context().graph


@pytest.fixture
def model():
    return GuardedGCN([12, 3], dropout=0, threshold=THRESHOLD).eval()


def compute_dense_edge_cosines(graph):
    """Return a matrix with the cosine of each edge, and 0 for the other node pairs."""
    unit_vectors = torch.nn.functional.normalize(torch.tensor(graph.x))
    return (unit_vectors @ unit_vectors.T) * torch.tensor(graph.adjacency().toarray())


def test_guarded_gcn_matches_dense_formula(graph, model):
    cosines = compute_dense_edge_cosines(graph)
    keep_mask = cosines >= THRESHOLD
    masked_cosines = cosines * keep_mask
    weights = (masked_cosines / masked_cosines.sum(1, keepdim=True).clamp(min=1e-9)).exp() * keep_mask
    weights += torch.diag((1 / (keep_mask.sum(1) + 1)).exp())
    scales = weights.sum(1).rsqrt()
    expected = (scales[:, None] * weights * scales) @ torch.tensor(graph.x) @ model.weights[0]

    torch.testing.assert_close(create_full_pass(model, graph)(), expected)


def test_guarded_gcn_ignores_dissimilar_edges(graph, model):
    cosines = compute_dense_edge_cosines(graph).numpy()
    is_similar = cosines[graph.edges[:, 0], graph.edges[:, 1]] >= THRESHOLD
    pruned_graph = graph.with_edges(graph.edges[is_similar])

    assert pruned_graph.num_edges < graph.num_edges
    torch.testing.assert_close(create_full_pass(model, pruned_graph)(), create_full_pass(model, graph)())
