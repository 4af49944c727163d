"""Merging of submitted runs into the published results."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from graphtextack.benchmark.contracts.setting import SETTING_NAMES, SettingName
from graphtextack.benchmark.registry.registry import ComponentRegistries
from graphtextack.benchmark.runtime.grouping import group_by
from graphtextack.benchmark.runtime.hashing import compute_hash
from graphtextack.benchmark.store.published import encode_cell, get_cell_path, list_unused_perturbations
from graphtextack.benchmark.store.record import Record, Run
from graphtextack.benchmark.store.results import StoredRun, load_runs
from graphtextack.leaderboard.admission import find_rejection_reason

MIN_SEED_COUNT = 3


@dataclass
class Publication:
    """The planned effect of a submission.

    Attributes:
        file_changes: The new content of each changed file, or None for a file to delete.
        records: All published records after the submission.
        changed_cell_keys: The keys of the changed cells.
        outcome_counts: The number of submitted runs with each outcome. That of a rejected run starts with "left out".
        replacements: A description of each published cell that another version replaces.
    """

    file_changes: dict[Path, bytes | None] = field(default_factory=dict)
    records: list[Record] = field(default_factory=list)
    changed_cell_keys: set[str] = field(default_factory=set)
    outcome_counts: Counter[str] = field(default_factory=Counter)
    replacements: list[str] = field(default_factory=list)


class _ScoreKey(NamedTuple):
    seed: int
    setting: SettingName


def plan_publication(directories: Iterable[str | Path], results_directory: Path) -> Publication:
    """Return the effect of adding the runs in `directories` to those in `results_directory`, without writing.

    Raises:
        DataError: A submitted or published file is corrupt.
    """
    published_runs = load_runs([results_directory], allow_empty=True).raise_if_corrupt().runs
    submitted_runs = load_runs(directories).raise_if_corrupt().runs
    publication = Publication()
    admitted_runs = _admit_runs(submitted_runs, publication)
    published_by_path = group_by(published_runs, lambda stored_run: stored_run.path)
    admitted_by_path = group_by(
        admitted_runs, lambda stored_run: get_cell_path(results_directory, stored_run.record.config)
    )
    perturbation_hashes: set[str | None] = set()
    for path, candidates in admitted_by_path.items():
        previous_runs = [stored_run.read_run() for stored_run in published_by_path.get(path, [])]
        updated_runs = _update_cell(previous_runs, candidates, publication)
        if not updated_runs:
            continue
        published_by_path.pop(path, None)
        publication.file_changes |= encode_cell(results_directory, updated_runs)
        publication.changed_cell_keys.add(updated_runs[0].record.config.cell_key)
        for run in updated_runs:
            publication.records.append(run.record)
            perturbation_hashes.add(compute_hash(run.perturbation))
    for unchanged_runs in published_by_path.values():
        for stored_run in unchanged_runs:
            publication.records.append(stored_run.record)
            perturbation_hashes.add(stored_run.perturbation_hash)
    if publication.file_changes:
        publication.file_changes |= dict.fromkeys(
            list_unused_perturbations(results_directory, perturbation_hashes)
        )
    return publication


def _admit_runs(submitted_runs: Iterable[StoredRun], publication: Publication) -> list[StoredRun]:
    """Return the `submitted_runs` that may be published, and count the others in `publication`."""
    registries = ComponentRegistries()
    admitted_runs = []
    for stored_run in submitted_runs:
        if reason := find_rejection_reason(stored_run.record, registries):
            publication.outcome_counts[_format_rejection(reason)] += 1
        else:
            admitted_runs.append(stored_run)
    return admitted_runs


def _update_cell(
    previous_runs: list[Run], candidates: list[StoredRun], publication: Publication
) -> list[Run]:
    """Return the new runs of a cell, or none if `candidates` do not change it. Count them in `publication`.

    New seeds and settings extend a cell. Another version of the cell replaces it, provided that the
    version has a score for every published seed and setting.
    """
    cell_keys = {stored_run.record.config.cell_key for stored_run in candidates}
    if len(cell_keys) > 1:
        reason = "the submission contains several versions of their cell"
        publication.outcome_counts[_format_rejection(reason)] += len(candidates)
        return []
    retained_runs = [run for run in previous_runs if run.record.config.cell_key in cell_keys]
    merged_runs = _merge_seeds(retained_runs, [stored_run.read_run() for stored_run in candidates])
    merged_runs = _remove_sparse_settings(merged_runs)
    if not _collect_score_keys(previous_runs) <= _collect_score_keys(merged_runs):
        reason = "the published cell, from another code version, has seeds or settings that they lack"
        publication.outcome_counts[_format_rejection(reason)] += len(candidates)
        return []
    added_keys = _collect_score_keys(merged_runs) - _collect_score_keys(retained_runs)
    for stored_run in candidates:
        publication.outcome_counts[_describe_outcome(stored_run.record, retained_runs, added_keys)] += 1
    if previous_runs and not retained_runs:
        publication.replacements.append(_describe_replacement(previous_runs, merged_runs))
    return merged_runs if added_keys else []


def _merge_seeds(published_runs: list[Run], submitted_runs: list[Run]) -> list[Run]:
    """Return one run per seed. Published scores never change.

    An existing seed gains the other settings of a submitted run that has the same perturbation and was
    scored on hardware with the same rounding.
    """
    runs_by_seed = {run.record.config.seed: run for run in published_runs}
    for run in submitted_runs:
        seed = run.record.config.seed
        existing_run = runs_by_seed.setdefault(seed, run)
        has_same_perturbation = existing_run.perturbation == run.perturbation
        if has_same_perturbation and existing_run.record.has_same_arithmetic(run.record.hardware):
            runs_by_seed[seed] = existing_run._replace(record=existing_run.record.merge_scores(run.record))
    return list(runs_by_seed.values())


def _remove_sparse_settings(runs: list[Run]) -> list[Run]:
    """Return `runs` without the settings that have too few seeds, omitting runs with no remaining score."""
    seed_counts = Counter(setting for run in runs for setting in run.record.scores)
    settings = tuple(setting for setting in SETTING_NAMES if seed_counts[setting] >= MIN_SEED_COUNT)
    reduced_runs = (run._replace(record=run.record.select_settings(settings)) for run in runs)
    return [run for run in reduced_runs if run.record.scores]


def _collect_score_keys(runs: Iterable[Run]) -> set[_ScoreKey]:
    return {_ScoreKey(run.record.config.seed, setting) for run in runs for setting in run.record.scores}


def _format_rejection(reason: str) -> str:
    return f"left out: {reason}"


def _describe_outcome(record: Record, published_runs: list[Run], added_keys: set[_ScoreKey]) -> str:
    seed = record.config.seed
    if any(_ScoreKey(seed, setting) in added_keys for setting in record.scores):
        return "published"
    published_record = next((run.record for run in published_runs if run.record.config.seed == seed), None)
    if published_record is None:
        return _format_rejection(f"their cell has fewer than {MIN_SEED_COUNT} seeds")
    if all(published_record.scores.get(setting) == score for setting, score in record.scores.items()):
        return "already published"
    return _format_rejection("their seeds are published with other scores, which are kept")


def _describe_replacement(previous_runs: Sequence[Run], new_runs: Sequence[Run]) -> str:
    changes = []
    for setting in dict.fromkeys(setting for run in previous_runs for setting in run.record.scores):
        previous_accuracy = _compute_mean_accuracy(previous_runs, setting)
        new_accuracy = _compute_mean_accuracy(new_runs, setting)
        changes.append(f"{setting} accuracy {previous_accuracy:.2f} -> {new_accuracy:.2f}")
    cell_name = new_runs[0].record.config.cell_name
    return f"replaced {cell_name}, which was from another code version: {', '.join(changes)}"


def _compute_mean_accuracy(runs: Sequence[Run], setting: SettingName) -> float:
    return fmean(run.record.scores[setting].accuracy for run in runs if setting in run.record.scores)
