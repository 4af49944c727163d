import numpy as np
import pytest
import torch
from hypothesis import given, settings

from factories import build_random_model, create_path_graph, generate_graphs
from graphtextack.attacks.injection.adaptive_pgd.forward import (
    FullForward,
    IncrementalForward,
    create_forward,
)
from graphtextack.attacks.injection.adaptive_pgd.layout import Layout
from graphtextack.benchmark.nn.gcn import GCNModel


def compute_logits_and_gradient(forward, layout):
    generator = torch.Generator().manual_seed(0)
    vectors = torch.randn((len(layout.neighbours), 6), generator=generator, requires_grad=True)
    logits = forward.create_logits_function(layout)(vectors)
    coefficients = torch.randn(logits.shape, generator=generator)
    (gradient,) = torch.autograd.grad((coefficients * logits).sum(), vectors)
    return logits, gradient


@pytest.mark.parametrize(
    "target",
    [
        "gcn:depth=1",
        "gcn:width=8",
        "gcn:depth=3,width=8",
        "gcn-tuned:width=8,residual=true,norm=layer",
        "gcn-tuned:width=8,residual=true,norm=batch,input_block=true",
    ],
)
@settings(max_examples=10, deadline=None, derandomize=True)
@given(graph=generate_graphs())
def test_incremental_forward_has_logits_and_gradient_of_full_forward(target, graph):
    model = build_random_model(target)
    rng = np.random.default_rng(graph.num_edges)
    scored_nodes = rng.permutation(graph.num_nodes)[: graph.num_nodes // 3]
    neighbours = tuple(rng.choice(graph.num_nodes, degree, replace=False) for degree in (1, 0, 5, 2))
    layout = Layout(neighbours, np.zeros(4, np.int64))

    actual = compute_logits_and_gradient(IncrementalForward(model, graph, scored_nodes, "cpu"), layout)

    expected = compute_logits_and_gradient(FullForward(model, graph, scored_nodes, "cpu"), layout)
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)


def test_incremental_forward_on_long_path_computes_only_affected_hidden_rows():
    model = build_random_model("gcn:depth=3,width=8")
    forward = IncrementalForward(model, create_path_graph(500), np.arange(500), "cpu")
    compute_logits = forward.create_logits_function(Layout((np.array([250]),), np.array([0])))
    row_counts = []
    model.dropout.register_forward_hook(lambda module, inputs, output: row_counts.append(len(output)))

    compute_logits(torch.ones(1, 6))

    assert row_counts == [2, 4]


def test_create_forward_is_incremental_only_for_unmodified_convolution():
    class NegatedGCN(GCNModel):
        def forward(self, x, edge_index):
            return -super().forward(x, edge_index)

    models = [build_random_model("gcn"), build_random_model("gat"), NegatedGCN([6, 4], 0)]
    forwards = [create_forward(model, create_path_graph(), np.arange(3), "cpu") for model in models]
    assert [type(forward) for forward in forwards] == [IncrementalForward, FullForward, FullForward]
