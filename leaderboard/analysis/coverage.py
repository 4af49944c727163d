"""The runs of the leaderboard's suites that have and have not been published."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

from graphtextack.benchmark.contracts.threat_model import STANDARD_LABEL
from graphtextack.benchmark.grid.defaults import GRID_DEFAULTS
from graphtextack.benchmark.registry.ensemble import ENSEMBLE_NAME
from graphtextack.benchmark.runtime.grouping import group_by
from graphtextack.benchmark.store.record import Record
from graphtextack.leaderboard.analysis.aggregation import Budget
from graphtextack.leaderboard.suites import load_suite

LEADERBOARD_SUITES = ("standard", "defenses", "targets", "text", "ablation")


class _ScoreKey(NamedTuple):
    """One run in one setting, by its labels. The fields other than `seed` are keys of a suite's grid."""

    dataset: str
    target: str
    defense: str
    attack: str
    budget: Budget
    refits: int
    setting: str
    seed: int


@dataclass(frozen=True)
class SuiteCoverage:
    """The coverage of one suite on one data set and target. An attack and its replay count as one run.

    Attributes:
        suite: The suite's name.
        dataset: The data set's label.
        target: The target's label.
        run_count: The number of runs in the suite.
        incomplete_run_count: The number of those that lack a score in any of the suite's settings.
        has_scores: Whether any of the suite's scores exists.
        missing_values: The values of the missing scores on each axis where they are not all the values.
    """

    suite: str
    dataset: str
    target: str
    run_count: int
    incomplete_run_count: int
    has_scores: bool
    missing_values: dict[str, list[object]]


def compute_coverage(records: Sequence[Record]) -> list[SuiteCoverage]:
    """Return the coverage by `records` of each data set and target of each leaderboard suite."""
    standard_records = [record for record in records if record.config.threat_model == STANDARD_LABEL]
    existing_keys = {key for record in standard_records for key in _list_score_keys(record)}
    coverages = []
    for suite in LEADERBOARD_SUITES:
        suite_keys = dict.fromkeys(key for grid in load_suite(suite).grids for key in _expand_grid(grid))
        for planned_keys in group_by(suite_keys, lambda key: (key.dataset, key.target)).values():
            missing_keys = [key for key in planned_keys if key not in existing_keys]
            coverages.append(
                SuiteCoverage(
                    suite=suite,
                    dataset=planned_keys[0].dataset,
                    target=planned_keys[0].target,
                    run_count=_count_runs(planned_keys),
                    incomplete_run_count=_count_runs(missing_keys),
                    has_scores=len(missing_keys) < len(planned_keys),
                    missing_values=_find_missing_values(missing_keys, planned_keys),
                )
            )
    return coverages


def _list_score_keys(record: Record) -> list[_ScoreKey]:
    config = record.config
    return [
        _ScoreKey(
            dataset=config.dataset.label,
            target=config.target.label,
            defense=config.defense.label,
            attack=config.attack.label,
            budget=config.budget,
            refits=config.refits,
            setting=setting,
            seed=config.seed,
        )
        for setting in record.scores
    ]


def _expand_grid(grid: dict[str, Any]) -> Iterator[_ScoreKey]:
    """Yield every combination of the labels in `grid`.

    The planner's expansion does not fit here: it instantiates the components and loads the data sets.
    """
    options = GRID_DEFAULTS | grid
    first_seed = options["first_seed"]
    options["seed"] = list(range(first_seed, first_seed + options["seeds"]))
    axes = []
    for axis in _ScoreKey._fields:
        value = options[axis]
        axes.append(value if isinstance(value, list | tuple) else [value])
    # The ensemble is derived from its members' runs, and is not a run itself.
    return (key for key in map(_ScoreKey._make, product(*axes)) if key.attack != ENSEMBLE_NAME)


def _count_runs(keys: Iterable[_ScoreKey]) -> int:
    """Return the number of distinct `keys` if the setting is ignored."""
    return len({key._replace(setting="") for key in keys})


def _find_missing_values(
    missing_keys: Sequence[_ScoreKey], planned_keys: Sequence[_ScoreKey]
) -> dict[str, list[object]]:
    values_by_axis = {}
    for axis in _ScoreKey._fields:
        missing_values = list(dict.fromkeys(getattr(key, axis) for key in missing_keys))
        planned_values = {getattr(key, axis) for key in planned_keys}
        if 0 < len(missing_values) < len(planned_values):
            values_by_axis[axis] = missing_values
    return values_by_axis
