"""The results of `ensemble`, which are derived from its members' records and are never stored."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from graphtextack.benchmark.contracts.setting import SETTING_NAMES, SETTINGS, SettingName
from graphtextack.benchmark.contracts.threat_model import ThreatModel
from graphtextack.benchmark.registry.ensemble import ENSEMBLE_NAME, Condition, select_members
from graphtextack.benchmark.registry.threat_models import parse_threat_model
from graphtextack.benchmark.runtime.grouping import group_by
from graphtextack.benchmark.runtime.hashing import compute_hash
from graphtextack.benchmark.store.record import ComponentConfig, Cost, Probes, Record, RunConfig, VictimTraits


class EnsembleRecord(Record):
    """The record of the member with the lowest accuracy for one seed and setting, with the cost of all members.

    Attributes:
        worst_attack: The label of that member, followed by "(replay)" if the run is a replay.
    """

    worst_attack: str


class MemberRun(NamedTuple):
    """A run of the member `label`: a direct attack, or a replay from the undefended victim."""

    label: str
    is_replay: bool

    @classmethod
    def from_config(cls, config: RunConfig) -> MemberRun:
        """Return the run with `config`. A variant counts as the attack that was executed."""
        return cls(config.executed_label, config.replay)

    def __str__(self) -> str:
        return f"{self.label} (replay)" if self.is_replay else self.label


@dataclass(frozen=True)
class EnsembleState:
    """The members' runs for one victim, threat model, budget, seed and setting.

    Attributes:
        seed: The seed of the runs.
        finished_records: The members' records that have a score in the setting.
        missing_runs: The runs that apply and have no such record.
    """

    seed: int
    finished_records: list[Record]
    missing_runs: list[MemberRun]


def list_members(
    setting: SettingName, threat_model: ThreatModel, victim: VictimTraits, *, has_text: bool
) -> list[str]:
    """Return the labels of the members for `setting`, `threat_model` and `victim`, on a graph that `has_text`."""
    is_satisfied = {
        Condition.REFITTING: SETTINGS[setting].retrains,
        Condition.TEXT: has_text,
        Condition.VECTORS: threat_model.allows_vectors,
        Condition.EMBEDDINGS: victim.has_embeddings,
        Condition.GRADIENTS: victim.has_gradients,
    }
    conditions = Condition.NONE
    for condition in is_satisfied:
        if is_satisfied[condition]:
            conditions |= condition
    return select_members(conditions)


def append_ensemble_records(records: Sequence[Record]) -> list[Record]:
    """Return `records`, followed by an `EnsembleRecord` for each seed and setting in which no member is missing."""
    ensemble_records = [
        _create_ensemble_record(state.finished_records, setting)
        for setting in SETTING_NAMES
        for state in compute_ensemble_states(records, setting)
        if not state.missing_runs
    ]
    return [*records, *ensemble_records]


def compute_ensemble_states(records: Iterable[Record], setting: SettingName) -> list[EnsembleState]:
    """Return a state for each victim, threat model, budget and seed that `records` have a score for in `setting`.

    A record without `victim` is ignored, because the members that apply to it are unknown.
    """
    scored_records = [record for record in records if record.victim and setting in record.scores]
    groups = group_by(scored_records, lambda record: (record.config.scenario_key, record.config.seed))
    return [_compute_state(group, setting) for group in groups.values()]


def _compute_state(records: Sequence[Record], setting: SettingName) -> EnsembleState:
    config = records[0].config
    victim = records[0].victim
    assert victim is not None
    threat_model = parse_threat_model(config.threat_model)
    labels = list_members(setting, threat_model, victim, has_text=config.encoder is not None)
    records_by_run = group_by(records, lambda record: MemberRun.from_config(record.config))
    required_runs = []
    for label in labels:
        replay_records = records_by_run.get(MemberRun(label, is_replay=True), [])
        if any(record.has_direct_run(is_local=victim.is_local) for record in replay_records):
            required_runs.append(MemberRun(label, is_replay=False))
        required_runs.append(MemberRun(label, is_replay=config.is_defended))
    finished_records = []
    for run in required_runs:
        finished_records += _select_distinct_versions(records_by_run.get(run, []))
    missing_runs = [run for run in required_runs if run not in records_by_run]
    return EnsembleState(config.seed, finished_records, missing_runs)


def _select_distinct_versions(records: Sequence[Record]) -> list[Record]:
    """Return one of `records` per source hash. A variant can be stored under two labels, with one perturbation."""
    return list({record.config.attack.source: record for record in records}.values())


def _create_ensemble_record(members: Sequence[Record], setting: SettingName) -> EnsembleRecord:
    worst = min(members, key=lambda record: record.scores[setting].accuracy)
    fields = dict(worst.select_settings((setting,)))
    fields["config"] = _create_config(members)
    fields["cost"] = _sum_costs(members)
    fields["probes"] = _merge_probes(members)
    fields["is_adaptive"] = False
    # The total time is comparable only if every member ran alone.
    fields["hardware"] = next((record for record in members if not record.ran_alone), worst).hardware
    return EnsembleRecord(**fields, worst_attack=str(MemberRun.from_config(worst.config)))


def _create_config(members: Sequence[Record]) -> RunConfig:
    """Return the ensemble's config. Two seeds have the same cell key only if their members' code is equal."""
    configs = [record.config for record in members]
    versions = sorted({(config.executed_label, config.attack.source) for config in configs})
    attack = ComponentConfig(
        name=ENSEMBLE_NAME, label=ENSEMBLE_NAME, parameters={}, source=compute_hash(versions)
    )
    access = tuple(dict.fromkeys(name for config in configs for name in config.access))
    update = {"attack": attack, "access": access, "surrogate": False, "replay": False, "variant": None}
    return configs[0].model_copy(update=update)


def _sum_costs(members: Sequence[Record]) -> Cost:
    """Return the total queries and time of `members`, and their largest memory use."""
    costs = [record.cost for record in members if record.cost]
    return Cost(
        queries=sum(cost.queries for cost in costs),
        predictions=sum(cost.predictions for cost in costs),
        attack_seconds=sum(cost.attack_seconds for cost in costs),
        seconds_per_node=sum(cost.seconds_per_node or 0 for cost in costs),
        peak_memory_mb=max(cost.peak_memory_mb for cost in costs),
        attack_memory_mb=max(cost.attack_memory_mb for cost in costs),
        access_used=tuple(dict.fromkeys(name for cost in costs for name in cost.access_used)),
    )


def _merge_probes(members: Sequence[Record]) -> Probes | None:
    """Return the probes with the most zero gradients. All members have the same victim, but few probe its gradient."""
    probes = [record.probes for record in members if record.probes]
    return max(probes, key=lambda probe: probe.zero_gradient_share or 0, default=None)
