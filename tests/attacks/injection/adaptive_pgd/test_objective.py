import numpy as np
import torch

from graphtextack.attacks.injection.adaptive_pgd.forward import FullForward
from graphtextack.attacks.injection.adaptive_pgd.layout import Layout
from graphtextack.attacks.injection.adaptive_pgd.objective import FlipObjective, LayoutObjective, Smoothing
from graphtextack.benchmark import Graph


def create_constant_objective(logits):
    """Return the objective for a model whose output is `logits`."""
    graph = Graph.from_edges(len(logits), [(0, 1)], features=logits.numpy())
    return FlipObjective(FullForward(lambda x, edge_index: x, graph, np.arange(len(logits)), "cpu"))


def test_objective_with_scaled_logits_has_same_values():
    logits = torch.tensor([[2.0, 0, 1], [0, 3, 1], [0, 1, 1.5]])
    objectives = [create_constant_objective(scale * logits) for scale in (1, 1000)]
    values = [objective.compute_node_values(objective.clean_logits, 2) for objective in objectives]
    torch.testing.assert_close(*values)


def test_flip_of_confident_node_has_larger_value_than_flip_of_uncertain_node():
    objective = create_constant_objective(torch.tensor([[5.0, 0], [1, 0], [0.1, 0]]))
    values = objective.compute_node_values(torch.tensor([[0.0, 9]] * 3), 2)
    assert values[0] > values[1] > values[2] > 0


def test_edge_reward_raises_log_weights_of_edges_that_sentinel_prunes(create_objective):
    objective = create_objective("sentinel")
    forward = objective.forward
    layout = Layout((forward.scored_nodes[:3],), np.array([0]))
    vectors = torch.tensor(-5 * forward.graph.x[layout.endpoints].mean(0, keepdims=True), requires_grad=True)
    compute_log_weights = forward.create_log_weight_function(layout)

    reward = LayoutObjective(objective, layout).compute_edge_reward(vectors, Smoothing(edge_reward=1))
    (gradient,) = torch.autograd.grad(reward, vectors)

    assert compute_log_weights(vectors).exp().max() < 0.05
    assert compute_log_weights(vectors + 0.01 * gradient / gradient.norm()).sum() > reward
