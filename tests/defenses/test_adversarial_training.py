from typing import NamedTuple

import numpy as np
import pytest

from factories import create_test_context
from graphtextack.benchmark import Graph
from graphtextack.defenses import adversarial_training

EPOCHS = 4
INJECTED_NODE_COUNT = 20


class TrainingStep(NamedTuple):
    graph: Graph
    labelled_nodes: np.ndarray


@pytest.fixture
def context():
    return create_test_context(target=f"gcn:epochs={EPOCHS}", defense="adversarial-training")


@pytest.fixture
def training_steps(context, monkeypatch):
    """The input of each gradient step in the training of the victim of `context`."""
    steps = []
    create_logits_function = adversarial_training.create_logits_function

    def record_step(model, graph, nodes):
        steps.append(TrainingStep(graph, nodes))
        return create_logits_function(model, graph, nodes)

    monkeypatch.setattr(adversarial_training, "create_logits_function", record_step)
    context.get_clean_victim()
    return steps


def test_injected_nodes_do_not_accumulate(context, training_steps):
    expected_node_count = context.graph.num_nodes + INJECTED_NODE_COUNT
    assert [step.graph.num_nodes for step in training_steps] == [expected_node_count] * EPOCHS


def test_injected_nodes_have_no_label(context, training_steps):
    assert max(step.labelled_nodes.max() for step in training_steps) < context.graph.num_nodes


def test_injected_nodes_differ_in_each_epoch(context, training_steps):
    injected_node = context.graph.num_nodes
    assert len({tuple(step.graph.neighbours(injected_node)) for step in training_steps}) == EPOCHS
    assert len({step.graph.x[injected_node].tobytes() for step in training_steps}) == EPOCHS


def test_injected_features_with_default_steps_move_at_most_one_standard_deviation(context, training_steps):
    clean_features = context.graph.x
    injected_features = training_steps[0].graph.x[context.graph.num_nodes]
    z_scores = (injected_features - clean_features.mean(0)) / clean_features.std(0)
    assert np.abs(z_scores).max() == pytest.approx(1, abs=1e-3)
