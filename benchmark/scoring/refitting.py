"""The victims that are evaluated on a perturbed graph in a setting, each paired with its clean reference."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from graphtextack.benchmark.contracts.setting import Setting
from graphtextack.benchmark.contracts.victim import Victim
from graphtextack.benchmark.graphs.arrays import Ints, freeze_array
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.graphs.supervision import Supervision
from graphtextack.benchmark.runtime.seeding import list_refit_streams
from graphtextack.benchmark.scoring.context import EvaluationContext
from graphtextack.benchmark.scoring.perturbed_graph import PerturbedGraph


class VictimPair(NamedTuple):
    """A victim for the clean graph and one for the perturbed graph, fitted with the same random stream."""

    clean: Victim
    attacked: Victim


def fit_victim_pairs(
    context: EvaluationContext, perturbed: PerturbedGraph, setting: Setting, refit_count: int
) -> list[VictimPair]:
    """Return the victims that `setting` evaluates on the clean graph of `context` and on `perturbed`.

    These are `refit_count` pairs if `setting` retrains, and otherwise the attacked victim paired with itself.
    """
    if not setting.retrains:
        victim = context.get_clean_victim()
        return [VictimPair(victim, victim)]
    supervision = _create_supervision(context, perturbed, setting)
    return [
        VictimPair(context.get_clean_victim(stream), context.fit_victim(perturbed.graph, supervision, stream))
        for stream in list_refit_streams(refit_count)
    ]


def _create_supervision(
    context: EvaluationContext, perturbed: PerturbedGraph, setting: Setting
) -> Supervision:
    clean = context.split.supervision
    nodes = perturbed.positions[clean.train_nodes]
    labels = clean.train_labels
    if setting.label_offset is not None and len(perturbed.new_nodes):
        new_labels = (_classify_new_nodes(context, perturbed) + setting.label_offset) % clean.num_classes
        nodes = np.concatenate([nodes, perturbed.new_nodes])
        labels = np.concatenate([labels, new_labels])
    order = np.argsort(nodes)
    return replace(
        clean,
        train_nodes=freeze_array(nodes[order]),
        train_labels=freeze_array(labels[order]),
        validation_nodes=freeze_array(perturbed.positions[clean.validation_nodes]),
    )


def _classify_new_nodes(context: EvaluationContext, perturbed: PerturbedGraph) -> Ints:
    """Return the class that the attacked victim predicts for each new node without its edges."""
    features = perturbed.graph.x[perturbed.new_nodes]
    isolated_nodes = Graph.from_edges(len(features), [], features=features)
    return context.get_clean_victim().predict_probabilities(isolated_nodes).argmax(1)
