"""Statistics of how detectable an injection is."""

from __future__ import annotations

from collections import Counter

import numpy as np

from graphtextack.benchmark.graphs.arrays import Floats, Ints
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.graphs.similarity import compute_pair_dots, normalize_rows
from graphtextack.benchmark.store.record import Stealth


def measure_stealth(clean: Graph, attacked: Graph, new_nodes: Ints) -> Stealth | None:
    """Compare the graph `attacked`, whose injected nodes have the indices `new_nodes`, with the graph `clean`.

    Cosine similarities are between features centred by the mean of `clean`. Returns None if no new node has
    an edge.
    """
    is_new = np.isin(np.arange(attacked.num_nodes), new_nodes)
    has_edge = attacked.degrees > 0
    if not (is_new & has_edge).any():
        return None
    unit_features = normalize_rows(attacked.x - clean.x.mean(0))
    edge_cosines = compute_pair_dots(unit_features, attacked.rows, attacked.indices)
    is_new_edge = is_new[attacked.rows] | is_new[attacked.indices]
    # The detector scores a node by its negated mean similarity to its neighbours.
    cosine_sums = np.bincount(attacked.rows, edge_cosines, attacked.num_nodes)
    anomaly_scores = -cosine_sums / np.maximum(attacked.degrees, 1)
    return Stealth(
        similarity_shift=float(edge_cosines[is_new_edge].mean() - edge_cosines[~is_new_edge].mean()),
        duplicate_share=_compute_duplicate_share(attacked, new_nodes),
        degree_distance=_compute_degree_distance(clean, attacked),
        detector_auc=compute_auc(anomaly_scores[is_new & has_edge], anomaly_scores[~is_new & has_edge]),
    )


def compute_auc(positives: Floats, negatives: Floats) -> float:
    """Return the ROC AUC: the probability that one of `positives` exceeds one of `negatives`. A tie counts half."""
    # This equals `sklearn.metrics.roc_auc_score`, whose import costs about 1 s of CPU time in each worker.
    sorted_negatives = np.sort(negatives)
    lower_counts = np.searchsorted(sorted_negatives, positives, "left")
    lower_or_equal_counts = np.searchsorted(sorted_negatives, positives, "right")
    return float((lower_counts + lower_or_equal_counts).mean() / 2 / len(negatives))


def _compute_duplicate_share(graph: Graph, nodes: Ints) -> float:
    """Return the fraction of `nodes` whose text, or else feature vector, equals another node's in `graph`."""
    texts = graph.texts or [""] * graph.num_nodes
    contents = [text or row.tobytes() for text, row in zip(texts, graph.x, strict=True)]
    content_counts = Counter[object](contents)
    return float(np.mean([content_counts[contents[node]] > 1 for node in nodes.tolist()]))


def _compute_degree_distance(clean: Graph, attacked: Graph) -> float:
    """Return the Kolmogorov-Smirnov statistic between the degrees of `clean` and of its supergraph `attacked`."""
    # This equals `scipy.stats.ks_2samp`, whose import costs about 0.7 s of CPU time in each worker.
    bin_count = attacked.degrees.max() + 1
    clean_cdf = np.bincount(clean.degrees, minlength=bin_count).cumsum() / clean.num_nodes
    attacked_cdf = np.bincount(attacked.degrees, minlength=bin_count).cumsum() / attacked.num_nodes
    return float(np.abs(clean_cdf - attacked_cdf).max())
