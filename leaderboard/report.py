"""The output of `graphtextack run` and `graphtextack report`.

The HTML and LaTeX renderers are imported on demand, because they load Matplotlib and Jinja.
"""

from __future__ import annotations

import csv
import io
import json
from collections import Counter, defaultdict
from collections.abc import Sequence

from tabulate import tabulate

from graphtextack.benchmark.runtime.terminal import sanitize_line, sanitize_lines
from graphtextack.benchmark.store.export import COLUMNS, flatten_records, get_sort_key
from graphtextack.benchmark.store.record import Record, RunConfig
from graphtextack.leaderboard.analysis.aggregation import aggregate_records
from graphtextack.leaderboard.rendering.escape import escape_spreadsheet_value
from graphtextack.leaderboard.rendering.markdown import render_markdown_tables
from graphtextack.leaderboard.rendering.terminal import render_terminal_tables
from graphtextack.leaderboard.tables.attacks import build_attack_tables
from graphtextack.leaderboard.tables.defenses import build_defense_tables
from graphtextack.leaderboard.tables.formatting import format_count


def render_report(records: Sequence[Record], output_format: str, *, use_ansi_styles: bool = False) -> str:
    """Return a report on `records`.

    Args:
        records: The runs, with any status.
        output_format: `table`, `markdown`, `latex` or `html` for the rankings; `csv` or `json` for the runs.
        use_ansi_styles: Whether the `table` format uses ANSI bold and underlining.
    """
    if output_format == "json":
        return json.dumps(flatten_records(records), indent=1)
    if output_format == "csv":
        return _render_csv(records)
    if output_format == "html":
        return _render_html(records)
    comparison_groups = aggregate_records(records)
    tables = build_attack_tables(comparison_groups) + build_defense_tables(comparison_groups)
    notes = _describe_unsuccessful_runs(records)
    if output_format == "latex":
        from graphtextack.leaderboard.rendering.latex import render_latex_tables

        return render_latex_tables(tables, notes)
    if output_format == "markdown":
        return render_markdown_tables(tables, notes)
    return render_terminal_tables(tables, notes, use_ansi_styles=use_ansi_styles)


def render_preview(run_states: Sequence[tuple[RunConfig, str]]) -> str:
    """Return the output of a dry run: the seeds of each cell in each state, then the total for each state.

    `run_states` has the config and the state of each run. A colon and a reason may follow the state.
    """
    seeds_by_row: dict[tuple[str, str], list[int]] = defaultdict(list)
    for config, state in run_states:
        seeds_by_row[config.cell_name, state].append(config.seed)
    rows = [
        [sanitize_line(cell_name), " ".join(map(str, seeds)), sanitize_line(state)]
        for (cell_name, state), seeds in seeds_by_row.items()
    ]
    table = tabulate(rows, ["cell", "seeds", "state"], disable_numparse=True)
    state_counts = Counter(state.partition(":")[0] for _, state in run_states)
    totals = ", ".join(f"{count} {state}" for state, count in state_counts.items())
    return f"{table}\n\n{len(run_states)} runs: {totals}"


def _render_html(records: Sequence[Record]) -> str:
    from graphtextack.leaderboard.rendering.html import render_html_page
    from graphtextack.leaderboard.rendering.plots import render_plots
    from graphtextack.leaderboard.rendering.section import Section

    comparison_groups = aggregate_records(records)
    sections = [
        Section("Attacks", "", build_attack_tables(comparison_groups), render_plots(comparison_groups)),
        Section("Defenses", "", build_defense_tables(comparison_groups)),
    ]
    run_count = sum(not record.config.is_ensemble for record in records)
    introduction = f"{format_count(run_count, 'run')}."
    notes = _describe_unsuccessful_runs(records)
    return sanitize_lines(render_html_page("graphtextack report", introduction, sections, notes))


def _render_csv(records: Sequence[Record]) -> str:
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(COLUMNS)
    for row in flatten_records(records):
        writer.writerow(
            escape_spreadsheet_value(value) if isinstance(value, str) else value for value in row.values()
        )
    return output.getvalue().removesuffix("\n")


def _describe_unsuccessful_runs(records: Sequence[Record]) -> list[str]:
    """Return a line for each status, cell and reason among the skipped, failed and timed-out `records`."""
    seed_counts = Counter(
        (record.status, record.config.cell_name, record.reason)
        for record in sorted(records, key=get_sort_key)
        if record.status != "ok"
    )
    return [
        f"{status}: {cell_name} ({format_count(seed_count, 'seed')}): {reason}"
        for (status, cell_name, reason), seed_count in seed_counts.items()
    ]
