import numpy as np
import pytest
import torch
from vector_problems import compute_reference_logits

from factories import randomize_parameters
from graphtextack.attacks.common.injected_forward_pass import InjectedForwardPass
from graphtextack.attacks.surrogate import Surrogate
from graphtextack.benchmark import Graph
from graphtextack.benchmark.nn.gcn import GCNModel

NODE_COUNT = 40
NEIGHBOUR_LISTS = [[4, 20], [20], [21, 22, 39]]
SCORED_NODES = np.arange(0, NODE_COUNT, 2)


def create_path_surrogate(depth):
    """Return a random GCN with `depth` layers on a path graph."""
    torch.manual_seed(0)
    edges = [(node, node + 1) for node in range(NODE_COUNT - 1)]
    graph = Graph.from_edges(NODE_COUNT, edges, features=torch.randn(NODE_COUNT, 5).numpy())
    model = randomize_parameters(GCNModel([5, *[8] * (depth - 1), 3], 0.5))
    return Surrogate(model, graph, np.zeros(NODE_COUNT, int))


@pytest.mark.parametrize("depth", [1, 2, 3, 4])
def test_compute_logits_equals_plain_forward_pass_in_value_and_gradient(depth):
    surrogate = create_path_surrogate(depth)
    vectors = torch.randn(3, 5, requires_grad=True)
    forward_pass = InjectedForwardPass(surrogate, NEIGHBOUR_LISTS, SCORED_NODES)

    logits = forward_pass.compute_logits(vectors)

    expected_logits = compute_reference_logits(surrogate, NEIGHBOUR_LISTS, vectors)
    torch.testing.assert_close(logits, expected_logits[forward_pass.affected_nodes])
    torch.testing.assert_close(
        torch.autograd.grad(logits.square().sum(), vectors),
        torch.autograd.grad(expected_logits[SCORED_NODES].square().sum(), vectors),
    )


def test_affected_nodes_are_scored_nodes_within_receptive_field():
    forward_pass = InjectedForwardPass(create_path_surrogate(2), NEIGHBOUR_LISTS, SCORED_NODES)
    assert forward_pass.affected_nodes.tolist() == [4, 20, 22, 38]
