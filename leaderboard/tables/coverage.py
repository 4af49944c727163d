"""The coverage of the leaderboard's suites as a table."""

from __future__ import annotations

from collections.abc import Sequence

from graphtextack.benchmark.store.record import Record
from graphtextack.leaderboard.analysis.coverage import SuiteCoverage, compute_coverage
from graphtextack.leaderboard.tables.formatting import format_values
from graphtextack.leaderboard.tables.table import Table, TableCell

_CAPTION = (
    "A run is complete if it has a score in every setting of its suite. "
    "An attack and its replay count as one run."
)


def build_coverage_table(records: Sequence[Record]) -> Table:
    """Return a table of the runs of each suite that are in `records`, and of those that are missing."""
    return Table(
        title="runs by suite",
        headers=["suite", "victim", "missing", "complete"],
        rows=[_build_row(coverage) for coverage in compute_coverage(records)],
        caption=_CAPTION,
        label_column_count=3,
    )


def _build_row(coverage: SuiteCoverage) -> list[TableCell]:
    complete_run_count = coverage.run_count - coverage.incomplete_run_count
    return [
        TableCell(coverage.suite),
        TableCell(f"{coverage.dataset}, {coverage.target}"),
        TableCell(_describe_missing_runs(coverage)),
        TableCell(f"{complete_run_count:,} of {coverage.run_count:,}", coverage.incomplete_run_count),
    ]


def _describe_missing_runs(coverage: SuiteCoverage) -> str:
    if coverage.incomplete_run_count == 0:
        return ""
    if not coverage.has_scores:
        return "all"
    descriptions = [f"{axis} {format_values(values)}" for axis, values in coverage.missing_values.items()]
    return "; ".join(descriptions) or "some"
