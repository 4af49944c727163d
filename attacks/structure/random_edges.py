"""The two random baselines of the GraphTextack paper's Table 4. Both lower homophily (Zhu et al. 2022)."""

from __future__ import annotations

import numpy as np

from graphtextack.attacks.common.bag_of_words import predict_labels
from graphtextack.benchmark import EdgeFlips, FlipBudget, Graph, StructureAttack, View
from graphtextack.benchmark.graphs.arrays import Ints
from graphtextack.benchmark.graphs.graph import decode_edges, encode_edges

# Each round of rejection sampling draws this many node pairs per requested edge, plus a constant number.
_SAMPLES_PER_EDGE = 2
_EXTRA_SAMPLES = 64


class AddEdges(StructureAttack):
    """Adds random edges between nodes of different classes.

    Adaptation: classes are a bag-of-words surrogate's predictions, not the true labels.
    """

    name = "add-edges"

    def run(self, view: View, budget: FlipBudget, rng: np.random.Generator) -> EdgeFlips:
        """Return up to `budget.flips` inter-class non-edges of `view.graph`, drawn with `rng`."""
        labels = predict_labels(view)
        node_count = view.graph.num_nodes
        flip_count = min(budget.flips, _count_inter_class_non_edges(view.graph, labels))
        sample_size = _SAMPLES_PER_EDGE * flip_count + _EXTRA_SAMPLES
        existing_keys = encode_edges(view.graph.edges, node_count)
        added_keys = np.empty(0, np.int64)
        while len(added_keys) < flip_count:
            pairs = np.sort(rng.integers(node_count, size=(2, sample_size)), axis=0).T
            inter_class_keys = encode_edges(pairs[labels[pairs[:, 0]] != labels[pairs[:, 1]]], node_count)
            new_keys = np.setdiff1d(inter_class_keys, np.concatenate([existing_keys, added_keys]))
            missing_count = flip_count - len(added_keys)
            added_keys = np.concatenate([added_keys, rng.permutation(new_keys)[:missing_count]])
        return EdgeFlips(decode_edges(added_keys, node_count))


class RemoveEdges(StructureAttack):
    """Removes random edges between nodes of the same class.

    Adaptation: classes are a bag-of-words surrogate's predictions, not the true labels.
    """

    name = "remove-edges"

    def run(self, view: View, budget: FlipBudget, rng: np.random.Generator) -> EdgeFlips:
        """Return up to `budget.flips` intra-class edges of `view.graph`, drawn with `rng`."""
        endpoint_labels = predict_labels(view)[view.graph.edges]
        intra_class_edges = view.graph.edges[endpoint_labels[:, 0] == endpoint_labels[:, 1]]
        return EdgeFlips(rng.permutation(intra_class_edges)[: budget.flips])


def _count_inter_class_non_edges(graph: Graph, labels: Ints) -> int:
    """Return the number of node pairs of `graph` that have different `labels` and no edge."""
    pair_count = (graph.num_nodes**2 - (np.bincount(labels) ** 2).sum()) // 2
    endpoint_labels = labels[graph.edges]
    edge_count = (endpoint_labels[:, 0] != endpoint_labels[:, 1]).sum()
    return int(pair_count - edge_count)
