"""The ranking of the attacks on one victim. A lower accuracy ranks first.

Only injection attacks are ranked, over the shared runs: the budgets and seeds that more than half of them
have. An injection attack that lacks a shared run is listed without a rank. So is the ensemble,
which would be first by construction.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

from graphtextack.benchmark.runtime.grouping import group_by
from graphtextack.leaderboard.analysis.aggregation import (
    AttackVariant,
    Budget,
    ComparisonGroup,
    DefenseVariant,
    RunGroup,
)
from graphtextack.leaderboard.analysis.statistics import (
    RankInterval,
    Standing,
    compute_rank_intervals,
    compute_ranks,
    compute_standings,
    find_majority_members,
    find_most_common_set,
)

_FAMILY_ORDER = ("injection", "structure", "text")


class RunKey(NamedTuple):
    """One run of an attack."""

    budget: Budget
    seed: int


@dataclass(frozen=True)
class AttackSeries:
    """The run groups of one attack: at every numeric budget, or at one named budget such as `train`."""

    run_groups: dict[Budget, RunGroup]

    @property
    def first_run_group(self) -> RunGroup:
        return next(iter(self.run_groups.values()))

    @property
    def named_budget(self) -> str | None:
        return _get_named_budget(self.first_run_group)

    @property
    def is_single_injection(self) -> bool:
        """Whether the attack is an injection other than the ensemble."""
        return self.first_run_group.is_injection and not self.first_run_group.config.is_ensemble

    @property
    def run_keys(self) -> set[RunKey]:
        return {
            RunKey(budget, seed) for budget, run_group in self.run_groups.items() for seed in run_group.seeds
        }

    def select_run_group(self, budget: Budget) -> RunGroup:
        """Return the run group at `budget`, or the one at the largest budget if there is none."""
        return self.run_groups.get(budget) or self.run_groups[max(self.run_groups)]


@dataclass(frozen=True)
class AttackRank:
    """The result of a ranked attack over the shared runs.

    Attributes:
        mean: The mean of its ranks at each budget.
        interval: Its rank interval, from each seed's mean accuracy over the budgets.
        standings: Its standing at each budget.
    """

    mean: float
    interval: RankInterval
    standings: dict[Budget, Standing]


@dataclass(frozen=True)
class AttackEntry:
    """One attack in a ranking.

    Attributes:
        series: Its results.
        main_run_group: Its results at the ranking's main budget, or else at its largest budget.
        rank: None if it is not an injection attack or has `missing_runs`.
        missing_runs: The shared runs that it lacks.
        has_different_victim: Whether any of its clean accuracies differs from the usual one for the seed.
        is_best_text_attack: Whether it has the largest mean drop of two or more attacks at named budgets.
    """

    series: AttackSeries
    main_run_group: RunGroup
    rank: AttackRank | None
    missing_runs: frozenset[RunKey]
    has_different_victim: bool
    is_best_text_attack: bool


@dataclass(frozen=True)
class AttackRanking:
    """The attacks against one defense of one comparison group.

    Attributes:
        comparison_group: The comparison group, reduced to the defense.
        entries: The ensemble, then the attacks, ordered by family, mean rank and descending mean drop.
        budgets: The numeric budgets in ascending order.
        main_budget: The budget at which drops and costs are compared: the largest shared one, if any.
        seeds: The most common set of seeds, in ascending order.
        clean_accuracies: The most common clean accuracy for each of `seeds`.
        shared_seeds: The seeds of the shared runs, by budget.
    """

    comparison_group: ComparisonGroup
    entries: list[AttackEntry]
    budgets: list[Budget]
    main_budget: Budget
    seeds: list[int]
    clean_accuracies: list[float]
    shared_seeds: dict[Budget, list[int]]

    @property
    def defense(self) -> DefenseVariant:
        return self.comparison_group.run_groups[0].defense

    @property
    def is_ranked_on_subset(self) -> bool:
        """Whether there are ranks, and the injection attacks do not all have the same runs."""
        run_sets = {
            frozenset(entry.series.run_keys) for entry in self.entries if entry.series.is_single_injection
        }
        return len(run_sets) > 1 and any(entry.rank for entry in self.entries)


def rank_attacks(comparison_group: ComparisonGroup) -> list[AttackRanking]:
    """Return a ranking for each defense in `comparison_group`, including the undefended victim."""
    groups_by_defense = group_by(comparison_group.run_groups, lambda run_group: run_group.defense)
    return [
        _create_ranking(replace(comparison_group, run_groups=tuple(run_groups)))
        for run_groups in groups_by_defense.values()
    ]


class _SeriesKey(NamedTuple):
    attack: AttackVariant
    named_budget: str | None


def _create_ranking(comparison_group: ComparisonGroup) -> AttackRanking:
    run_groups = comparison_group.run_groups
    series_by_key = _collect_series(run_groups)
    injections = {key: series for key, series in series_by_key.items() if series.is_single_injection}
    shared_runs = find_majority_members([series.run_keys for series in injections.values()])
    shared_seeds = _group_seeds_by_budget(shared_runs)
    ranks = _rank_injections(injections, shared_runs)
    budgets = _list_numeric_budgets(run_groups)
    main_budget = max(shared_seeds or budgets or [run_groups[0].config.budget])
    clean_accuracies = _find_most_common_clean_accuracies(run_groups)
    best_text_key = _find_best_text_attack(series_by_key)
    entries = [
        AttackEntry(
            series=series,
            main_run_group=series.select_run_group(main_budget),
            rank=ranks.get(key),
            missing_runs=shared_runs - series.run_keys,
            has_different_victim=_has_different_victim(series, clean_accuracies),
            is_best_text_attack=key == best_text_key,
        )
        for key, series in series_by_key.items()
    ]
    seeds = sorted(find_most_common_set(run_group.seeds for run_group in run_groups))
    return AttackRanking(
        comparison_group=comparison_group,
        entries=sorted(entries, key=_get_sort_key),
        budgets=budgets,
        main_budget=main_budget,
        seeds=seeds,
        clean_accuracies=[clean_accuracies[seed] for seed in seeds],
        shared_seeds=shared_seeds,
    )


def _collect_series(run_groups: Sequence[RunGroup]) -> dict[_SeriesKey, AttackSeries]:
    groups_by_key = group_by(
        run_groups, lambda run_group: _SeriesKey(run_group.attack, _get_named_budget(run_group))
    )
    return {
        key: AttackSeries({run_group.config.budget: run_group for run_group in key_groups})
        for key, key_groups in groups_by_key.items()
    }


def _get_named_budget(run_group: RunGroup) -> str | None:
    budget = run_group.config.budget
    return budget if isinstance(budget, str) else None


def _list_numeric_budgets(run_groups: Sequence[RunGroup]) -> list[Budget]:
    budgets = {run_group.config.budget for run_group in run_groups}
    return sorted(budget for budget in budgets if not isinstance(budget, str))


def _group_seeds_by_budget(run_keys: frozenset[RunKey]) -> dict[Budget, list[int]]:
    keys_by_budget = group_by(sorted(run_keys), lambda run_key: run_key.budget)
    return {budget: [run_key.seed for run_key in keys] for budget, keys in keys_by_budget.items()}


def _rank_injections(
    injections: dict[_SeriesKey, AttackSeries], shared_runs: frozenset[RunKey]
) -> dict[_SeriesKey, AttackRank]:
    """Return the rank of each of `injections` that has all `shared_runs`."""
    if not shared_runs:
        return {}
    complete_series = {key: series for key, series in injections.items() if series.run_keys >= shared_runs}
    ranks_by_budget = {}
    standings_by_budget = {}
    for budget, seeds in _group_seeds_by_budget(shared_runs).items():
        samples = [series.run_groups[budget].get_accuracies(seeds) for series in complete_series.values()]
        ranks_by_budget[budget] = compute_ranks(list(map(fmean, samples)))
        standings_by_budget[budget] = compute_standings(samples)
    intervals = compute_rank_intervals(
        [_average_over_budgets(series, shared_runs) for series in complete_series.values()]
    )
    return {
        key: AttackRank(
            mean=fmean(ranks[index] for ranks in ranks_by_budget.values()),
            interval=intervals[index],
            standings={budget: standings[index] for budget, standings in standings_by_budget.items()},
        )
        for index, key in enumerate(complete_series)
    }


def _average_over_budgets(series: AttackSeries, shared_runs: frozenset[RunKey]) -> list[float]:
    """Return the mean accuracy of `series` for each seed in `shared_runs`, in the order of the seeds."""
    runs_by_seed = group_by(sorted(shared_runs), lambda run_key: run_key.seed)
    return [
        fmean(series.run_groups[run_key.budget].scores_by_seed[seed].accuracy for run_key in run_keys)
        for seed, run_keys in sorted(runs_by_seed.items())
    ]


def _find_most_common_clean_accuracies(run_groups: Sequence[RunGroup]) -> dict[int, float]:
    counts_by_seed: dict[int, Counter[float]] = {}
    for run_group in run_groups:
        for seed, score in run_group.scores_by_seed.items():
            counts_by_seed.setdefault(seed, Counter())[score.clean_accuracy] += 1
    return {seed: counts.most_common(1)[0][0] for seed, counts in counts_by_seed.items()}


def _has_different_victim(series: AttackSeries, clean_accuracies: dict[int, float]) -> bool:
    return any(
        score.clean_accuracy != clean_accuracies[seed]
        for run_group in series.run_groups.values()
        for seed, score in run_group.scores_by_seed.items()
    )


def _find_best_text_attack(series_by_key: dict[_SeriesKey, AttackSeries]) -> _SeriesKey | None:
    text_keys = [key for key in series_by_key if key.named_budget is not None]
    if len(text_keys) < 2:
        return None
    return max(text_keys, key=lambda key: series_by_key[key].first_run_group.mean_drop)


def _get_sort_key(entry: AttackEntry) -> tuple[bool, int, float, float]:
    config = entry.series.first_run_group.config
    family_index = _FAMILY_ORDER.index(config.family)
    mean_rank = entry.rank.mean if entry.rank else math.inf
    return not config.is_ensemble, family_index, mean_rank, -entry.main_run_group.mean_drop
