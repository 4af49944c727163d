"""Signs that an accuracy may overstate a victim's robustness, after AutoAttack's checks (Croce and Hein 2020).

Only records that have `probes` are diagnosed. Accuracies are compared as means over the seeds that two cells share.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from statistics import fmean

from graphtextack.benchmark.contracts.setting import SETTING_NAMES, SETTINGS, SettingName
from graphtextack.benchmark.runtime.grouping import group_by
from graphtextack.benchmark.store.record import Probes, Record, RunConfig

MAX_ZERO_GRADIENT_SHARE = 0.5
# In probability. A smaller change is rounding.
MIN_EDGE_SENSITIVITY = 1e-5
# In points of accuracy. A refit alone moves the accuracy by about one point, so those settings tolerate more.
EVASION_TOLERANCE = 1.0
REFIT_TOLERANCE = 2.0


class Diagnostic(StrEnum):
    """A reason to suspect a result. The values appear in the column `suspect`."""

    ZERO_GRADIENTS = "zero-gradients"
    WHITE_BOX_BEATEN = "white-box-beaten"
    BUDGET_INVERSION = "budget-inversion"
    EDGES_IGNORED = "edges-ignored"


# The diagnostics of each cell key and setting that has any.
type Diagnoses = dict[tuple[str, SettingName], tuple[Diagnostic, ...]]


@dataclass(frozen=True)
class _Cell:
    """The `records` of one cell that have a score in `setting`."""

    records: Sequence[Record]
    setting: SettingName

    @property
    def config(self) -> RunConfig:
        return self.records[0].config

    @property
    def probes(self) -> list[Probes]:
        return [record.probes for record in self.records if record.probes]

    @property
    def is_white_box(self) -> bool:
        return self.records[0].is_white_box

    @cached_property
    def accuracies_by_seed(self) -> dict[int, float]:
        return {record.config.seed: record.scores[self.setting].accuracy for record in self.records}

    def is_weaker_than(self, other: _Cell) -> bool:
        """Return whether the mean accuracy exceeds that of `other` by more than the setting's tolerance."""
        seeds = self.accuracies_by_seed.keys() & other.accuracies_by_seed.keys()
        differences = [self.accuracies_by_seed[seed] - other.accuracies_by_seed[seed] for seed in seeds]
        tolerance = REFIT_TOLERANCE if SETTINGS[self.setting].retrains else EVASION_TOLERANCE
        return bool(differences) and fmean(differences) > tolerance


def diagnose_records(records: Iterable[Record]) -> Diagnoses:
    """Return the diagnostics that fire on the cells of `records`."""
    probed_records = [record for record in records if record.probes]
    diagnoses: Diagnoses = {}
    for setting in SETTING_NAMES:
        scored_records = [record for record in probed_records if setting in record.scores]
        records_by_cell = group_by(scored_records, lambda record: record.config.cell_key)
        cells = {key: _Cell(cell_records, setting) for key, cell_records in records_by_cell.items()}
        cells_by_scenario = group_by(cells.values(), lambda cell: cell.config.scenario_key)
        cells_by_series = group_by(cells.values(), lambda cell: cell.config.series_key)
        for key, cell in cells.items():
            scenario_cells = cells_by_scenario[cell.config.scenario_key]
            series_cells = cells_by_series[cell.config.series_key]
            if diagnostics := tuple(_diagnose_cell(cell, scenario_cells, series_cells)):
                diagnoses[key, setting] = diagnostics
    return diagnoses


def _diagnose_cell(
    cell: _Cell, scenario_cells: Sequence[_Cell], series_cells: Sequence[_Cell]
) -> Iterator[Diagnostic]:
    """Diagnose `cell`. `scenario_cells` differ from it in the attack, and `series_cells` in the budget."""
    if any((probes.zero_gradient_share or 0) > MAX_ZERO_GRADIENT_SHARE for probes in cell.probes):
        yield Diagnostic.ZERO_GRADIENTS
    if _is_white_box_beaten(cell, scenario_cells):
        yield Diagnostic.WHITE_BOX_BEATEN
    smaller_cells = [
        other for other in series_cells if float(other.config.budget) < float(cell.config.budget)
    ]
    if any(map(cell.is_weaker_than, smaller_cells)):
        yield Diagnostic.BUDGET_INVERSION
    if any(probes.edge_sensitivity < MIN_EDGE_SENSITIVITY for probes in cell.probes):
        yield Diagnostic.EDGES_IGNORED


def _is_white_box_beaten(cell: _Cell, scenario_cells: Sequence[_Cell]) -> bool:
    """Return whether an attack without gradients beats `cell` or, for the ensemble, every white-box attack."""
    # A white-box attack optimises against the fixed victim, so it need not be the strongest after a refit.
    if SETTINGS[cell.setting].retrains:
        return False
    attack_cells = [other for other in scenario_cells if not other.config.is_ensemble]
    examined_cells = attack_cells if cell.config.is_ensemble else [cell]
    white_box_cells = [other for other in examined_cells if other.is_white_box]
    if not white_box_cells:
        return False
    return any(
        all(white_box_cell.is_weaker_than(other) for white_box_cell in white_box_cells)
        for other in attack_cells
        if not other.is_white_box
    )
