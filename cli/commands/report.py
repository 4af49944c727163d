"""`graphtextack report`: print stored results."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace

from graphtextack.benchmark.grid.defaults import DEFAULT_OUTPUT_DIRECTORY
from graphtextack.cli.command import Command, ExitStatus
from graphtextack.cli.options import add_format_option
from graphtextack.cli.output import is_styling_enabled, print_line


def _add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "directories",
        metavar="DIR",
        nargs="*",
        default=[DEFAULT_OUTPUT_DIRECTORY],
        help=f"result directories (default: {DEFAULT_OUTPUT_DIRECTORY})",
    )
    add_format_option(parser)


def _handle_report(arguments: Namespace) -> ExitStatus:
    from graphtextack.benchmark.store.ensemble import append_ensemble_records
    from graphtextack.benchmark.store.results import load_runs
    from graphtextack.leaderboard.report import render_report

    loaded_runs = load_runs(arguments.directories)
    records = append_ensemble_records(loaded_runs.records)
    print(render_report(records, arguments.format, use_ansi_styles=is_styling_enabled()))
    for error_message in loaded_runs.error_messages:
        print_line(f"not counted: {error_message}", sys.stderr)
    return ExitStatus.FAILURE if loaded_runs.error_messages else ExitStatus.SUCCESS


COMMAND = Command(
    name="report",
    summary="print the results stored in one or more directories",
    add_arguments=_add_arguments,
    handler=_handle_report,
)
