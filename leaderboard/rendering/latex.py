"""Tables as LaTeX."""

from __future__ import annotations

from collections.abc import Sequence

from graphtextack.leaderboard.rendering.escape import escape_latex
from graphtextack.leaderboard.rendering.templating import create_environment
from graphtextack.leaderboard.tables.table import Table, TableCell


def render_latex_tables(tables: Sequence[Table], notes: Sequence[str] = ()) -> str:
    """Return a `table` environment for each of `tables`, after `notes` as comments."""
    # Jinja's default delimiters conflict with the braces and comments of LaTeX.
    environment = create_environment(
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        comment_start_string="<#",
        comment_end_string="#>",
    )
    environment.filters["escape_latex"] = escape_latex
    environment.filters["render_cell"] = _render_cell
    return environment.get_template("tables.tex").render(tables=tables, notes=notes).removesuffix("\n")


def _render_cell(cell: TableCell) -> str:
    text = escape_latex(cell.text)
    if cell.style == "best":
        # \textbf has no effect in math mode.
        text = text.replace(r"$\pm$", r"{\boldmath$\pm$}")
        text = rf"\textbf{{{text}}}"
    elif cell.style == "second":
        text = rf"\underline{{{text}}}"
    text = " ".join([text, *map(escape_latex, cell.marks)])
    if cell.column_span > 1:
        return rf"\multicolumn{{{cell.column_span}}}{{c}}{{{text}}}"
    return text
