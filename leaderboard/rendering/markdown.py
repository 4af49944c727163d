"""Tables as GitHub-flavoured Markdown."""

from __future__ import annotations

from collections.abc import Sequence

from graphtextack.leaderboard.rendering.escape import escape_markdown
from graphtextack.leaderboard.rendering.text_grid import GridFormat, join_paragraphs, render_grid
from graphtextack.leaderboard.tables.table import Table, merge_legends

_GRID_FORMAT = GridFormat(
    "pipe", escape_markdown, {"best": "**{}**".format, "second": "<ins>{}</ins>".format}
)


def render_markdown_tables(tables: Sequence[Table], notes: Sequence[str] = ()) -> str:
    """Return `tables`, followed by a list of their legend and `notes`."""
    footer = render_markdown_list([*merge_legends(tables), *notes])
    return join_paragraphs(*map(render_markdown_table, tables), footer)


def render_markdown_table(table: Table, *, include_title: bool = True) -> str:
    """Return `table` and its caption, under a third-level heading if `include_title`."""
    heading = f"### {escape_markdown(table.title)}" if include_title else ""
    return join_paragraphs(heading, render_grid(table, _GRID_FORMAT), escape_markdown(table.caption))


def render_markdown_list(lines: Sequence[str]) -> str:
    """Return `lines`, escaped, as a bulleted list."""
    return "\n".join(f"- {escape_markdown(line)}" for line in lines)
