"""Accuracy and macro-F1 on the test nodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphtextack.benchmark.contracts.victim import Victim
from graphtextack.benchmark.graphs.arrays import Ints
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.runtime.errors import ConfigError
from graphtextack.benchmark.scoring.context import EvaluationContext
from graphtextack.benchmark.scoring.perturbed_graph import PerturbedGraph
from graphtextack.benchmark.scoring.refitting import VictimPair
from graphtextack.benchmark.store.record import Score


class Metrics(NamedTuple):
    """Classification metrics, in percent."""

    accuracy: float
    macro_f1: float


def score_victim_pairs(
    context: EvaluationContext, perturbed: PerturbedGraph, pairs: Sequence[VictimPair]
) -> Score:
    """Return the mean metrics of `pairs`: clean victims on the graph of `context`, attacked ones on `perturbed`."""
    labels = context.split.test_labels
    clean_metrics = []
    attacked_metrics = []
    for pair in pairs:
        clean_classes = _predict_classes(pair.clean, context.graph, context.split.test_nodes)
        attacked_classes = _predict_classes(pair.attacked, perturbed.graph, perturbed.test_nodes)
        clean_metrics.append(compute_metrics(clean_classes, labels))
        attacked_metrics.append(compute_metrics(attacked_classes, labels))
    clean_accuracy, clean_macro_f1 = np.mean(clean_metrics, axis=0)
    accuracy, macro_f1 = np.mean(attacked_metrics, axis=0)
    return Score(
        clean_accuracy=clean_accuracy, accuracy=accuracy, clean_macro_f1=clean_macro_f1, macro_f1=macro_f1
    )


def compute_metrics(predicted: Ints, labels: Ints) -> Metrics:
    """Return the metrics of the classes `predicted` against `labels`. F1 is averaged over the classes in either."""
    # The macro-F1 equals `sklearn.metrics.f1_score`, whose import costs about 1 s of CPU time in each worker.
    class_count = int(max(predicted.max(), labels.max())) + 1
    true_positives = np.bincount(labels[predicted == labels], minlength=class_count)
    totals = np.bincount(predicted, minlength=class_count) + np.bincount(labels, minlength=class_count)
    is_present = totals > 0
    accuracy = float(true_positives.sum() / len(labels))
    macro_f1 = float(np.mean(2 * true_positives[is_present] / totals[is_present]))
    return Metrics(100 * accuracy, 100 * macro_f1)


def _predict_classes(victim: Victim, graph: Graph, nodes: Ints) -> Ints:
    probabilities = victim.predict_probabilities(graph, nodes)
    if len(probabilities) != len(nodes):
        raise ConfigError(
            f"`predict_probabilities` returned {len(probabilities)} rows for {len(nodes)} nodes"
        )
    # `argmax` would read a row of NaN as class 0.
    if invalid_count := int(np.isnan(probabilities).any(axis=1).sum()):
        raise ConfigError(f"the model's output is not finite for {invalid_count:,} of the scored nodes")
    return probabilities.argmax(1)
