"""Layouts for a budget that has an edge for most scored nodes.

Adjacent nodes that move to different classes cancel each other, so these layouts move all nodes to one class, and
that class's own nodes to a second.
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from graphtextack.attacks.injection.adaptive_pgd.layout import Layout
from graphtextack.attacks.injection.adaptive_pgd.objective import FlipObjective
from graphtextack.benchmark.graphs.arrays import Ints

_MIN_EDGES_PER_SCORED_NODE = 0.5
_CLASS_PAIR_COUNT = 3


def create_covering_layouts(objective: FlipObjective, degrees: Ints) -> list[Layout]:
    """Return a layout with `degrees` for each of a few pairs of the largest classes that `objective` predicts.

    The list is empty if there are too few edges, or if a degree exceeds the number of scored nodes.
    """
    scored_nodes = objective.forward.scored_nodes
    edge_count = int(degrees.sum())
    if edge_count < _MIN_EDGES_PER_SCORED_NODE * len(scored_nodes) or degrees.max() > len(scored_nodes):
        return []
    edge_quotas = _distribute_edges(objective.forward.graph.degrees[scored_nodes], edge_count)
    labels = objective.predicted_classes[scored_nodes]
    # Vectors for a small class transfer poorly between models.
    classes = np.argsort(-np.bincount(labels, minlength=2), kind="stable").tolist()
    layouts = []
    for first_class, second_class in list(pairwise(classes))[:_CLASS_PAIR_COUNT]:
        wrong_classes = np.where(labels == first_class, second_class, first_class)
        layouts.append(_assign_edges(scored_nodes, wrong_classes, edge_quotas, degrees))
    return layouts


def _distribute_edges(node_degrees: Ints, edge_count: int) -> Ints:
    """Return each node's number of new edges: equal, with the remainder for the largest `node_degrees`.

    If `edge_count` is too small for one edge per node, the nodes of smallest degree get one.
    """
    base_count, remainder = divmod(edge_count, len(node_degrees))
    ranking = np.argsort(-node_degrees if base_count else node_degrees, kind="stable")
    edge_quotas = np.full(len(node_degrees), base_count)
    edge_quotas[ranking[:remainder]] += 1
    return edge_quotas


def _assign_edges(nodes: Ints, wrong_classes: Ints, edge_quotas: Ints, degrees: Ints) -> Layout:
    """Link a new node for each of `degrees` to `nodes` that have the same wrong class and remaining `edge_quotas`."""
    remaining_quotas = edge_quotas.copy()
    neighbours = []
    target_classes = []
    for degree in degrees:
        has_quota = remaining_quotas > 0
        target_class = np.bincount(wrong_classes, remaining_quotas * has_quota).argmax()
        # The last key is the primary one.
        selected = np.lexsort((-remaining_quotas, wrong_classes != target_class, ~has_quota))[:degree]
        remaining_quotas[selected] -= 1
        neighbours.append(nodes[selected])
        target_classes.append(target_class)
    return Layout(tuple(neighbours), np.array(target_classes))
