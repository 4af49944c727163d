"""Inductive training, which must not depend on the test nodes."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from factories import create_path_graph, create_test_context
from graphtextack.benchmark import Supervision
from graphtextack.benchmark.runtime.seeding import Stream
from graphtextack.benchmark.scoring.inductive import create_inductive_inputs
from plugins import run_grid


def alter_test_nodes(context):
    """Return the graph of `context` with other features and further edges at every test node."""
    graph = context.graph
    test_nodes = context.split.test_nodes
    features = graph.x.copy()
    features[test_nodes] = 5 - 3 * features[test_nodes]
    new_edges = np.stack(
        [test_nodes, np.resize(context.split.supervision.train_nodes, len(test_nodes))], axis=1
    )
    return graph.with_edges(np.concatenate([graph.edges, new_edges])).with_features(features)


def has_equal_weights_after_altering_test_nodes(context):
    first, second = (
        context.fit_victim(graph, context.split.supervision, Stream.ATTACKED_VICTIM).model.state_dict()
        for graph in (context.graph, alter_test_nodes(context))
    )
    return all(torch.equal(first[key], second[key]) for key in first)


@pytest.mark.parametrize(
    ("target", "defense"),
    [
        *[(target, "none") for target in ("gcn", "sage", "gcn-tuned")],
        *[("gcn", defense) for defense in ("cosine-prune", "duplicate-filter", "sentinel", "gnnguard")],
        *[("gcn", defense) for defense in ("robust-gcn", "soft-median", "svd", "adversarial-training")],
    ],
)
def test_inductive_weights_do_not_depend_on_test_nodes(target, defense):
    context = create_test_context(target=f"{target}:epochs=6,width=8", defense=defense)
    assert has_equal_weights_after_altering_test_nodes(replace(context, is_inductive=True))
    assert not has_equal_weights_after_altering_test_nodes(context)


def test_training_graph_has_train_edges_and_validation_graph_adds_validation_edges():
    graph = create_path_graph(6)
    labels = np.zeros(3, np.int64)
    supervision = Supervision(np.array([1, 2, 5]), labels, np.array([3]), labels[:1], 2)

    training_graph, inductive = create_inductive_inputs(graph, supervision)

    np.testing.assert_array_equal(training_graph.x, graph.x[[1, 2, 3, 5]])
    assert training_graph.edges.tolist() == [[0, 1]]
    assert inductive.validation_graph.edges.tolist() == [[0, 1], [1, 2]]
    assert inductive.train_nodes.tolist() == [0, 1, 3]
    assert inductive.validation_nodes.tolist() == [2]


def test_grb_run_does_not_reuse_the_transductive_victim():
    together = run_grid(attack="random", threat_model=["standard", "grb"])
    standard_f1, grb_f1 = together.clean_macro_f1
    assert standard_f1 != grb_f1
