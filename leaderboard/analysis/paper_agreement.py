"""Statistics on the agreement between the published results and those of the GraphTextack paper."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from graphtextack.benchmark.contracts.setting import SETTING_NAMES, SettingName
from graphtextack.benchmark.runtime.grouping import group_by
from graphtextack.leaderboard.analysis.aggregation import ComparisonGroup
from graphtextack.leaderboard.analysis.costs import compute_costs
from graphtextack.leaderboard.analysis.paper_matching import (
    AGREEMENT_TOLERANCE,
    PaperComparison,
    VictimPair,
    match_paper_results,
)
from graphtextack.leaderboard.analysis.paper_results import PaperResult, load_paper_results

# The clean accuracies come from the main tables, 2 and 6. Some of those in this table differ from them.
_SECONDARY_TABLE = "4"


@dataclass(frozen=True)
class Agreement:
    """The comparable drops in one setting, counted by how they relate to the paper's. `mean_gap` is in points."""

    setting: SettingName
    agreeing_count: int
    weaker_count: int
    stronger_count: int
    mean_gap: float


@dataclass(frozen=True)
class GraphTextackRanks:
    """GraphTextack's ranks, from 1, among `attack_count` comparable injection attacks at its largest budget."""

    setting: SettingName
    budget: float | None
    attack_count: int
    by_paper_drop: int
    by_drop: int
    by_speed: int


@dataclass(frozen=True)
class VictimSummary:
    """All comparisons for one pair of victims, with their statistics. Accuracies are in percent."""

    victims: VictimPair
    comparisons: list[PaperComparison]
    paper_clean_accuracy: float
    clean_accuracies: list[float]
    agreements: list[Agreement]
    graphtextack_ranks: list[GraphTextackRanks]


@dataclass(frozen=True)
class PaperCoverage:
    """The number of attack results for one victim of the paper, and of those without a run on its target."""

    dataset: str
    target: str
    result_count: int
    missing_count: int


@dataclass(frozen=True)
class PaperSummary:
    victim_summaries: list[VictimSummary]
    coverages: list[PaperCoverage]


def compare_with_paper(comparison_groups: Sequence[ComparisonGroup]) -> PaperSummary:
    """Compare the undefended run groups of `comparison_groups` with the results of the paper."""
    paper_results = load_paper_results()
    comparisons = match_paper_results(paper_results, comparison_groups)
    victim_summaries = [
        _summarize_victim(victim_comparisons, paper_results)
        for victim_comparisons in group_by(comparisons, lambda comparison: comparison.victims).values()
    ]
    return PaperSummary(victim_summaries, _compute_paper_coverage(paper_results, comparisons))


def _summarize_victim(
    comparisons: list[PaperComparison], paper_results: Sequence[PaperResult]
) -> VictimSummary:
    victims = comparisons[0].victims
    distinct_comparisons = _select_distinct_comparisons(comparisons)
    return VictimSummary(
        victims=victims,
        comparisons=comparisons,
        paper_clean_accuracy=_find_paper_clean_accuracy(victims, paper_results),
        clean_accuracies=comparisons[0].first_run_group.clean_accuracies,
        agreements=_compute_agreements(distinct_comparisons),
        graphtextack_ranks=_rank_graphtextack(distinct_comparisons),
    )


def _select_distinct_comparisons(comparisons: Sequence[PaperComparison]) -> list[PaperComparison]:
    """Return the comparable `comparisons`, with only the first of a result that several tables repeat."""
    comparisons_by_run = group_by(
        (comparison for comparison in comparisons if comparison.is_comparable),
        lambda comparison: (comparison.paper_result.attack, comparison.paper_result.budget),
    )
    return [duplicates[0] for duplicates in comparisons_by_run.values()]


def _find_paper_clean_accuracy(victims: VictimPair, paper_results: Sequence[PaperResult]) -> float:
    accuracies = {
        (result.dataset, result.target): result.accuracy
        for result in paper_results
        if result.is_clean and result.table != _SECONDARY_TABLE
    }
    return accuracies[victims.dataset, victims.paper_target]


def _compute_agreements(comparisons: Sequence[PaperComparison]) -> list[Agreement]:
    agreements = []
    for setting in SETTING_NAMES:
        gaps = [
            comparison.compute_gap(setting) for comparison in comparisons if setting in comparison.run_groups
        ]
        if not gaps:
            continue
        weaker_count = sum(gap < -AGREEMENT_TOLERANCE for gap in gaps)
        stronger_count = sum(gap > AGREEMENT_TOLERANCE for gap in gaps)
        agreeing_count = len(gaps) - weaker_count - stronger_count
        agreements.append(Agreement(setting, agreeing_count, weaker_count, stronger_count, fmean(gaps)))
    return agreements


def _rank_graphtextack(comparisons: Sequence[PaperComparison]) -> list[GraphTextackRanks]:
    """Return GraphTextack's ranks in each setting that it has at its largest budget."""
    injections = [
        comparison
        for comparison in comparisons
        if comparison.first_run_group.is_injection and not comparison.is_ablation
    ]
    candidates = [comparison for comparison in injections if comparison.paper_result.attack == "graphtextack"]
    if not candidates:
        return []
    graphtextack = max(candidates, key=lambda comparison: comparison.paper_result.budget or 0)
    return [_rank_in_setting(graphtextack, injections, setting) for setting in graphtextack.run_groups]


def _rank_in_setting(
    graphtextack: PaperComparison, injections: Sequence[PaperComparison], setting: SettingName
) -> GraphTextackRanks:
    budget = graphtextack.paper_result.budget
    competitors = [
        comparison
        for comparison in injections
        if comparison.paper_result.budget == budget and setting in comparison.run_groups
    ]
    paper_drop = graphtextack.paper_result.drop
    drop = graphtextack.run_groups[setting].mean_drop
    seconds = _compute_seconds_per_node(graphtextack)
    return GraphTextackRanks(
        setting=setting,
        budget=budget,
        attack_count=len(competitors),
        by_paper_drop=1 + sum(competitor.paper_result.drop > paper_drop for competitor in competitors),
        by_drop=1 + sum(competitor.run_groups[setting].mean_drop > drop for competitor in competitors),
        by_speed=1 + sum(_compute_seconds_per_node(competitor) < seconds for competitor in competitors),
    )


def _compute_seconds_per_node(comparison: PaperComparison) -> float:
    return compute_costs(comparison.first_run_group).seconds_per_change or 0.0


def _compute_paper_coverage(
    paper_results: Sequence[PaperResult], comparisons: Sequence[PaperComparison]
) -> list[PaperCoverage]:
    reproduced_results = {
        comparison.paper_result for comparison in comparisons if not comparison.victims.is_substitute
    }
    attack_results = [result for result in paper_results if not result.is_clean]
    results_by_victim = group_by(attack_results, lambda result: (result.dataset, result.target))
    coverages = []
    for (dataset, target), results in results_by_victim.items():
        missing_count = sum(result not in reproduced_results for result in results)
        coverages.append(PaperCoverage(dataset, target, len(results), missing_count))
    return coverages
