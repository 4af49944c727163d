"""TDGIA's edge selection, which WTGIA also uses."""

from __future__ import annotations

import heapq
import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from graphtextack.attacks.surrogate import Surrogate
from graphtextack.benchmark import Graph
from graphtextack.benchmark.graphs.arrays import Floats, Ints
from graphtextack.benchmark.nn.inference import predict_probabilities

EdgeRule = Literal["tdgia", "atdgia", "random"]

# The weights of the two degree terms of the defect score.
_INVERSE_DEGREE_WEIGHT = 0.9
_INVERSE_ROOT_DEGREE_WEIGHT = 0.1
# Added to a label's probability, so that the degree dominates the score of the rule "tdgia".
_PROBABILITY_OFFSET = 2


def split_batches(degrees: Sequence[int], batch_share: float) -> list[Sequence[int]]:
    """Return `degrees` as consecutive batches, each the fraction `batch_share` of it, rounded up."""
    batch_size = math.ceil(batch_share * len(degrees))
    return [degrees[start : start + batch_size] for start in range(0, len(degrees), batch_size)]


def compute_defect_scores(
    rule: EdgeRule, probabilities: Floats, labels: Ints, degrees: Ints, new_node_degree: float
) -> Floats:
    """Return each node's defect score. Nodes with higher scores are attacked first.

    Args:
        rule: "tdgia" prefers confident nodes; "atdgia" prefers correctly classified nodes of low confidence.
            Both prefer low degrees.
        probabilities: The nodes' class probabilities, of shape (nodes, classes).
        labels: The nodes' labels.
        degrees: The nodes' degrees, including the self-loop.
        new_node_degree: The number of edges of a new node.
    """
    label_probabilities = probabilities[np.arange(len(labels)), labels]
    if rule == "tdgia":
        confidence_factors = label_probabilities + _PROBABILITY_OFFSET
    else:
        confidence_factors = np.where(probabilities.argmax(1) == labels, 1 - label_probabilities, 0)
    root_degrees = np.sqrt(new_node_degree * degrees)
    degree_factors = _INVERSE_DEGREE_WEIGHT / degrees + _INVERSE_ROOT_DEGREE_WEIGHT / root_degrees
    return confidence_factors * degree_factors


def choose_edges(
    rule: EdgeRule,
    surrogate: Surrogate,
    graph: Graph,
    target_nodes: Ints,
    degrees: Sequence[int],
    rng: np.random.Generator,
) -> list[list[int]]:
    """Return the neighbours of each new node of a batch.

    The highest-scoring target nodes are shuffled and interleaved by label, so each new node is linked to several
    classes, and no target node is used twice before all have been used once.

    Args:
        rule: How to score the target nodes: "random", or a rule of `compute_defect_scores`.
        surrogate: Supplies the labels and the class probabilities.
        graph: The surrogate's graph, with the nodes of the earlier batches.
        target_nodes: The nodes to attack.
        degrees: The degree of each new node.
        rng: The source of randomness.
    """
    labels = surrogate.labels
    edge_count = sum(degrees)
    if rule == "random":
        scores: Floats = rng.random(len(target_nodes))
    else:
        probabilities = predict_probabilities(surrogate.model, graph, target_nodes)
        scores = compute_defect_scores(
            rule,
            probabilities,
            labels[target_nodes],
            graph.degrees[target_nodes] + 1,
            float(np.mean(degrees)),
        )
    best_targets = target_nodes[np.argsort(-scores, kind="stable")[:edge_count]]
    endpoints = _interleave_by_label(rng.permutation(best_targets), labels)

    # A new node with more edges than there are target nodes is also linked to other nodes.
    missing_count = max(degrees) - len(endpoints)
    if missing_count > 0:
        other_nodes = np.setdiff1d(np.arange(len(labels)), endpoints)
        endpoints += rng.permutation(other_nodes)[:missing_count].tolist()

    neighbour_arrays = np.split(np.resize(endpoints, edge_count), np.cumsum(degrees)[:-1])
    return [neighbours.tolist() for neighbours in neighbour_arrays]


def _interleave_by_label(nodes: Ints, labels: Ints) -> list[int]:
    """Reorder `nodes` so that each next node is from the class with the smallest fraction already taken."""
    keyed_buckets = []
    for label in np.unique(labels[nodes]):
        bucket = nodes[labels[nodes] == label].tolist()
        keyed_buckets.append([(index / len(bucket), node) for index, node in enumerate(bucket)])
    return [node for _, node in heapq.merge(*keyed_buckets)]
