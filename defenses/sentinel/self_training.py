"""Sentinel's pseudo-labels, from a teacher that is fitted on the training nodes' features only."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from graphtextack.benchmark import Graph, Supervision
from graphtextack.benchmark.graphs.arrays import Floats
from graphtextack.benchmark.nn.sparse import normalize_adjacency

# The ridge penalty is the trace of the Gram matrix divided by this.
_RIDGE_TRACE_DIVISOR = 50
_EPSILON = 1e-9
_PAGERANK_ITERATIONS = 10
_TELEPORT_PROBABILITY = 0.15


def add_pseudo_labels(graph: Graph, supervision: Supervision, fraction: float) -> Supervision:
    """Return `supervision` with the most confidently labelled nodes of `graph` added to its training nodes.

    Confidence is the margin between the two highest class probabilities. The same `fraction` of the unlabelled
    nodes is selected from each predicted class, so that the easy classes are not overrepresented.
    """
    class_probabilities = predict_pseudo_labels(graph, supervision)
    labels = class_probabilities.argmax(1)
    sorted_probabilities = np.sort(class_probabilities, axis=1)
    margins = sorted_probabilities[:, -1] - sorted_probabilities[:, -2]
    labelled_nodes = np.concatenate([supervision.train_nodes, supervision.validation_nodes])
    unlabelled_nodes = np.setdiff1d(np.arange(graph.num_nodes), labelled_nodes)

    node_groups = [supervision.train_nodes]
    for label in range(supervision.num_classes):
        class_nodes = unlabelled_nodes[labels[unlabelled_nodes] == label]
        ranked_nodes = class_nodes[np.argsort(-margins[class_nodes], kind="stable")]
        node_groups.append(ranked_nodes[: int(fraction * len(class_nodes))])
    train_nodes = np.sort(np.concatenate(node_groups))
    labels[supervision.train_nodes] = supervision.train_labels
    return replace(supervision, train_nodes=train_nodes, train_labels=labels[train_nodes])


def predict_pseudo_labels(graph: Graph, supervision: Supervision) -> Floats:
    """Return the teacher's soft labels, of shape (nodes, classes). The rows are not normalized.

    A ridge regression from the features to the training labels of `supervision` gives initial probabilities,
    which personalized PageRank propagates over `graph`.
    """
    initial_probabilities = _predict_from_features(graph.x, supervision)
    adjacency = normalize_adjacency(graph)
    class_probabilities = initial_probabilities
    for _ in range(_PAGERANK_ITERATIONS):
        propagated = (1 - _TELEPORT_PROBABILITY) * (adjacency @ class_probabilities)
        class_probabilities = propagated + _TELEPORT_PROBABILITY * initial_probabilities
    return class_probabilities


def _predict_from_features(features: Floats, supervision: Supervision) -> Floats:
    """Return class probabilities from a ridge regression on `features`. Training nodes get their true label."""
    centred_features = features - features.mean(0)
    train_features = centred_features[supervision.train_nodes]
    one_hot_labels = np.eye(supervision.num_classes, dtype=np.float32)[supervision.train_labels]
    gram = train_features.T @ train_features
    ridge_penalty = np.trace(gram) / _RIDGE_TRACE_DIVISOR + _EPSILON
    coefficients = np.linalg.solve(
        gram + ridge_penalty * np.eye(len(gram), dtype=np.float32),
        train_features.T @ (one_hot_labels - one_hot_labels.mean(0)),
    )
    scores = centred_features @ coefficients
    class_probabilities = softmax(scores / (scores.std() + _EPSILON), axis=1)
    class_probabilities[supervision.train_nodes] = one_hot_labels
    return class_probabilities
