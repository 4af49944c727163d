"""The Markdown page that compares the published results with the GraphTextack paper."""

from __future__ import annotations

from graphtextack.leaderboard.analysis.paper_agreement import PaperSummary
from graphtextack.leaderboard.analysis.paper_matching import AGREEMENT_TOLERANCE
from graphtextack.leaderboard.rendering.markdown import render_markdown_table, render_markdown_tables
from graphtextack.leaderboard.rendering.templating import create_environment
from graphtextack.leaderboard.tables.paper_comparison import (
    build_agreement_table,
    build_clean_accuracy_table,
    build_drop_tables,
    build_paper_coverage_table,
    build_rank_table,
)


def render_paper_page(summary: PaperSummary) -> str:
    """Return the content of docs/paper.md for `summary`."""
    victim_summaries = summary.victim_summaries
    untitled_tables = {
        "agreement_table": build_agreement_table(victim_summaries),
        "clean_accuracy_table": build_clean_accuracy_table(victim_summaries),
        "rank_table": build_rank_table(victim_summaries),
        "coverage_table": build_paper_coverage_table(summary.coverages),
    }
    template = create_environment().get_template("paper.md")
    return template.render(
        {name: render_markdown_table(table, include_title=False) for name, table in untitled_tables.items()},
        drop_tables=render_markdown_tables(build_drop_tables(victim_summaries)),
        tolerance=f"{AGREEMENT_TOLERANCE:g}",
    )
