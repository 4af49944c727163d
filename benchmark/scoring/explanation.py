"""The effect of one perturbation on each node's predicted class."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from graphtextack.benchmark.contracts.perturbation import Perturbation
from graphtextack.benchmark.contracts.setting import SETTINGS, SettingName
from graphtextack.benchmark.graphs.arrays import Bools, Ints
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.runtime.hardware import use_single_thread
from graphtextack.benchmark.scoring.context import EvaluationContext
from graphtextack.benchmark.scoring.perturbed_graph import apply_perturbation
from graphtextack.benchmark.scoring.refitting import fit_victim_pairs
from graphtextack.benchmark.store.perturbations import PerturbationCodec
from graphtextack.benchmark.store.record import Record, Run

# In the ranking of changes, the weight of a flipped neighbour relative to a flipped affected node.
_NEIGHBOUR_WEIGHT = 0.5


class IndexedChange(NamedTuple):
    """The index of a change in its perturbation, and the original nodes whose edges or text it modifies."""

    change_index: int
    affected_nodes: list[int]


@dataclass(frozen=True)
class RunExplanation:
    """The predicted classes before and after a run's perturbation.

    `perturbed_graph` has its new nodes last. The arrays have an entry per original node.
    """

    record: Record
    setting: SettingName
    perturbation: Perturbation
    clean_graph: Graph
    perturbed_graph: Graph
    node_ids: tuple[str, ...]
    class_names: tuple[str, ...]
    labels: Ints
    clean_classes: Ints
    attacked_classes: Ints
    is_scored: Bools

    @classmethod
    def from_run(cls, context: EvaluationContext, run: Run) -> RunExplanation:
        """Recompute the predictions of `run` in `context`, for its first setting and its first refit."""
        split = context.split
        setting = next(iter(run.record.scores))
        perturbation = PerturbationCodec(split.ids, split.graph.texts).deserialize_perturbation(
            run.perturbation or ""
        )
        node_count = context.graph.num_nodes
        with use_single_thread():
            perturbed = apply_perturbation(context, perturbation)
            (pair,) = fit_victim_pairs(context, perturbed, SETTINGS[setting], refit_count=1)
            clean_classes = pair.clean.predict_probabilities(context.graph).argmax(1)
            attacked_classes = pair.attacked.predict_probabilities(perturbed.graph).argmax(1)
        return cls(
            record=run.record,
            setting=setting,
            perturbation=perturbation,
            clean_graph=context.graph,
            perturbed_graph=perturbed.graph.reorder_nodes(perturbed.positions),
            node_ids=split.ids,
            class_names=context.data.class_names,
            labels=context.data.labels[split.order],
            clean_classes=clean_classes,
            attacked_classes=attacked_classes[perturbed.positions[:node_count]],
            is_scored=np.isin(np.arange(node_count), split.test_nodes),
        )

    @property
    def is_flipped(self) -> Bools:
        """For each original node, whether it is scored and the perturbation changes its predicted class."""
        return self.is_scored & (self.clean_classes != self.attacked_classes)

    def select_top_changes(self, count: int) -> list[IndexedChange]:
        """Return the index and the affected nodes of the `count` changes with the most flipped nodes nearby."""
        is_flipped = self.is_flipped
        flipped_neighbour_counts = self.clean_graph.adjacency() @ is_flipped.astype(float)
        nearby_flips = is_flipped + _NEIGHBOUR_WEIGHT * flipped_neighbour_counts
        changes = [
            IndexedChange(index, list(self.perturbation.get_affected_nodes(index)))
            for index in range(len(self.perturbation))
        ]
        changes.sort(key=lambda change: -nearby_flips[change.affected_nodes].sum())
        return changes[: max(count, 0)]
