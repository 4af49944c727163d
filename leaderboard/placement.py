"""The leaderboard table that each submitted cell belongs to, and the runs that it lacks for a rank there."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from graphtextack.benchmark.runtime.grouping import group_by
from graphtextack.benchmark.store.ensemble import append_ensemble_records
from graphtextack.benchmark.store.record import Record
from graphtextack.leaderboard.analysis.aggregation import ComparisonGroup, RunGroup, aggregate_records
from graphtextack.leaderboard.analysis.attack_ranking import rank_attacks
from graphtextack.leaderboard.analysis.defense_ranking import create_defense_ranking
from graphtextack.leaderboard.analysis.selection import (
    select_ablations,
    select_default_attacks,
    select_main_group,
)
from graphtextack.leaderboard.analysis.threats import AttackScope
from graphtextack.leaderboard.tables.defenses import format_defense_title
from graphtextack.leaderboard.tables.formatting import (
    format_group_name,
    format_group_title,
    format_threat_attack,
    format_values,
)


class _Placement(NamedTuple):
    table_title: str
    rank_status: str


class _MissingRun(NamedTuple):
    """A seed that is missing for the budget or attack `label`."""

    label: str
    seed: int


def describe_placements(records: Sequence[Record], cell_keys: set[str]) -> Iterator[str]:
    """Yield a line for each setting of each cell in `cell_keys`. `records` are all published records."""
    comparison_groups = aggregate_records(append_ensemble_records(records))
    attack_sections = {
        "Attacks": select_default_attacks(comparison_groups),
        "Ablations": select_ablations(comparison_groups),
    }
    for comparison_group in comparison_groups:
        for run_group in comparison_group.run_groups:
            if run_group.config.cell_key not in cell_keys:
                continue
            placement = _find_attack_placement(run_group, attack_sections)
            if placement is None:
                placement = _find_defense_placement(run_group, comparison_group)
            line = f'{run_group.config.cell_name} joined "{placement.table_title}": {placement.rank_status}'
            main_name = format_group_name(select_main_group(comparison_groups, comparison_group.facets))
            if main_name != format_group_name(comparison_group) and not comparison_group.has_defenses:
                line += f'; it is not compared with the main table, "{main_name}"'
            yield line


def _find_attack_placement(
    run_group: RunGroup, attack_sections: dict[str, list[ComparisonGroup]]
) -> _Placement | None:
    """Return the placement of `run_group` in the first of `attack_sections` that contains it, if any does."""
    for section_title, comparison_groups in attack_sections.items():
        for comparison_group in comparison_groups:
            if run_group in comparison_group.run_groups:
                table_title = f"{section_title}: {format_group_title(comparison_group)}"
                return _Placement(table_title, _describe_attack_status(run_group, comparison_group))
    return None


def _describe_attack_status(run_group: RunGroup, comparison_group: ComparisonGroup) -> str:
    if not run_group.is_injection:
        return "not ranked, because only injection attacks are ranked"
    entries = (entry for ranking in rank_attacks(comparison_group) for entry in ranking.entries)
    entry = next(entry for entry in entries if run_group in entry.series.run_groups.values())
    return _describe_rank_status(_MissingRun(f"budget {run.budget}", run.seed) for run in entry.missing_runs)


def _find_defense_placement(run_group: RunGroup, comparison_group: ComparisonGroup) -> _Placement:
    ranking = create_defense_ranking(comparison_group, AttackScope.from_config(run_group.config))
    entry = next(entry for entry in ranking.entries if entry.defense == run_group.defense)
    missing_runs = [
        _MissingRun(format_threat_attack(threat), threat.seed) for threat in entry.missing_threats
    ]
    return _Placement(f"Defenses: {format_defense_title(ranking)}", _describe_rank_status(missing_runs))


def _describe_rank_status(missing_runs: Iterable[_MissingRun]) -> str:
    descriptions = [
        f"{label} with seeds {format_values(run.seed for run in runs)}"
        for label, runs in group_by(sorted(missing_runs), lambda run: run.label).items()
    ]
    return f"for a rank it lacks {'; '.join(descriptions)}" if descriptions else "ranked"
