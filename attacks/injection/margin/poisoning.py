"""The poisoning phase of `margin`: linking training nodes to content of another class."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.sparse

from graphtextack.attacks.injection.margin.content_selection import compute_log_probabilities
from graphtextack.attacks.injection.margin.edge_selection import Objective, restrict_columns
from graphtextack.attacks.injection.margin.state import MarginAttackState, SelectedNode
from graphtextack.benchmark.graphs.arrays import Floats, Ints

# The edges needed to saturate the poisoned classes may be at most this multiple of the edge budget.
_MAX_COST_RATIO = 1.15
# A class receives edges until it has this multiple of `saturation` per training node.
_MAX_SATURATION_RATIO = 1.5
# The phase ends at a degree that is larger than this multiple of the class's number of training nodes.
_MAX_DEGREE_PER_TRAINING_NODE = 2
# Poisoning is effective if `saturation` edges reduce a node's margin by at least this fraction of the mean margin.
_MIN_RELATIVE_MARGIN_SHIFT = 0.3
# The quantile of the budget's degrees at which the effect of poisoning is probed.
_PROBE_DEGREE_QUANTILE = 0.75
# A lower bound on the mean margin, which is a divisor.
_MIN_MEAN_MARGIN = 1e-3


@dataclass
class _PoisonedClass:
    """A class whose `train_nodes` are linked to content of `target_class`, by `edge_count` edges so far."""

    train_nodes: Ints
    target_class: int
    objective: Objective
    edge_count: int = 0


def poison_training_nodes(
    state: MarginAttackState, degrees: list[int], saturation: float, *, only_if_effective: bool
) -> list[int]:
    """Commit new nodes that are linked to training nodes, and return the unused degrees.

    Args:
        state: Selects and records the new nodes.
        degrees: The available degrees in ascending order. The smallest are used first.
        saturation: The intended number of new edges per poisoned training node.
        only_if_effective: Whether to commit nothing if probe queries show too small an effect on the victim.
    """
    poisoned_classes = _create_poisoned_classes(state, sum(degrees), saturation)
    if not poisoned_classes:
        return degrees
    if only_if_effective:
        gain_per_edge = _measure_gain_per_edge(state, poisoned_classes, degrees)
        if gain_per_edge * saturation < _MIN_RELATIVE_MARGIN_SHIFT:
            return degrees

    for index, degree in enumerate(degrees):
        poisoned_class = min(poisoned_classes, key=_compute_edges_per_node)
        node_count = len(poisoned_class.train_nodes)
        is_saturated = poisoned_class.edge_count >= _MAX_SATURATION_RATIO * saturation * node_count
        if is_saturated or degree > _MAX_DEGREE_PER_TRAINING_NODE * node_count:
            return degrees[index:]
        poisoned_class.edge_count += degree
        state.commit(_select_poisoning_node(state, poisoned_class, degree).new_node)
    return []


def _create_poisoned_classes(
    state: MarginAttackState, edge_budget: int, saturation: float
) -> list[_PoisonedClass]:
    """Choose the classes to poison, those with the most predicted scored nodes first, and their target classes."""
    view = state.view
    class_sizes = np.bincount(state.labels[view.scored_nodes], minlength=view.num_classes)
    labels_by_size = np.argsort(-class_sizes, kind="stable").tolist()
    train_nodes_by_label = {label: view.train_nodes[view.train_labels == label] for label in labels_by_size}
    poisoned_labels = _select_affordable_labels(train_nodes_by_label, edge_budget, saturation)

    # Each poisoned class targets the next in a cycle. A single poisoned class targets the largest other class.
    cycle = poisoned_labels
    if len(poisoned_labels) == 1:
        cycle = list(dict.fromkeys([*poisoned_labels, *labels_by_size]))
    poisoned_classes = []
    for index, label in enumerate(poisoned_labels):
        train_nodes = train_nodes_by_label[label]
        target_class = cycle[(index + 1) % len(cycle)]
        objective = _create_margin_objective(state.clean_log_probabilities, train_nodes, label, target_class)
        poisoned_classes.append(_PoisonedClass(train_nodes, target_class, objective))
    return poisoned_classes


def _select_affordable_labels(
    train_nodes_by_label: dict[int, Ints], edge_budget: int, saturation: float
) -> list[int]:
    """Select labels greedily, in the order of `train_nodes_by_label`, while `edge_budget` can saturate them."""
    # At least half of the classes stay unpoisoned, so that the scored nodes can be misclassified into them.
    max_label_count = len(train_nodes_by_label) // 2
    selected_labels: list[int] = []
    selected_node_count = 0
    for label, train_nodes in train_nodes_by_label.items():
        edge_cost = saturation * (selected_node_count + len(train_nodes))
        is_affordable = edge_cost <= _MAX_COST_RATIO * edge_budget
        if len(train_nodes) and is_affordable and len(selected_labels) < max_label_count:
            selected_labels.append(label)
            selected_node_count += len(train_nodes)
    return selected_labels


def _create_margin_objective(
    clean_log_probabilities: Floats, train_nodes: Ints, label: int, target_class: int
) -> Objective:
    """Return an objective that increases as `train_nodes` move from `label` toward `target_class`.

    The shift is relative to the nodes' mean clean margin, and has diminishing returns for each node.
    """
    clean_margins = clean_log_probabilities[:, label] - clean_log_probabilities[:, target_class]
    mean_margin = max(float(clean_margins[train_nodes].mean()), _MIN_MEAN_MARGIN)

    def compute_objective(nodes: Ints, log_probabilities: Floats) -> Floats:
        margin_shifts = (
            clean_margins[nodes] - log_probabilities[:, label] + log_probabilities[:, target_class]
        )
        return np.arcsinh(margin_shifts / mean_margin)

    identity = scipy.sparse.eye_array(len(clean_margins))
    return Objective(compute_objective, restrict_columns(identity, train_nodes))


def _measure_gain_per_edge(
    state: MarginAttackState, poisoned_classes: list[_PoisonedClass], degrees: list[int]
) -> float:
    """Return the gain per edge of the best new node for a class, averaged over `poisoned_classes`."""
    smallest_class_size = min(len(poisoned_class.train_nodes) for poisoned_class in poisoned_classes)
    degree = min(degrees[int(_PROBE_DEGREE_QUANTILE * len(degrees))], smallest_class_size)
    gains = [
        _select_poisoning_node(state, poisoned_class, degree).gain for poisoned_class in poisoned_classes
    ]
    return float(np.mean(gains) / degree)


def _compute_edges_per_node(poisoned_class: _PoisonedClass) -> float:
    return poisoned_class.edge_count / len(poisoned_class.train_nodes)


def _select_poisoning_node(
    state: MarginAttackState, poisoned_class: _PoisonedClass, degree: int
) -> SelectedNode:
    """Select a new node for `poisoned_class`, preferring the training nodes whose margins have moved least."""
    train_nodes = poisoned_class.train_nodes
    objective = poisoned_class.objective
    log_probabilities = compute_log_probabilities(state.view.oracle.predictions(train_nodes))
    objective_values = objective.compute_objective(train_nodes, log_probabilities)
    ranked_nodes = train_nodes[np.argsort(objective_values, kind="stable")]
    return state.select_node(
        objective, {poisoned_class.target_class: ranked_nodes}, degree, fallback_nodes=state.view.scored_nodes
    )
