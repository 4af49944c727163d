import numpy as np
import pytest

from graphtextack.attacks.injection.afgsm import AFGSM
from graphtextack.attacks.surrogate import Surrogate
from graphtextack.benchmark import Injection, NewNode
from graphtextack.benchmark.nn.inference import predict_probabilities


@pytest.fixture
def surrogate(view):
    return Surrogate.fit_linear(view)


@pytest.fixture
def target_nodes(view):
    return view.scored_nodes[view.graph.degrees[view.scored_nodes] >= 2][:20]


def create_attacking_node(surrogate, target_node, direct):
    """Return AFGSM's node of degree 2 for moving `target_node` to its second most probable class."""
    graph = surrogate.graph
    node_logits = surrogate.node_logits
    target_class = np.argsort(predict_probabilities(surrogate.model, graph)[target_node])[-2]
    logit_gains = node_logits[:, target_class] - node_logits[:, surrogate.labels[target_node]]
    neighbours = AFGSM(direct=direct).select_neighbours(
        graph, graph.degrees + 1.0, logit_gains, target_node, 2
    )
    return NewNode(neighbours, copy_of=logit_gains.argmax())


def compute_margin(surrogate, graph, node):
    log_probabilities = np.log(predict_probabilities(surrogate.model, graph)[node])
    label = surrogate.labels[node]
    return log_probabilities[label] - np.delete(log_probabilities, label).max()


def test_direct_attack_links_to_target(surrogate, target_nodes):
    for target_node in target_nodes:
        assert target_node in create_attacking_node(surrogate, target_node, direct=True).neighbours


def test_indirect_attack_links_only_to_neighbours_of_target(surrogate, target_nodes):
    for target_node in target_nodes:
        new_node = create_attacking_node(surrogate, target_node, direct=False)
        assert set(new_node.neighbours) <= set(surrogate.graph.neighbours(target_node))


@pytest.mark.parametrize("direct", [True, False])
def test_new_node_lowers_margin_of_target(surrogate, target_nodes, direct):
    for target_node in target_nodes:
        new_node = create_attacking_node(surrogate, target_node, direct)
        attacked_graph = Injection([new_node]).apply(surrogate.graph, None)
        clean_margin = compute_margin(surrogate, surrogate.graph, target_node)
        assert compute_margin(surrogate, attacked_graph, target_node) < clean_margin
