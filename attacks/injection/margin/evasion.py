"""The evasion phase of `margin`: flipping the predictions of scored nodes with small margins."""

from __future__ import annotations

import numpy as np
import scipy.sparse
from scipy.special import expit

from graphtextack.attacks.injection.margin.content_selection import compute_log_probabilities
from graphtextack.attacks.injection.margin.edge_selection import Objective, restrict_columns
from graphtextack.attacks.injection.margin.state import MarginAttackState
from graphtextack.benchmark.graphs.arrays import Floats, Ints

# The maximum numbers of scored nodes that are ranked, and of target classes that are probed, per new node.
_MAX_RANKED_NODE_COUNT = 4096
_MAX_TARGET_CLASS_COUNT = 8
# The slope of the sigmoid that turns a margin into a soft count of flips.
_FLIP_SIGMOID_SLOPE = 2
# Keeps the cost of each node that is not yet flipped positive.
_COST_OFFSET = 0.3
# The sigma of the log-normal noise on the costs, with which every node of low cost is eventually probed.
_COST_NOISE_SIGMA = 0.4


def flip_predictions(state: MarginAttackState, degrees: list[int], overshoot: float) -> None:
    """Commit to `state`, for each of `degrees`, the new node that most increases a soft count of flips.

    A scored node counts as half flipped at a margin of -`overshoot`, and is weighted by its clean confidence.
    """
    objective = _create_flip_objective(state, overshoot)
    all_nodes = np.arange(state.view.graph.num_nodes)
    for degree in degrees:
        ranked_nodes_by_class = _rank_scored_nodes(state, overshoot)
        selected = state.select_node(objective, ranked_nodes_by_class, degree, fallback_nodes=all_nodes)
        state.commit(selected.new_node)


def _create_flip_objective(state: MarginAttackState, overshoot: float) -> Objective:
    """Return the soft count of flips. An edge is credited with its endpoint and the endpoint's neighbours."""
    graph = state.view.graph
    clean_confidence = np.exp(state.clean_log_probabilities.max(1))

    def compute_objective(nodes: Ints, log_probabilities: Floats) -> Floats:
        margins = _compute_margins(log_probabilities, state.labels[nodes])
        return clean_confidence[nodes] * expit(-_FLIP_SIGMOID_SLOPE * (margins + overshoot))

    closed_neighbourhoods = graph.adjacency() + scipy.sparse.eye_array(graph.num_nodes)
    return Objective(compute_objective, restrict_columns(closed_neighbourhoods, state.view.scored_nodes))


def _rank_scored_nodes(state: MarginAttackState, overshoot: float) -> dict[int, Ints]:
    """Return, for the target classes of lowest cost, the scored nodes in ascending order of cost."""
    nodes = state.view.scored_nodes
    if len(nodes) > _MAX_RANKED_NODE_COUNT:
        nodes = state.rng.choice(nodes, _MAX_RANKED_NODE_COUNT, replace=False)
    costs = _estimate_flip_costs(state, nodes, overshoot)
    class_scores = (1 / costs**2).sum(0)
    target_classes = np.argsort(-class_scores, kind="stable")[:_MAX_TARGET_CLASS_COUNT].tolist()
    return {label: nodes[np.argsort(costs[:, label], kind="stable")] for label in target_classes}


def _estimate_flip_costs(state: MarginAttackState, nodes: Ints, overshoot: float) -> Floats:
    """Return the noisy cost of flipping each of `nodes` into each class, of shape (nodes, classes).

    The cost is infinite for a node's label, and for a node whose margin is already below -`overshoot`.
    """
    log_probabilities = compute_log_probabilities(state.view.oracle.predictions(nodes))
    labels = state.labels[nodes]
    rows = np.arange(len(nodes))
    gaps = log_probabilities[rows, labels][:, None] - log_probabilities + overshoot + _COST_OFFSET
    # A GCN weights an edge by the inverse square root of its endpoint's degree.
    degree_factors = np.sqrt(state.view.graph.degrees[nodes] + 1)[:, None]
    costs = gaps * degree_factors * state.rng.lognormal(0, _COST_NOISE_SIGMA, gaps.shape)
    costs[_compute_margins(log_probabilities, labels) < -overshoot] = np.inf
    costs[rows, labels] = np.inf
    return costs


def _compute_margins(log_probabilities: Floats, labels: Ints) -> Floats:
    """Return, for each row, the log-probability of its label minus the largest of the other classes."""
    rows = np.arange(len(labels))
    other_log_probabilities = log_probabilities.copy()
    other_log_probabilities[rows, labels] = -np.inf
    return log_probabilities[rows, labels] - other_log_probabilities.max(1)
