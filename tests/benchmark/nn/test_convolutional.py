import numpy as np
import pytest
import torch
from hypothesis import given

from factories import generate_graphs, randomize_parameters
from graphtextack.benchmark.nn.gcn import GCNModel
from graphtextack.benchmark.nn.inference import create_full_pass
from measure.reference import PygGCN


@pytest.mark.parametrize(("depth", "has_sparse_features"), [(1, False), (2, False), (3, False), (2, True)])
@given(generate_graphs())
def test_gcn_restricted_to_nodes_matches_pyg(depth, has_sparse_features, graph):
    if has_sparse_features:
        graph = graph.with_features(np.where(graph.x > 1.8, graph.x, 0))
    graph = graph.with_edges(graph.edges, np.random.default_rng(0).uniform(0.1, 2, graph.num_edges))
    hidden_widths = [8] * (depth - 1)
    model = randomize_parameters(GCNModel([6, *hidden_widths, 4], 0.5)).requires_grad_()
    pyg_model = PygGCN.from_gcn_model(model)
    nodes = np.array([5, 0, 2])

    restricted_logits = model.restrict_to_nodes(graph, nodes)()
    full_pass_logits = create_full_pass(model, graph)()[nodes]
    expected_logits = create_full_pass(pyg_model, graph)()[nodes]
    torch.testing.assert_close(restricted_logits, expected_logits, atol=1e-4, rtol=1e-5)
    torch.testing.assert_close(full_pass_logits, expected_logits, atol=1e-4, rtol=1e-5)

    (gradient,) = torch.autograd.grad(restricted_logits.sin().sum(), model.weights[0])
    (expected_gradient,) = torch.autograd.grad(expected_logits.sin().sum(), pyg_model.convs[0].lin.weight)
    torch.testing.assert_close(gradient, expected_gradient.T, atol=1e-3, rtol=1e-4)
