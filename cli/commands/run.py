"""`graphtextack run`: execute a grid or a suite."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from graphtextack.benchmark.grid.defaults import DEFAULT_OUTPUT_DIRECTORY, GRID_DEFAULTS
from graphtextack.cli.command import Command, ExitStatus
from graphtextack.cli.options import (
    add_execution_options,
    add_format_option,
    add_plugin_option,
)
from graphtextack.cli.output import display_progress_on_stderr, is_styling_enabled, print_line

if TYPE_CHECKING:
    from graphtextack.benchmark.grid.config import GridConfig
    from graphtextack.benchmark.grid.suite import Suite
    from graphtextack.benchmark.store.record import Record


def _add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "suite", metavar="SUITE", nargs="?", help="suite name or TOML file; options override its values"
    )
    _add_grid_options(parser)
    parser.add_argument(
        "--out",
        metavar="DIR",
        default=DEFAULT_OUTPUT_DIRECTORY,
        help="output directory for the records (default: %(default)s)",
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on the Dask cluster with this scheduler")
    parser.add_argument("--time-limit", metavar="SECONDS", type=float, help="timeout per run")
    parser.add_argument(
        "--dry-run",
        action="store_true",
        help="list the runs, and which are cached or skipped, without executing them",
    )
    add_execution_options(parser)
    add_format_option(parser)
    add_plugin_option(parser)


def _add_grid_options(parser: ArgumentParser) -> None:
    """Add an option for each grid axis. Its parsed default is None, so that a suite's value applies."""
    repeatable: dict[str, Any] = {"action": "append"}
    integer: dict[str, Any] = {"type": int}
    for axis, metavar, description, keywords in (
        ("dataset", "D", "data set name, or directory with nodes.csv and edges.csv", repeatable),
        ("target", "T", "victim model", repeatable),
        ("defense", "F", "defense name", repeatable),
        ("attack", "A", "attack name, or ensemble, which is the default with --defense", repeatable),
        ("budget", "R", "fraction of nodes or edges; train or all for a text attack", repeatable),
        ("setting", "S", "poisoning, evasion, labelled or mislabelled", repeatable),
        ("threat_model", "M", "standard, vector or grb; parameters: node_count, degree", repeatable),
        ("seeds", "N", "number of seeds", integer),
        ("first_seed", "K", "value of the first seed", integer),
        ("refits", "N", "refits averaged per run", integer),
        ("precision", "P", "encoder precision: bf16, fp32 or auto", {}),
        ("revision", "NAME@COMMIT", "pin an encoder to a commit", repeatable),
    ):
        flag = "--" + axis.replace("_", "-")
        parser.add_argument(flag, metavar=metavar, help=description + _describe_default(axis), **keywords)


def _describe_default(axis: str) -> str:
    default = GRID_DEFAULTS[axis]
    text = ", ".join(default) if isinstance(default, tuple) else str(default)
    return f" (default: {text})" if text else ""


def _handle_run(arguments: Namespace) -> ExitStatus:
    from graphtextack.benchmark.grid.suite import Suite
    from graphtextack.leaderboard.suites import load_suite

    suite = load_suite(arguments.suite) if arguments.suite else Suite(description="", plugins=(), grids=({},))
    if arguments.dry_run:
        _preview_suite(suite, arguments)
        return ExitStatus.SUCCESS
    records = _execute_suite(suite, arguments)
    if records and all(record.status == "skipped" for record in records):
        print_line("error: every run was skipped, so nothing was measured", sys.stderr)
        return ExitStatus.FAILURE
    has_failures = any(record.status in ("failed", "timeout") for record in records)
    return ExitStatus.FAILURE if has_failures else ExitStatus.SUCCESS


def _preview_suite(suite: Suite, arguments: Namespace) -> None:
    """Print the state of each run of `suite`."""
    with display_progress_on_stderr():
        from graphtextack.benchmark.execution.execute import preview_grids
        from graphtextack.leaderboard.report import render_preview

        run_states = list(preview_grids(_create_grids(suite, arguments), arguments.out, arguments.device))
    print(render_preview(run_states))


def _execute_suite(suite: Suite, arguments: Namespace) -> list[Record]:
    """Execute the missing runs of `suite`, print the results, and return the records of all its runs."""
    from graphtextack.benchmark.execution.factory import create_executor

    with (
        create_executor(arguments.jobs, arguments.scheduler, arguments.time_limit) as executor,
        display_progress_on_stderr(),
    ):
        # These imports are slow, so they overlap with the start-up of the workers.
        from graphtextack.benchmark.execution.execute import execute_grids
        from graphtextack.leaderboard.report import render_report

        records = execute_grids(_create_grids(suite, arguments), arguments.out, arguments.device, executor)
    print(render_report(records, arguments.format, use_ansi_styles=is_styling_enabled()))
    return records


def _create_grids(suite: Suite, arguments: Namespace) -> list[GridConfig]:
    """Return the grids of `suite`, with the options in `arguments` overriding its values."""
    from graphtextack.benchmark.grid.config import GridConfig
    from graphtextack.benchmark.registry.registry import ComponentRegistries

    options = vars(arguments)
    overrides = {axis: options[axis] for axis in GRID_DEFAULTS if options[axis] is not None}
    registries = ComponentRegistries([*suite.plugins, *arguments.plugin])
    return [GridConfig.from_options(registries, **(axes | overrides)) for axes in suite.grids]


COMMAND = Command(
    name="run",
    summary="execute or resume a grid of runs, and print its results",
    details="Without options, this executes the quick start. The options from --dataset to --threat-model may be "
    "repeated, and every combination is executed. Component parameters follow the name: "
    "--attack graphtextack:population=60,beta=0",
    add_arguments=_add_arguments,
    handler=_handle_run,
)
