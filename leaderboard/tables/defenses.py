"""Defense rankings as tables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from graphtextack.benchmark.registry.ensemble import ENSEMBLE_NAME
from graphtextack.leaderboard.analysis.aggregation import ComparisonGroup, RunGroup
from graphtextack.leaderboard.analysis.defense_ranking import DefenseEntry, DefenseRanking, rank_defenses
from graphtextack.leaderboard.tables.caveats import add_caveat_marks, describe_diagnostics
from graphtextack.leaderboard.tables.cells import (
    create_accuracy_cell,
    create_attack_cell,
    create_defense_cell,
    create_rank_interval_cell,
    highlight_cell,
)
from graphtextack.leaderboard.tables.formatting import (
    describe_measurement,
    format_budget,
    format_facets,
    format_group_name,
    format_mean_and_deviation,
    format_mean_and_interval,
    format_threat_attack,
    format_values,
    format_worst_attacks,
)
from graphtextack.leaderboard.tables.table import BLANK_CELL, MISSING_CELL, Table, TableCell, pad_row

_HEADERS = ("defense", "worst attack", "attacks", "clean", "worst case", "gain", "place")


def build_defense_tables(comparison_groups: Iterable[ComparisonGroup]) -> list[Table]:
    """Return a table for each attack family and budget in `comparison_groups` with runs against a defense."""
    return [_build_table(ranking) for group in comparison_groups for ranking in rank_defenses(group)]


def format_defense_title(ranking: DefenseRanking) -> str:
    """Return the title of the table for `ranking`."""
    victim_name = format_group_name(ranking.comparison_group)
    family, budget = ranking.scope
    budget_text = format_budget(budget, ranking.comparison_group.config)
    return f"defenses on {victim_name}, {family} at {budget_text}, {ranking.comparison_group.setting}"


def _build_table(ranking: DefenseRanking) -> Table:
    rows = [_build_row(entry, ranking.seeds) for entry in ranking.entries]
    if ranking.mlp_accuracies:
        rows.append(_build_mlp_row(ranking.mlp_accuracies))
    return Table(
        title=format_defense_title(ranking),
        headers=_HEADERS,
        rows=rows,
        caption=" ".join(_generate_caption_sentences(ranking)),
        facets=format_facets(ranking.comparison_group),
    )


def _build_row(entry: DefenseEntry, table_seeds: Sequence[int]) -> list[TableCell]:
    name_cell = _create_name_cell(entry)
    clean_cell = TableCell(format_mean_and_deviation(entry.clean_accuracies), fmean(entry.clean_accuracies))
    if entry.worst_case is None:
        return [name_cell, MISSING_CELL, MISSING_CELL, clean_cell, MISSING_CELL, MISSING_CELL, MISSING_CELL]
    accuracy_cell = create_accuracy_cell(entry.worst_case, table_seeds)
    accuracy_cell = add_caveat_marks(accuracy_cell, entry.decisive_run_groups)
    rank_cell = MISSING_CELL
    if entry.rank:
        accuracy_cell = highlight_cell(accuracy_cell, entry.rank.standing)
        rank_cell = create_rank_interval_cell(entry.rank.interval)
    gain_cell = MISSING_CELL
    if entry.gains:
        gain_cell = TableCell(format_mean_and_interval(entry.gains), fmean(entry.gains))
    attack_cell = _create_worst_attack_cell(entry.worst_case)
    count_cell = TableCell(str(entry.attack_count), entry.attack_count)
    return [name_cell, attack_cell, count_cell, clean_cell, accuracy_cell, gain_cell, rank_cell]


def _create_worst_attack_cell(run_group: RunGroup) -> TableCell:
    cell = create_attack_cell(run_group.attack)
    if run_group.config.is_ensemble:
        return replace(cell, text=f"{cell.text}: {format_worst_attacks(run_group)}")
    return cell


def _create_name_cell(entry: DefenseEntry) -> TableCell:
    cell = create_defense_cell(entry.defense)
    if entry.worst_case and entry.is_replay_only:
        return replace(cell, text=f"{cell.text} (replays only)")
    return cell


def _build_mlp_row(accuracies: Sequence[float]) -> list[TableCell]:
    name_cell = TableCell("(mlp, no edges)", is_reference=True)
    clean_cell = TableCell(format_mean_and_deviation(accuracies))
    return pad_row([name_cell, BLANK_CELL, BLANK_CELL, clean_cell], len(_HEADERS))


def _generate_caption_sentences(ranking: DefenseRanking) -> Iterator[str]:
    yield describe_measurement(ranking.comparison_group, ranking.seeds)
    yield "The gain is relative to the undefended victim, with its paired 95% interval."
    for entry in ranking.entries:
        name = _create_name_cell(entry)
        if entry.unfinished_threats:
            attacks = format_values(sorted(set(map(format_threat_attack, entry.unfinished_threats))))
            yield f"{name} has no worst case: {attacks} did not finish."
        elif run_group := entry.unshared_worst_case:
            accuracy = create_accuracy_cell(run_group, ranking.seeds)
            attack = create_attack_cell(run_group.attack)
            yield f"{name} falls to {accuracy} under {attack}, which was not run against every defense."
    if any(entry.unfinished_threats for entry in ranking.entries) and ranking.scope.family == "injection":
        yield f"A worst case needs every run of --attack {ENSEMBLE_NAME}."
    yield from describe_diagnostics(
        (str(_create_name_cell(entry)), entry.decisive_run_groups) for entry in ranking.entries
    )
    if any(entry.worst_case and not entry.rank for entry in ranking.entries):
        yield (
            "A defense with a dash under place lacks runs that the ranked defenses have, so its worst case is "
            "an upper bound."
        )
