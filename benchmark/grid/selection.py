"""Selection of stored runs by their components, budget and seed."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from graphtextack.benchmark.contracts.setting import SettingName
from graphtextack.benchmark.registry.ensemble import ENSEMBLE_NAME
from graphtextack.benchmark.runtime.errors import ConfigError
from graphtextack.benchmark.store.record import ComponentConfig, RunConfig
from graphtextack.benchmark.store.results import StoredRun, load_runs

# Maps a field of `RunConfig` to its required value. None and "" match every run.
type Selectors = Mapping[str, str | None]

_MAX_LISTED_CELLS = 20


def matches_selectors(config: RunConfig, selectors: Selectors) -> bool:
    """Return whether `config` has every value in `selectors`. A component matches by its name or its label."""
    return all(_matches_value(getattr(config, field), value) for field, value in selectors.items() if value)


def select_run(
    directory: str | Path, selectors: Selectors, *, replay: bool = False, setting: SettingName | None = None
) -> StoredRun:
    """Return the finished run in `directory` that matches `selectors` and has the lowest seed.

    If several cells match, those whose labels equal the selectors are preferred, so that a name without
    parameters selects the defaults. Among these, the cells whose `replay` field equals `replay` are preferred.
    With `setting`, only the scores in it are considered, and a variant supersedes the attack that names it.
    Without it, that attack is preferred to its variants.
    Raises `ConfigError` unless exactly one cell remains.
    """
    finished_runs = [run for run in load_runs([directory]).runs if run.record.status == "ok"]
    runs = [run for run in finished_runs if matches_selectors(run.record.config, selectors)]
    if setting is not None:
        runs = _select_setting(runs, setting)
    if not runs and selectors.get("attack") == ENSEMBLE_NAME:
        raise ConfigError(
            f"{ENSEMBLE_NAME} has no run of its own; select the member that `report` names as its worst"
        )
    if not runs:
        raise ConfigError(f"no finished run in {directory} matches")
    runs = _prefer_runs(runs, lambda config: _has_selected_labels(config, selectors))
    runs = _prefer_runs(runs, lambda config: config.replay == replay)
    if len({run.record.config.base_cell_name for run in runs}) == 1:
        runs = _prefer_runs(runs, lambda config: bool(config.variant) == bool(setting))
    _check_single_cell(runs)
    return min(runs, key=lambda run: run.record.config.seed)


def _select_setting(runs: list[StoredRun], setting: SettingName) -> list[StoredRun]:
    """Return the `runs` that have a score in `setting`, without their other scores."""
    scored_runs = [run for run in runs if setting in run.record.scores]
    return [replace(run, record=run.record.select_settings((setting,))) for run in scored_runs]


def _matches_value(field_value: object, selector_value: str) -> bool:
    if isinstance(field_value, ComponentConfig):
        return selector_value in (field_value.label, field_value.name)
    return selector_value == str(field_value)


def _has_selected_labels(config: RunConfig, selectors: Selectors) -> bool:
    """Return whether every component that `selectors` names matches by its label."""
    for field, selector_value in selectors.items():
        field_value = getattr(config, field)
        if (
            selector_value
            and isinstance(field_value, ComponentConfig)
            and field_value.label != selector_value
        ):
            return False
    return True


def _prefer_runs(runs: list[StoredRun], is_preferred: Callable[[RunConfig], bool]) -> list[StoredRun]:
    """Return the `runs` whose config satisfies `is_preferred`, or all of them if none does."""
    preferred_runs = [run for run in runs if is_preferred(run.record.config)]
    return preferred_runs or runs


def _check_single_cell(runs: list[StoredRun]) -> None:
    names_by_key = {run.record.config.cell_key: run.record.config.cell_name for run in runs}
    cell_names = sorted(names_by_key.values())
    if len(cell_names) > 1:
        listing = "".join(f"\n  {name}" for name in cell_names[:_MAX_LISTED_CELLS])
        raise ConfigError(
            f"{len(cell_names)} cells match; select one with --attack, --budget or another selector, "
            f"or pass a record file:{listing}"
        )
