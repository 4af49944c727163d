"""Aggregation of records into run groups, which are averaged, and comparison groups, which are ranked."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from graphtextack.benchmark.contracts.defense import NO_DEFENSE
from graphtextack.benchmark.contracts.setting import SETTING_NAMES, SettingName
from graphtextack.benchmark.contracts.threat_model import STANDARD_LABEL
from graphtextack.benchmark.runtime.grouping import group_by
from graphtextack.benchmark.runtime.hashing import compute_hash
from graphtextack.benchmark.store.diagnostics import Diagnoses, Diagnostic, diagnose_records
from graphtextack.benchmark.store.ensemble import EnsembleRecord
from graphtextack.benchmark.store.export import get_sort_key
from graphtextack.benchmark.store.record import STRAIGHT_THROUGH, Record, RunConfig, Score

# A fraction of the graph, or the name of the nodes that a text attack may edit.
type Budget = float | str


class AttackVariant(NamedTuple):
    """The identity of an attack within a comparison group.

    Attributes:
        label: The attack's name with its non-default parameters.
        version: A hash of its code and parameters if several versions share `label`, otherwise None.
        is_replay: Whether its perturbation was generated against the undefended victim.
        is_surrogate_transfer: Whether it optimised against a surrogate, not the victim or its predictions.
        is_injection: Whether it only adds nodes.
    """

    label: str
    version: str | None
    is_replay: bool
    is_surrogate_transfer: bool
    is_injection: bool


class DefenseVariant(NamedTuple):
    """The identity of a defense within a comparison group. `version` is as in `AttackVariant`."""

    label: str
    version: str | None

    @property
    def is_baseline(self) -> bool:
        """Whether this is the only version of the undefended victim."""
        return self.label == NO_DEFENSE and self.version is None


class Facets(NamedTuple):
    """The labels by which a reader selects a comparison group. Several groups can have the same facets."""

    dataset: str
    target: str
    setting: SettingName
    threat_model: str = STANDARD_LABEL


class Hardware(NamedTuple):
    """The hardware on which an attack was timed.

    Virtual machines report one name for several CPU generations, which `instruction_set` distinguishes.
    """

    cpu: str | None
    gpu: str | None
    instruction_set: str | None

    @classmethod
    def from_record(cls, record: Record) -> Hardware:
        """Return the hardware of the attack in `record`, which can differ from that of its scoring."""
        prefix = "attack_" if "attack_cpu" in record.hardware else ""
        return cls(
            cpu=record.hardware.get(f"{prefix}cpu") or None,
            gpu=record.hardware.get(f"{prefix}gpu") or None,
            instruction_set=record.hardware.get(f"{prefix}instructions"),
        )


@dataclass(frozen=True)
class RunGroup:
    """The successful runs of one cell, one per seed, that have a score in `setting`.

    Only the runs of one group are ever averaged. Accuracies are in percent, and drops in points.
    """

    records: tuple[Record, ...]
    setting: SettingName
    attack_version: str | None = None
    defense_version: str | None = None
    diagnostics: tuple[Diagnostic, ...] = ()

    @property
    def config(self) -> RunConfig:
        """The config of the first run. The others differ from it in the seed alone."""
        return self.records[0].config

    @cached_property
    def scores_by_seed(self) -> dict[int, Score]:
        return {record.config.seed: record.scores[self.setting] for record in self.records}

    @property
    def seeds(self) -> list[int]:
        """The seeds in ascending order."""
        return sorted(self.scores_by_seed)

    @property
    def accuracies(self) -> list[float]:
        return [score.accuracy for score in self.scores_by_seed.values()]

    @property
    def clean_accuracies(self) -> list[float]:
        return [score.clean_accuracy for score in self.scores_by_seed.values()]

    @property
    def drops(self) -> list[float]:
        return [score.clean_accuracy - score.accuracy for score in self.scores_by_seed.values()]

    @property
    def mean_accuracy(self) -> float:
        return fmean(self.accuracies)

    @property
    def mean_drop(self) -> float:
        return fmean(self.drops)

    @property
    def is_injection(self) -> bool:
        return self.config.family == "injection"

    @property
    def is_straight_through(self) -> bool:
        """Whether an attack's gradient treated the output of the defense's filter as a constant."""
        return any(record.cost and STRAIGHT_THROUGH in record.cost.access_used for record in self.records)

    @property
    def worst_attacks(self) -> Counter[str]:
        """The number of seeds for which each member is the ensemble's worst. It is empty for any other attack."""
        return Counter(record.worst_attack for record in self.records if isinstance(record, EnsembleRecord))

    @property
    def attack(self) -> AttackVariant:
        config = self.config
        record = self.records[0]
        access_used = record.cost.access_used if record.cost else ()
        uses_victim = "queries" in access_used or record.is_white_box
        uses_surrogate = config.surrogate or ("embeddings" in access_used and not uses_victim)
        return AttackVariant(
            label=config.attack.label,
            version=self.attack_version,
            is_replay=config.replay,
            is_surrogate_transfer=uses_surrogate and not config.replay,
            is_injection=self.is_injection,
        )

    @property
    def defense(self) -> DefenseVariant:
        return DefenseVariant(self.config.defense.label, self.defense_version)

    def get_accuracies(self, seeds: Iterable[int]) -> list[float]:
        """Return the accuracy for each of `seeds`. Raise KeyError for a seed that has no run."""
        return [self.scores_by_seed[seed].accuracy for seed in seeds]


@dataclass(frozen=True)
class ComparisonGroup:
    """The run groups that share their data, split, target, encoder, device, refit count, threat model and setting.

    Attributes:
        run_groups: The comparable run groups; at least one.
        records: All records with the same comparison key, in any setting and with any status.
        peer_configs: One config per comparison key in the input, including this group's.
    """

    run_groups: tuple[RunGroup, ...]
    records: tuple[Record, ...]
    peer_configs: tuple[RunConfig, ...]

    @property
    def config(self) -> RunConfig:
        """The config of the first run. Only the fields in the comparison key apply to the whole group."""
        return self.run_groups[0].config

    @property
    def setting(self) -> SettingName:
        return self.run_groups[0].setting

    @property
    def facets(self) -> Facets:
        return Facets(
            self.config.dataset.label, self.config.target.label, self.setting, self.config.threat_model
        )

    @property
    def has_defenses(self) -> bool:
        return any(run_group.config.is_defended for run_group in self.run_groups)

    @cached_property
    def main_hardware(self) -> Hardware:
        """The hardware on which the largest number of runs was timed."""
        records = (record for run_group in self.run_groups for record in run_group.records)
        return Counter(map(Hardware.from_record, records)).most_common(1)[0][0]

    def is_on_main_hardware(self, run_group: RunGroup) -> bool:
        """Return whether every run of `run_group` was timed on `main_hardware`."""
        return all(Hardware.from_record(record) == self.main_hardware for record in run_group.records)


def aggregate_records(records: Sequence[Record]) -> list[ComparisonGroup]:
    """Return a comparison group for each comparison key and setting that has a score in `records`."""
    records_by_key = group_by(records, lambda record: compute_comparison_key(record.config))
    successful_records = sorted((record for record in records if record.status == "ok"), key=get_sort_key)
    cells = group_by(successful_records, lambda record: record.config.cell_key).values()
    cells_by_key = group_by(cells, lambda cell: compute_comparison_key(cell[0].config))
    peer_configs = tuple(key_cells[0][0].config for key_cells in cells_by_key.values())
    diagnoses = diagnose_records(successful_records)
    comparison_groups = []
    for key, key_cells in cells_by_key.items():
        for setting in SETTING_NAMES:
            if run_groups := _create_run_groups(key_cells, setting, diagnoses):
                comparison_groups.append(
                    ComparisonGroup(run_groups, tuple(records_by_key[key]), peer_configs)
                )
    return comparison_groups


def filter_run_groups(
    comparison_groups: Iterable[ComparisonGroup], predicate: Callable[[RunGroup], bool]
) -> list[ComparisonGroup]:
    """Return `comparison_groups` reduced to the run groups that satisfy `predicate`, without empty groups."""
    filtered_groups = []
    for comparison_group in comparison_groups:
        if run_groups := tuple(filter(predicate, comparison_group.run_groups)):
            filtered_groups.append(replace(comparison_group, run_groups=run_groups))
    return filtered_groups


def compute_comparison_key(config: RunConfig) -> str:
    """Return a hash of the fields of `config` that must be equal for two runs to be in one table."""
    fields = config.model_dump(
        mode="json", include={"protocol", "data", "encoder", "device", "refits", "threat_model"}
    )
    components = [(component.label, component.parameters) for component in (config.dataset, config.target)]
    return compute_hash(fields | {"parts": components})


class _AmbiguousLabels(NamedTuple):
    """The labels that each stand for several versions of a component."""

    attacks: set[str]
    defenses: set[str]


def _create_run_groups(
    cells: Sequence[Sequence[Record]], setting: SettingName, diagnoses: Diagnoses
) -> tuple[RunGroup, ...]:
    """Return a run group for each of `cells` that has a score in `setting`."""
    scored_cells = [tuple(record for record in cell if setting in record.scores) for cell in cells]
    scored_cells = [cell for cell in scored_cells if cell]
    ambiguous_labels = _find_ambiguous_labels([cell[0].config for cell in scored_cells])
    run_groups = []
    for scored_records in scored_cells:
        config = scored_records[0].config
        attack_version = None
        if config.attack.label in ambiguous_labels.attacks:
            attack_version = compute_hash(str(config.attack), config.target.source, config.variant)
        defense_version = None
        if config.defense.label in ambiguous_labels.defenses:
            defense_version = compute_hash(str(config.defense))
        diagnostics = diagnoses.get((config.cell_key, setting), ())
        run_groups.append(RunGroup(scored_records, setting, attack_version, defense_version, diagnostics))
    return tuple(run_groups)


def _find_ambiguous_labels(cell_configs: Sequence[RunConfig]) -> _AmbiguousLabels:
    """Find the cells that share a name, and attribute the difference to the defense or else to the attack."""
    labels = _AmbiguousLabels(attacks=set(), defenses=set())
    for configs in group_by(cell_configs, lambda config: config.base_cell_name).values():
        defense_version_count = len({str(config.defense) for config in configs})
        if defense_version_count > 1:
            labels.defenses.add(configs[0].defense.label)
        if len(configs) > defense_version_count:
            labels.attacks.add(configs[0].attack.label)
    return labels
