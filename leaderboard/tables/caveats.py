"""The marks and the caption sentences that qualify an accuracy: diagnostics, and straight-through gradients."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from graphtextack.benchmark.store.diagnostics import Diagnostic
from graphtextack.leaderboard.analysis.aggregation import RunGroup
from graphtextack.leaderboard.tables.formatting import format_values
from graphtextack.leaderboard.tables.table import Mark, TableCell

_DESCRIPTIONS = {
    Diagnostic.ZERO_GRADIENTS: "the victim's gradient is zero or not finite for most new nodes",
    Diagnostic.WHITE_BOX_BEATEN: "a black-box or transferred attack beats the white-box one",
    Diagnostic.BUDGET_INVERSION: "a smaller budget gives a lower accuracy",
    Diagnostic.EDGES_IGNORED: "the victim's outputs do not depend on the edges",
}


def add_caveat_marks(cell: TableCell, run_groups: Sequence[RunGroup]) -> TableCell:
    """Return `cell`, an accuracy that depends on `run_groups`, with a mark for each caveat of theirs."""
    if any(run_group.is_straight_through for run_group in run_groups):
        cell = cell.add_mark(Mark.STRAIGHT_THROUGH)
    if any(run_group.diagnostics for run_group in run_groups):
        cell = cell.add_mark(Mark.SUSPECT)
    return cell


def describe_diagnostics(rows: Iterable[tuple[str, Iterable[RunGroup]]]) -> Iterator[str]:
    """Yield a sentence for each diagnostic that fires in `rows`, which are pairs of a name and its run groups."""
    diagnostics_by_name = {
        name: {diagnostic for run_group in run_groups for diagnostic in run_group.diagnostics}
        for name, run_groups in rows
    }
    for diagnostic, description in _DESCRIPTIONS.items():
        if names := [name for name, diagnostics in diagnostics_by_name.items() if diagnostic in diagnostics]:
            yield f"Suspect ({format_values(names)}): {description}."
