"""Tables as terminal text."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

from rich.style import Style

from graphtextack.benchmark.runtime.terminal import sanitize_line
from graphtextack.leaderboard.rendering.text_grid import GridFormat, join_paragraphs, render_grid
from graphtextack.leaderboard.tables.table import Table, merge_legends

_CAPTION_WIDTH = 110
_UNSTYLED_FORMAT = GridFormat("simple", sanitize_line, {})
_ANSI_FORMAT = GridFormat(
    "simple", sanitize_line, {"best": Style(bold=True).render, "second": Style(underline=True).render}
)


def render_terminal_tables(tables: Sequence[Table], notes: Sequence[str], *, use_ansi_styles: bool) -> str:
    """Return `tables`, their legend and `notes`, with bold and underlined values if `use_ansi_styles`."""
    grid_format = _ANSI_FORMAT if use_ansi_styles else _UNSTYLED_FORMAT
    paragraphs = []
    for table in tables:
        paragraphs.append(sanitize_line(table.title))
        paragraphs.append(render_grid(table, grid_format))
        paragraphs.append(textwrap.fill(sanitize_line(table.caption), _CAPTION_WIDTH))
    footer_lines = [*merge_legends(tables), *notes]
    return join_paragraphs(*paragraphs, "\n".join(map(sanitize_line, footer_lines)))
