"""The pairing of each result in the GraphTextack paper with the corresponding run groups."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from graphtextack.benchmark.contracts.setting import SettingName
from graphtextack.benchmark.contracts.threat_model import STANDARD_LABEL
from graphtextack.benchmark.runtime.grouping import group_by
from graphtextack.leaderboard.analysis.aggregation import ComparisonGroup, RunGroup
from graphtextack.leaderboard.analysis.paper_results import PaperResult
from graphtextack.leaderboard.analysis.selection import select_main_group

# Two drops agree if they differ by at most this many points.
AGREEMENT_TOLERANCE = 2.0

# It is smaller than the paper's feature-level target, so its runs do not reproduce a result.
_SUBSTITUTE_TARGET = "gcn"
# It lacks WTGIA's language model, so its drops are not comparable.
_SUBSTITUTE_ATTACK = "wtgia-words"
# The paper's label for whichever text attack is the strongest.
_BEST_TEXT_ATTACK = "best-text"

# The labels here for each target of the paper, the most similar first.
_TARGET_LABELS = {"ofa": ("ofa-published", "ofa"), "gcn-tuned": ("gcn-tuned", _SUBSTITUTE_TARGET)}
_ABLATION_LABELS = {
    "graphtextack without crossover": ("graphtextack:crossover=0",),
    "graphtextack without mutation": ("graphtextack:mutation=0",),
    "graphtextack without pred. shift": ("graphtextack:alpha=0",),
    "graphtextack without pagerank": ("graphtextack:beta=0",),
}
# The labels here for each attack that the paper names differently, in order of preference.
_ATTACK_LABELS: dict[str, tuple[str, ...]] = {**_ABLATION_LABELS, "wtgia": ("wtgia", _SUBSTITUTE_ATTACK)}


class VictimPair(NamedTuple):
    """A data set, a target of the paper, and the target that it is compared with."""

    dataset: str
    paper_target: str
    target: str

    @property
    def is_substitute(self) -> bool:
        """Whether `target` has a different architecture from `paper_target`."""
        return self.target == _SUBSTITUTE_TARGET


@dataclass(frozen=True)
class PaperComparison:
    """A result of the paper and the corresponding run group in each setting that has one; at least one."""

    paper_result: PaperResult
    run_groups: dict[SettingName, RunGroup]

    @property
    def first_run_group(self) -> RunGroup:
        return next(iter(self.run_groups.values()))

    @property
    def victims(self) -> VictimPair:
        target = self.first_run_group.config.target.label
        return VictimPair(self.paper_result.dataset, self.paper_result.target, target)

    @property
    def is_comparable(self) -> bool:
        """Whether the attack and its budget are the paper's. The paper's text attacks have no budget."""
        has_budget = self.paper_result.budget is not None
        return has_budget and self.first_run_group.config.attack.name != _SUBSTITUTE_ATTACK

    @property
    def is_ablation(self) -> bool:
        return self.paper_result.attack in _ABLATION_LABELS

    def compute_gap(self, setting: SettingName) -> float:
        """Return the mean drop in `setting` minus the paper's drop, in points."""
        return self.run_groups[setting].mean_drop - self.paper_result.drop

    def is_in_agreement(self, setting: SettingName) -> bool:
        """Return whether the drop in `setting` is comparable with the paper's and within the tolerance."""
        return self.is_comparable and abs(self.compute_gap(setting)) <= AGREEMENT_TOLERANCE


def match_paper_results(
    paper_results: Sequence[PaperResult], comparison_groups: Sequence[ComparisonGroup]
) -> list[PaperComparison]:
    """Return a comparison for each attack in `paper_results` and each target with runs in `comparison_groups`."""
    groups_by_victim = _index_undefended_run_groups(comparison_groups)
    comparisons = []
    for paper_result in paper_results:
        if paper_result.is_clean:
            continue
        for target in _TARGET_LABELS[paper_result.target]:
            candidates = groups_by_victim.get((paper_result.dataset, target), [])
            if run_groups := _match_run_groups(paper_result, candidates):
                comparisons.append(PaperComparison(paper_result, run_groups))
    return comparisons


def _index_undefended_run_groups(
    comparison_groups: Sequence[ComparisonGroup],
) -> dict[tuple[str, str], list[RunGroup]]:
    """Return the run groups by data set and target label, with those of the main groups last."""
    ordered_groups = sorted(
        comparison_groups, key=lambda group: group is select_main_group(comparison_groups, group.facets)
    )
    run_groups = [
        run_group
        for comparison_group in ordered_groups
        for run_group in comparison_group.run_groups
        if not run_group.config.is_defended and run_group.config.threat_model == STANDARD_LABEL
    ]
    return group_by(run_groups, lambda group: (group.config.dataset.label, group.config.target.label))


def _match_run_groups(
    paper_result: PaperResult, run_groups: Sequence[RunGroup]
) -> dict[SettingName, RunGroup]:
    """Return the run group for `paper_result` in each setting. Of several candidates, the last is chosen."""
    candidates = _select_candidates(paper_result, run_groups)
    if paper_result.attack == _BEST_TEXT_ATTACK:
        return {run_group.setting: run_group for run_group in candidates}
    groups_by_label = group_by(candidates, lambda run_group: run_group.config.attack.label)
    for label in _ATTACK_LABELS.get(paper_result.attack, (paper_result.attack,)):
        if label in groups_by_label:
            return {run_group.setting: run_group for run_group in groups_by_label[label]}
    return {}


def _select_candidates(paper_result: PaperResult, run_groups: Sequence[RunGroup]) -> list[RunGroup]:
    """Return the run groups at the budget of `paper_result`, or else the text attacks by ascending drop."""
    if paper_result.budget is not None:
        return [run_group for run_group in run_groups if run_group.config.budget == paper_result.budget]
    text_groups = [run_group for run_group in run_groups if run_group.config.family == "text"]
    return sorted(text_groups, key=lambda run_group: run_group.mean_drop)
