"""Attack rankings as tables, in the layout of the GraphTextack paper: attacks by budgets."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from graphtextack.leaderboard.analysis.aggregation import Budget, ComparisonGroup, RunGroup
from graphtextack.leaderboard.analysis.attack_ranking import (
    AttackEntry,
    AttackRank,
    AttackRanking,
    rank_attacks,
)
from graphtextack.leaderboard.analysis.costs import compute_costs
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
    format_values,
    format_worst_attacks,
)
from graphtextack.leaderboard.tables.table import BLANK_CELL, MISSING_CELL, Mark, Table, TableCell, pad_row

TIMING_HEADERS = ("s/node", "seconds")
_SUMMARY_HEADERS = ("drop", "rank", "place", "queries/node", *TIMING_HEADERS, "MB")


def build_attack_tables(comparison_groups: Iterable[ComparisonGroup]) -> list[Table]:
    """Return a table for each defense, including none, of each of `comparison_groups`."""
    return [_build_table(ranking) for group in comparison_groups for ranking in rank_attacks(group)]


def _build_table(ranking: AttackRanking) -> Table:
    column_budgets = ranking.budgets or [ranking.main_budget]
    budget_headers = [format_budget(budget, ranking.comparison_group.config) for budget in column_budgets]
    headers = ["attack", "access", *budget_headers, *_SUMMARY_HEADERS]
    clean_cells = [
        TableCell("(clean)", is_reference=True),
        BLANK_CELL,
        TableCell(format_mean_and_deviation(ranking.clean_accuracies), column_span=len(column_budgets)),
    ]
    attack_rows = [_build_row(ranking, entry, column_budgets) for entry in ranking.entries]
    return Table(
        title=_format_title(ranking),
        headers=headers,
        rows=[pad_row(clean_cells, len(headers)), *attack_rows],
        caption=_format_caption(ranking),
        facets=format_facets(ranking.comparison_group) | {"defense": ranking.defense.label},
    )


def _format_title(ranking: AttackRanking) -> str:
    victim_name = format_group_name(ranking.comparison_group)
    if not ranking.defense.is_baseline:
        victim_name += f" with {create_defense_cell(ranking.defense)}"
    return f"{victim_name}, {ranking.comparison_group.setting}"


def _format_caption(ranking: AttackRanking) -> str:
    main_budget = format_budget(ranking.main_budget, ranking.comparison_group.config)
    sentences = [
        describe_measurement(ranking.comparison_group, ranking.seeds),
        f"The drop, with its paired 95% interval, and the costs are for budget {main_budget}.",
    ]
    if ranking.is_ranked_on_subset:
        shared_runs = "; ".join(
            f"{budget} with seeds {format_values(seeds)}" for budget, seeds in ranking.shared_seeds.items()
        )
        sentences.append(f"Ranks use the budgets and seeds common to the ranked attacks: {shared_runs}.")
    for entry in ranking.entries:
        if entry.main_run_group.config.is_ensemble:
            worst_attacks = format_worst_attacks(entry.main_run_group)
            sentences.append(
                f"The ensemble is each seed's worst member, with the cost of all: {worst_attacks}."
            )
    rows = [(str(_create_name_cell(entry)), entry.series.run_groups.values()) for entry in ranking.entries]
    sentences += describe_diagnostics(rows)
    return " ".join(sentences)


def _build_row(
    ranking: AttackRanking, entry: AttackEntry, column_budgets: Sequence[Budget]
) -> list[TableCell]:
    run_group = entry.main_run_group
    return [
        _create_name_cell(entry),
        TableCell(format_values(run_group.config.access) or "none"),
        *_create_accuracy_cells(entry, column_budgets, ranking.seeds),
        _create_drop_cell(run_group, ranking.main_budget),
        *_create_rank_cells(entry.rank),
        *_create_cost_cells(run_group, ranking.comparison_group),
    ]


def _create_name_cell(entry: AttackEntry) -> TableCell:
    cell = create_attack_cell(entry.main_run_group.attack)
    if entry.series.named_budget:
        cell = replace(cell, text=f"{cell.text} on {entry.series.named_budget}")
    if entry.is_best_text_attack:
        cell = replace(cell, text=f"best text: {cell.text}")
    if entry.has_different_victim:
        cell = cell.add_mark(Mark.DIFFERENT_VICTIM)
    return cell


def _create_accuracy_cells(
    entry: AttackEntry, column_budgets: Sequence[Budget], table_seeds: Sequence[int]
) -> list[TableCell]:
    """Return a cell for each of `column_budgets`, or one that spans them all for a named budget."""
    cells_by_budget = {
        budget: add_caveat_marks(create_accuracy_cell(run_group, table_seeds), [run_group])
        for budget, run_group in entry.series.run_groups.items()
    }
    if entry.rank:
        for budget, standing in entry.rank.standings.items():
            cells_by_budget[budget] = highlight_cell(cells_by_budget[budget], standing)
    if entry.series.named_budget:
        return [replace(cells_by_budget[entry.series.named_budget], column_span=len(column_budgets))]
    return [cells_by_budget.get(budget, MISSING_CELL) for budget in column_budgets]


def _create_drop_cell(run_group: RunGroup, main_budget: Budget) -> TableCell:
    text = format_mean_and_interval(run_group.drops)
    if run_group.config.budget != main_budget:
        text += f" at {run_group.config.budget}"
    return TableCell(text, run_group.mean_drop)


def _create_rank_cells(rank: AttackRank | None) -> list[TableCell]:
    if rank is None:
        return [MISSING_CELL, MISSING_CELL]
    return [_create_number_cell(rank.mean, decimals=1), create_rank_interval_cell(rank.interval)]


def _create_cost_cells(run_group: RunGroup, comparison_group: ComparisonGroup) -> list[TableCell]:
    costs = compute_costs(run_group)
    timing_marks = []
    if not costs.is_timed_alone:
        timing_marks.append(Mark.CONCURRENT_TIMING)
    if not comparison_group.is_on_main_hardware(run_group):
        timing_marks.append(Mark.DIFFERENT_HARDWARE)
    return [
        _create_number_cell(costs.queries_per_change, decimals=0),
        _create_number_cell(costs.seconds_per_change, decimals=5, marks=timing_marks),
        _create_number_cell(costs.mean_seconds, decimals=2, marks=timing_marks),
        _create_number_cell(costs.median_memory_mb, decimals=0),
    ]


def _create_number_cell(value: float | None, *, decimals: int, marks: Sequence[str] = ()) -> TableCell:
    if value is None:
        return MISSING_CELL
    return TableCell(f"{value:.{decimals}f}", value, tuple(marks))
