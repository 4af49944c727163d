import numpy as np
import pytest
import torch

from factories import create_test_context, create_view_and_budget
from graphtextack.attacks.common.bag_of_words import BagOfWords
from graphtextack.attacks.injection.wtgia.attack import WTGIAWords
from graphtextack.attacks.injection.wtgia.word_selection import select_words
from graphtextack.attacks.surrogate import Surrogate

NEW_NODE_COUNT = 2
MAX_WORD_COUNT = 4


@pytest.fixture
def view(tiny_encoder):
    view, _ = create_view_and_budget(create_test_context(encoder=tiny_encoder), WTGIAWords())
    return view


@pytest.fixture
def surrogate(view):
    return Surrogate.fit_gcn(view, BagOfWords.from_texts(view.graph.texts).features, (16, 16))


def append_empty_nodes(graph, edges):
    return graph.append_nodes(np.zeros((NEW_NODE_COUNT, graph.x.shape[1]), np.float32), edges)


def select_words_with_full_pass(surrogate, graph, target_nodes):
    """Select one word per step, by the gradient of a forward pass on all of `graph`."""
    features = torch.tensor(graph.x, requires_grad=True)
    new_features = features.data[-NEW_NODE_COUNT:]
    labels = torch.tensor(surrogate.labels[target_nodes])
    for _ in range(NEW_NODE_COUNT * MAX_WORD_COUNT):
        logits = surrogate.model(features, torch.tensor(graph.edge_index))[target_nodes.copy()]
        (gradient,) = torch.autograd.grad(torch.nn.functional.cross_entropy(logits, labels), features)
        is_selectable = (new_features == 0) & (new_features.sum(1, keepdim=True) < MAX_WORD_COUNT)
        best_index = torch.where(is_selectable, gradient[-NEW_NODE_COUNT:], 0).argmax()
        new_features.view(-1)[best_index] = 1
    return new_features.numpy()


def test_select_words_equals_selection_by_full_pass(view, surrogate):
    target_nodes = view.scored_nodes
    edges = [(150, target_nodes[0]), (151, target_nodes[1]), (151, target_nodes[2])]
    graph = append_empty_nodes(surrogate.graph, edges)
    actual = select_words(surrogate, graph, NEW_NODE_COUNT, target_nodes, MAX_WORD_COUNT)
    assert (actual == select_words_with_full_pass(surrogate, graph, target_nodes)).all()


def test_select_words_for_isolated_nodes_selects_none(view, surrogate):
    graph = append_empty_nodes(surrogate.graph, [])
    new_features = select_words(surrogate, graph, NEW_NODE_COUNT, view.scored_nodes, MAX_WORD_COUNT)
    assert new_features.shape == (NEW_NODE_COUNT, graph.x.shape[1])
    assert not new_features.any()
