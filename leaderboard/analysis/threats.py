"""The attack runs that a defense must have before it is ranked."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from graphtextack.benchmark.contracts.setting import SettingName
from graphtextack.benchmark.registry.registry import Registry
from graphtextack.benchmark.runtime.grouping import group_by
from graphtextack.benchmark.store.ensemble import compute_ensemble_states
from graphtextack.benchmark.store.record import Record, RunConfig
from graphtextack.leaderboard.analysis.aggregation import Budget, ComparisonGroup, RunGroup
from graphtextack.leaderboard.analysis.statistics import find_majority_members


class AttackScope(NamedTuple):
    """An attack family and a budget. Defenses are ranked separately for each scope."""

    family: str
    budget: Budget

    @classmethod
    def from_config(cls, config: RunConfig) -> AttackScope:
        """Return the scope of the run with `config`."""
        return cls(config.family, config.budget)


class Threat(NamedTuple):
    """One run against a defense: a direct attack, or a replay of the attack on the undefended victim."""

    attack_label: str
    is_replay: bool
    seed: int

    @classmethod
    def from_config(cls, config: RunConfig) -> Threat:
        """Return the threat of the run with `config`."""
        return cls(config.attack.label, config.replay, config.seed)

    def to_direct(self) -> Threat:
        """Return the direct run of the same attack and seed."""
        return self._replace(is_replay=False)


def collect_threats(run_groups: Iterable[RunGroup]) -> set[Threat]:
    """Return the threats that have a result in `run_groups`."""
    return {Threat.from_config(record.config) for run_group in run_groups for record in run_group.records}


def find_shared_threats(run_groups: Sequence[RunGroup]) -> frozenset[Threat]:
    """Return the threats that more than half of the defenses in `run_groups` have a result for.

    For direct query attacks, the majority is also taken among only the defenses that have faced one.
    """
    defended_groups = [run_group for run_group in run_groups if run_group.config.is_defended]
    universal_labels = _list_universal_attacks(
        record for run_group in run_groups for record in run_group.records
    )
    threat_sets = []
    direct_threat_sets = []
    for defense_groups in group_by(defended_groups, lambda run_group: run_group.defense).values():
        threats = collect_threats(defense_groups)
        threat_sets.append(threats)
        direct_threats = {
            threat
            for threat in threats
            if not threat.is_replay and threat.attack_label not in universal_labels
        }
        if direct_threats:
            direct_threat_sets.append(direct_threats)
    return find_majority_members(threat_sets) | find_majority_members(direct_threat_sets)


def select_required_threats(
    comparison_group: ComparisonGroup, config: RunConfig, shared_threats: frozenset[Threat]
) -> frozenset[Threat]:
    """Return the form of `shared_threats` that applies to the defense of `config` in `comparison_group`.

    On the undefended victim, a replay equals the direct run. A defense that cannot be queried needs only
    the replays, the adaptive attacks and the ensemble.
    """
    if not config.is_defended:
        return frozenset(threat.to_direct() for threat in shared_threats)
    if not _is_queryable(comparison_group, config.defense.name):
        labels = _list_universal_attacks(comparison_group.records)
        return frozenset(
            threat for threat in shared_threats if threat.is_replay or threat.attack_label in labels
        )
    return shared_threats


def find_unfinished_threats(
    comparison_group: ComparisonGroup, run_groups: Sequence[RunGroup]
) -> frozenset[Threat]:
    """Return the threats that the protocol requires of one defense and that have no result.

    These are the runs that failed or timed out, the members of the ensemble, the direct run of each replayed
    adaptive attack and, if the defense can be queried, that of each replayed query attack.

    Args:
        comparison_group: The group whose records include the unsuccessful runs.
        run_groups: The results of the defense under one scope.
    """
    config = run_groups[0].config
    records = [record for run_group in run_groups for record in run_group.records]
    expected_threats = _find_failed_threats(comparison_group, config)
    expected_threats |= _list_direct_threats(comparison_group, records)
    missing_threats = expected_threats - collect_threats(run_groups)
    return frozenset(missing_threats | _find_missing_members(records, comparison_group.setting))


def _list_direct_threats(comparison_group: ComparisonGroup, records: Sequence[Record]) -> set[Threat]:
    """Return the direct runs that the replays among `records`, which have one defense, imply."""
    is_queryable = _is_queryable(comparison_group, records[0].config.defense.name)
    return {
        Threat.from_config(record.config).to_direct()
        for record in records
        if record.config.replay and record.has_direct_run(is_local=is_queryable)
    }


def _find_missing_members(records: Sequence[Record], setting: SettingName) -> set[Threat]:
    return {
        Threat(run.label, run.is_replay, state.seed)
        for state in compute_ensemble_states(records, setting)
        for run in state.missing_runs
    }


def _list_universal_attacks(records: Iterable[Record]) -> set[str]:
    """Return the labels of the attacks in `records` that every defense faces directly, whether or not it is local."""
    return {
        record.config.attack.label for record in records if record.is_adaptive or record.config.is_ensemble
    }


def _find_failed_threats(comparison_group: ComparisonGroup, config: RunConfig) -> set[Threat]:
    """Return the failed and timed-out runs that have the defense and the scope of `config`."""
    return {
        Threat.from_config(record.config)
        for record in comparison_group.records
        if record.status in ("failed", "timeout")
        and record.config.defense.label == config.defense.label
        and AttackScope.from_config(record.config) == AttackScope.from_config(config)
    }


def _is_queryable(comparison_group: ComparisonGroup, defense_name: str) -> bool:
    """Return whether the defense is local. If no record stores this, any direct run implies it."""
    records = [record for record in comparison_group.records if record.config.defense.name == defense_name]
    if traits := [record.victim for record in records if record.victim]:
        return any(victim.is_local for victim in traits)
    has_direct_run = any(not record.config.replay for record in records)
    return has_direct_run or defense_name in _list_local_built_in_defenses()


@cache
def _list_local_built_in_defenses() -> set[str]:
    entries = Registry("defense", "graphtextack.defenses", ()).entries
    return {name for name, entry in entries.items() if entry.local}
