"""The column layout that terminal and Markdown tables share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from tabulate import tabulate

from graphtextack.leaderboard.tables.table import CellStyle, Table, TableCell


@dataclass(frozen=True)
class GridFormat:
    """The markup of a text table.

    Attributes:
        tabulate_format: The name of a table format of `tabulate`.
        escape_text: A function that makes a string literal in the format.
        style_functions: A function for each supported cell style, which applies it to escaped text.
    """

    tabulate_format: str
    escape_text: Callable[[str], str]
    style_functions: Mapping[CellStyle, Callable[[str], str]]


def render_grid(table: Table, grid_format: GridFormat) -> str:
    """Return the headers and rows of `table` in `grid_format`. Empty columns follow a spanning cell."""
    rows = []
    for row in table.rows:
        texts = []
        for cell in row:
            texts.append(_render_cell(cell, grid_format))
            texts += [""] * (cell.column_span - 1)
        rows.append(texts)
    headers = list(map(grid_format.escape_text, table.headers))
    alignments = ["left"] * table.label_column_count + ["right"] * table.number_column_count
    return tabulate(rows, headers, grid_format.tabulate_format, disable_numparse=True, colalign=alignments)


def join_paragraphs(*paragraphs: str) -> str:
    """Return the non-empty `paragraphs` separated by blank lines."""
    return "\n\n".join(filter(None, paragraphs))


def _render_cell(cell: TableCell, grid_format: GridFormat) -> str:
    text = grid_format.escape_text(cell.text)
    if cell.style and cell.style in grid_format.style_functions:
        text = grid_format.style_functions[cell.style](text)
    return " ".join([text, *map(grid_format.escape_text, cell.marks)])
