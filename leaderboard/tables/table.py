"""The format-independent model of a table."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Literal

type CellStyle = Literal["best", "second"]


class Mark(StrEnum):
    """A footnote symbol. `VERSION` is a prefix that a hash follows."""

    SURROGATE_TRANSFER = "*"
    REPLAY = "(replay)"
    NOT_INJECTION = "†"
    TIED_WITH_BEST = "≈"
    DIFFERENT_HARDWARE = "‡"
    CONCURRENT_TIMING = "¶"
    DIFFERENT_VICTIM = "§"
    STRAIGHT_THROUGH = "(straight-through)"
    SUSPECT = "!"
    VERSION = "@"


_MARK_DESCRIPTIONS = {
    Mark.SURROGATE_TRANSFER: "transfer attack: optimised against the attacker's surrogate model.",
    Mark.REPLAY: "transfer attack: generated against the undefended victim.",
    Mark.NOT_INJECTION: (
        "modifies existing edges or texts, which is a stronger threat model, so it is not ranked with the "
        "injection attacks. Its costs are per modified edge or text."
    ),
    Mark.TIED_WITH_BEST: "tied with the best: the paired 95% interval of their difference contains zero.",
    Mark.DIFFERENT_HARDWARE: "timed on different hardware.",
    Mark.CONCURRENT_TIMING: (
        "timed with concurrent jobs, which increase the duration. Comparable timings need one job at a time."
    ),
    Mark.DIFFERENT_VICTIM: (
        "its victim has a different clean accuracy, because it was trained with different code or hardware."
    ),
    Mark.STRAIGHT_THROUGH: (
        "the defense has no differentiable form, so the white-box attack held its output fixed in each step. "
        "An attack that is designed for the defense may be stronger."
    ),
    Mark.SUSPECT: "suspect: a diagnostic, which the caption names, indicates that it may overstate robustness.",
    Mark.VERSION: "distinguishes runs with the same name but different code.",
}


@dataclass(frozen=True)
class TableCell:
    """One cell of a table.

    Attributes:
        text: The unescaped content.
        sort_value: The number by which the web page sorts the column.
        marks: The footnote symbols after the text; see `Mark`.
        style: The emphasis of the text.
        column_span: The number of columns that the cell covers.
        is_reference: In the first cell of a row, whether the web page neither sorts nor filters the row.
        tooltip: The description that the web page shows with `command`.
        command: The shell command that reproduces the value.
    """

    text: str
    sort_value: float | None = None
    marks: tuple[str, ...] = ()
    style: CellStyle | None = None
    column_span: int = 1
    is_reference: bool = False
    tooltip: str = ""
    command: str = ""

    def __str__(self) -> str:
        return " ".join([self.text, *self.marks])

    def add_mark(self, mark: str) -> TableCell:
        """Return a copy of the cell with `mark` appended."""
        return replace(self, marks=(*self.marks, mark))


# The column does not apply to the row.
BLANK_CELL = TableCell("")
# The column applies to the row, but there is no value.
MISSING_CELL = TableCell("-")


@dataclass(frozen=True)
class Table:
    """A titled grid of cells.

    Attributes:
        title: The unescaped title.
        headers: The column headings.
        rows: The cells of each row, whose column spans add up to the number of `headers`.
        caption: The unescaped text below the table.
        facets: The values by which the web page filters tables, by filter name.
        label_column_count: The number of leading columns that contain names; the others contain numbers.
    """

    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[TableCell]]
    caption: str = ""
    facets: dict[str, str] = field(default_factory=dict)
    label_column_count: int = 2

    @property
    def number_column_count(self) -> int:
        return len(self.headers) - self.label_column_count

    @property
    def legend(self) -> list[str]:
        """A line for each kind of mark in the table."""
        used_marks = {mark for row in self.rows for cell in row for mark in cell.marks}
        return [
            f"{symbol} {description}"
            for symbol, description in _MARK_DESCRIPTIONS.items()
            if any(mark.startswith(symbol) for mark in used_marks)
        ]

    def remove_columns(self, removed_headers: Sequence[str]) -> Table:
        """Return a copy without the columns `removed_headers`.

        Cells are indexed from the right, so no cell in or after a removed column may span several columns.
        """
        negative_indices = {self.headers.index(header) - len(self.headers) for header in removed_headers}
        headers = [header for header in self.headers if header not in removed_headers]
        rows = [
            [cell for index, cell in enumerate(row, -len(row)) if index not in negative_indices]
            for row in self.rows
        ]
        return replace(self, headers=headers, rows=rows)


def merge_legends(tables: Iterable[Table]) -> list[str]:
    """Return the legend lines of `tables` without duplicates."""
    return list(dict.fromkeys(line for table in tables for line in table.legend))


def pad_row(cells: Sequence[TableCell], column_count: int) -> list[TableCell]:
    """Return `cells` followed by as many blank cells as fill `column_count` columns."""
    blank_count = column_count - sum(cell.column_span for cell in cells)
    return [*cells, *[BLANK_CELL] * blank_count]
