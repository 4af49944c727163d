"""The ranking of defenses by their worst case: the lowest mean accuracy over the attacks. Higher ranks first."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from graphtextack.benchmark.runtime.grouping import group_by
from graphtextack.leaderboard.analysis.aggregation import ComparisonGroup, DefenseVariant, RunGroup
from graphtextack.leaderboard.analysis.statistics import (
    RankInterval,
    Standing,
    compute_rank_intervals,
    compute_standings,
)
from graphtextack.leaderboard.analysis.threats import (
    AttackScope,
    Threat,
    collect_threats,
    find_shared_threats,
    find_unfinished_threats,
    select_required_threats,
)


@dataclass(frozen=True)
class DefenseRank:
    """The result of a ranked defense, from its worst-case accuracy for each shared seed."""

    interval: RankInterval
    standing: Standing


@dataclass(frozen=True)
class DefenseEntry:
    """One defense in a ranking.

    Attributes:
        run_groups: All of its results under the ranking's scope.
        lowest_run_group: The counted run group with the lowest mean accuracy. If the defense has every
            required threat, only those attacks and seeds count; otherwise all of `run_groups` do.
        attack_count: The number of counted run groups, without the ensemble.
        unfinished_threats: The runs that the protocol requires and that have no result.
        missing_threats: `unfinished_threats`, and the shared threats that it or its worst case lacks.
        is_replay_only: Whether the shared threats include direct runs, and it has replays alone.
        is_rankable: Whether its worst case is over the shared threats, and so comparable with the others.
        rank: None unless `is_rankable`.
        gains: Its worst-case accuracy minus the undefended victim's, in points, for each seed that both have.
    """

    run_groups: list[RunGroup]
    lowest_run_group: RunGroup
    attack_count: int
    unfinished_threats: frozenset[Threat]
    missing_threats: frozenset[Threat]
    is_replay_only: bool
    is_rankable: bool
    rank: DefenseRank | None = None
    gains: tuple[float, ...] = ()

    @property
    def defense(self) -> DefenseVariant:
        return self.run_groups[0].defense

    @property
    def worst_case(self) -> RunGroup | None:
        """`lowest_run_group`, or None if a required run is unfinished and so may be lower."""
        return None if self.unfinished_threats else self.lowest_run_group

    @property
    def decisive_run_groups(self) -> list[RunGroup]:
        """The worst case and the ensemble, whose caveats apply to the defense. It is empty without a worst case."""
        if self.worst_case is None:
            return []
        return [
            self.worst_case,
            *(run_group for run_group in self.run_groups if run_group.config.is_ensemble),
        ]

    @property
    def clean_accuracies(self) -> list[float]:
        """The clean accuracies of the worst case, or else of the run group that has the most seeds."""
        run_group = self.worst_case or max(self.run_groups, key=lambda run_group: len(run_group.records))
        return run_group.clean_accuracies

    @property
    def unshared_worst_case(self) -> RunGroup | None:
        """The lowest of all run groups, if it is an uncounted attack on the seeds of the worst case."""
        lowest = _find_lowest_run_group(self.run_groups)
        if lowest.attack != self.lowest_run_group.attack and lowest.seeds == self.lowest_run_group.seeds:
            return lowest
        return None


@dataclass(frozen=True)
class DefenseRanking:
    """The defenses of one comparison group under one scope.

    Attributes:
        comparison_group: The comparison group, with the run groups of every scope.
        scope: The attack family and the budget.
        entries: The ranked defenses, then the unranked, then the unfinished; each by descending worst case.
        seeds: The seeds of the shared threats, in ascending order.
        mlp_accuracies: The accuracy of an MLP, which uses no edges, for each of `seeds` that recorded it.
    """

    comparison_group: ComparisonGroup
    scope: AttackScope
    entries: list[DefenseEntry]
    seeds: list[int]
    mlp_accuracies: list[float]


def rank_defenses(comparison_group: ComparisonGroup) -> list[DefenseRanking]:
    """Return a ranking for each scope in `comparison_group` that has a run against a defense."""
    scopes = dict.fromkeys(
        AttackScope.from_config(run_group.config) for run_group in comparison_group.run_groups
    )
    defended_scopes = {
        AttackScope.from_config(run_group.config)
        for run_group in comparison_group.run_groups
        if run_group.config.is_defended
    }
    return [create_defense_ranking(comparison_group, scope) for scope in scopes if scope in defended_scopes]


def create_defense_ranking(comparison_group: ComparisonGroup, scope: AttackScope) -> DefenseRanking:
    """Return the ranking of the defenses in `comparison_group` under `scope`."""
    run_groups = [
        run_group
        for run_group in comparison_group.run_groups
        if AttackScope.from_config(run_group.config) == scope
    ]
    shared_threats = find_shared_threats(run_groups)
    seeds = sorted({threat.seed for threat in shared_threats})
    entries = [
        _evaluate_defense(comparison_group, defense_groups, shared_threats)
        for defense_groups in group_by(run_groups, lambda run_group: run_group.defense).values()
    ]
    entries.sort(key=_get_sort_key)
    entries = _assign_ranks(entries, seeds)
    entries = _assign_gains(entries)
    mlp_accuracies = _collect_mlp_accuracies(run_groups, seeds)
    return DefenseRanking(comparison_group, scope, entries, seeds, mlp_accuracies)


def _evaluate_defense(
    comparison_group: ComparisonGroup, run_groups: list[RunGroup], shared_threats: frozenset[Threat]
) -> DefenseEntry:
    """Return the entry of the defense whose results are `run_groups`, without its rank and gains."""
    required_threats = select_required_threats(comparison_group, run_groups[0].config, shared_threats)
    unfinished_threats = find_unfinished_threats(comparison_group, run_groups)
    missing_threats = unfinished_threats | (required_threats - collect_threats(run_groups))
    seeds = {threat.seed for threat in shared_threats}
    shared_groups = []
    if required_threats and not missing_threats:
        shared_groups = _select_shared_run_groups(run_groups, required_threats, seeds)
    counted_groups = shared_groups or run_groups
    lowest_run_group = _find_lowest_run_group(counted_groups)
    if shared_groups:
        # Several versions of an attack can cover the seeds together, but the worst case is a single version.
        missing_threats = frozenset(
            _create_threats(lowest_run_group, seeds) - collect_threats([lowest_run_group])
        )
    has_direct_threats = any(not threat.is_replay for threat in shared_threats)
    return DefenseEntry(
        run_groups=run_groups,
        lowest_run_group=lowest_run_group,
        attack_count=len(_exclude_ensemble(counted_groups)),
        unfinished_threats=unfinished_threats,
        missing_threats=missing_threats,
        is_replay_only=has_direct_threats
        and all(run_group.config.replay for run_group in _exclude_ensemble(run_groups)),
        is_rankable=bool(shared_groups) and not missing_threats,
    )


def _select_shared_run_groups(
    run_groups: Sequence[RunGroup], required_threats: frozenset[Threat], seeds: set[int]
) -> list[RunGroup]:
    """Return the `run_groups` whose attack is required for all `seeds`, reduced to those seeds."""
    shared_groups = []
    for run_group in run_groups:
        records = tuple(record for record in run_group.records if record.config.seed in seeds)
        if records and _create_threats(run_group, seeds) <= required_threats:
            shared_groups.append(replace(run_group, records=records))
    return shared_groups


def _create_threats(run_group: RunGroup, seeds: set[int]) -> set[Threat]:
    """Return the threat of the attack in `run_group` for each of `seeds`."""
    config = run_group.config
    return {Threat(config.attack.label, config.replay, seed) for seed in seeds}


def _find_lowest_run_group(run_groups: Sequence[RunGroup]) -> RunGroup:
    """Return the run group with the lowest mean accuracy. The ensemble wins a tie with its worst member."""
    return min(run_groups, key=lambda run_group: (run_group.mean_accuracy, not run_group.config.is_ensemble))


def _exclude_ensemble(run_groups: Sequence[RunGroup]) -> list[RunGroup]:
    return [run_group for run_group in run_groups if not run_group.config.is_ensemble]


def _get_sort_key(entry: DefenseEntry) -> tuple[bool, bool, float]:
    return bool(entry.unfinished_threats), not entry.is_rankable, -entry.lowest_run_group.mean_accuracy


def _assign_ranks(entries: Sequence[DefenseEntry], seeds: Sequence[int]) -> list[DefenseEntry]:
    """Return `entries` with a rank for each rankable one."""
    # The statistics rank the lowest values first, so the accuracies are negated.
    samples_by_defense = {
        entry.defense: [-accuracy for accuracy in entry.lowest_run_group.get_accuracies(seeds)]
        for entry in entries
        if entry.is_rankable
    }
    samples = list(samples_by_defense.values())
    ranks = map(DefenseRank, compute_rank_intervals(samples), compute_standings(samples))
    ranks_by_defense = dict(zip(samples_by_defense, ranks, strict=True))
    return [replace(entry, rank=ranks_by_defense.get(entry.defense)) for entry in entries]


def _assign_gains(entries: Sequence[DefenseEntry]) -> list[DefenseEntry]:
    """Return `entries` with their gains over the undefended victim, if that has a worst case."""
    baseline = next((entry.worst_case for entry in entries if entry.defense.is_baseline), None)
    if baseline is None:
        return list(entries)
    return [replace(entry, gains=_compute_gains(entry, baseline)) for entry in entries]


def _compute_gains(entry: DefenseEntry, baseline: RunGroup) -> tuple[float, ...]:
    if entry.worst_case is None or entry.defense.is_baseline:
        return ()
    return tuple(
        score.accuracy - baseline.scores_by_seed[seed].accuracy
        for seed, score in entry.worst_case.scores_by_seed.items()
        if seed in baseline.scores_by_seed
    )


def _collect_mlp_accuracies(run_groups: Sequence[RunGroup], seeds: Sequence[int]) -> list[float]:
    accuracies_by_seed = {
        record.config.seed: record.mlp_accuracy
        for run_group in run_groups
        for record in run_group.records
        if record.mlp_accuracy
    }
    return [accuracies_by_seed[seed] for seed in seeds if seed in accuracies_by_seed]
