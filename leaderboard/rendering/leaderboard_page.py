"""The Markdown leaderboard, and its excerpt in the README."""

from __future__ import annotations

from collections.abc import Sequence

from graphtextack.benchmark.runtime.files import create_slug
from graphtextack.benchmark.runtime.hashing import compute_hash
from graphtextack.leaderboard.rendering.escape import escape_markdown
from graphtextack.leaderboard.rendering.markdown import render_markdown_list, render_markdown_table
from graphtextack.leaderboard.rendering.plots import Plot
from graphtextack.leaderboard.rendering.section import Section
from graphtextack.leaderboard.rendering.text_grid import join_paragraphs
from graphtextack.leaderboard.tables.table import Table, merge_legends

_FILE_NAME_HASH_LENGTH = 4
_LINKS = (
    "`graphtextack leaderboard` generates this page; [publishing](publishing.md) explains how to read, verify "
    "and submit results. The tables are also available as [LaTeX](leaderboard/tables.tex) and as "
    "[a web page](leaderboard/index.html), which adds filters, every attack on every defense and the command "
    "that reproduces each cell."
)


def render_leaderboard_page(
    title: str, introduction: str, sections: Sequence[Section], plot_directory: str
) -> str:
    """Return the content of docs/leaderboard.md.

    Args:
        title: The page's heading.
        introduction: Its first sentences, as Markdown.
        sections: Its sections. Each plot follows its table.
        plot_directory: The path of the SVG files, relative to the page.
    """
    legend = merge_legends(table for section in sections for table in section.tables)
    paragraphs = [f"# {title}", f"{introduction} {_LINKS}", render_markdown_list(legend)]
    for section in sections:
        if section.tables:
            paragraphs += [f"## {section.title}", section.introduction]
        for table in section.tables:
            paragraphs.append(render_markdown_table(table))
            paragraphs += _render_images(table, section.plots, plot_directory)
    return join_paragraphs(*paragraphs)


def render_readme_excerpt(tables: Sequence[Table], plots: Sequence[Plot], plot_directory: str) -> str:
    """Return `tables` without titles, each with its legend and its `plots` from `plot_directory`."""
    paragraphs = []
    for table in tables:
        paragraphs.append(render_markdown_table(table, include_title=False))
        paragraphs.append(render_markdown_list(table.legend))
        paragraphs += _render_images(table, plots, plot_directory)
    return join_paragraphs(*paragraphs)


def format_plot_file_name(plot: Plot) -> str:
    """Return the name of the SVG file for `plot`. A hash distinguishes plots with the same facets."""
    title_hash = compute_hash(plot.table_title)[:_FILE_NAME_HASH_LENGTH]
    name_parts = [plot.facets["data set"], plot.facets["target"], plot.kind, title_hash]
    return "_".join(map(create_slug, name_parts)) + ".svg"


def _render_images(table: Table, plots: Sequence[Plot], plot_directory: str) -> list[str]:
    return [
        f"![{escape_markdown(plot.title)}]({plot_directory}/{format_plot_file_name(plot)})"
        for plot in plots
        if plot.table_title == table.title
    ]
