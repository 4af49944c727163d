"""The kinds of table cell that the attack and defense tables share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from graphtextack.leaderboard.analysis.aggregation import AttackVariant, DefenseVariant, RunGroup
from graphtextack.leaderboard.analysis.statistics import RankInterval, Standing
from graphtextack.leaderboard.tables.formatting import (
    format_count,
    format_mean_and_deviation,
    format_mean_and_interval,
    format_run_command,
    format_version,
)
from graphtextack.leaderboard.tables.table import CellStyle, Mark, TableCell

_STYLES_BY_POSITION: dict[int, CellStyle] = {1: "best", 2: "second"}


def create_attack_cell(attack: AttackVariant) -> TableCell:
    """Return the label of `attack` with its marks."""
    marks = []
    if attack.version:
        marks.append(format_version(attack.version))
    if attack.is_replay:
        marks.append(Mark.REPLAY)
    if attack.is_surrogate_transfer:
        marks.append(Mark.SURROGATE_TRANSFER)
    if not attack.is_injection:
        marks.append(Mark.NOT_INJECTION)
    return TableCell(attack.label, marks=tuple(marks))


def create_defense_cell(defense: DefenseVariant) -> TableCell:
    """Return the label of `defense`, marked with its version if it has one."""
    cell = TableCell(defense.label)
    return cell.add_mark(format_version(defense.version)) if defense.version else cell


def create_accuracy_cell(run_group: RunGroup, table_seeds: Sequence[int]) -> TableCell:
    """Return the accuracy over all seeds of `run_group`, with their count if they are not `table_seeds`."""
    text = format_mean_and_deviation(run_group.accuracies)
    if run_group.seeds != list(table_seeds):
        text += f" ({format_count(len(run_group.seeds), 'seed')})"
    drop = format_mean_and_interval(run_group.drops)
    return TableCell(
        text,
        run_group.mean_accuracy,
        tooltip=f"{run_group.config.cell_name}, {run_group.setting}: accuracy drop {drop}",
        command=format_run_command(run_group),
    )


def create_rank_interval_cell(interval: RankInterval) -> TableCell:
    """Return `interval` as one rank or as a range, which sorts by its midpoint."""
    text = str(interval.best) if interval.best == interval.worst else f"{interval.best}-{interval.worst}"
    return TableCell(text, (interval.best + interval.worst) / 2)


def highlight_cell(cell: TableCell, standing: Standing) -> TableCell:
    """Return `cell` with the style and the tie mark for `standing`, or unchanged if it has no competitor."""
    if standing.sample_count == 1:
        return cell
    styled_cell = replace(cell, style=_STYLES_BY_POSITION.get(standing.position))
    return styled_cell.add_mark(Mark.TIED_WITH_BEST) if standing.is_tied_with_best else styled_cell
