"""`graphtextack show`: explain one stored run."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from graphtextack.benchmark.contracts.setting import SETTING_NAMES
from graphtextack.benchmark.grid.defaults import DEFAULT_OUTPUT_DIRECTORY
from graphtextack.cli.command import Command, ExitStatus
from graphtextack.cli.options import (
    add_plugin_option,
    add_selector_options,
    get_selectors,
)
from graphtextack.cli.output import display_progress_on_stderr, print_line


def _add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "path",
        metavar="DIR",
        nargs="?",
        default=DEFAULT_OUTPUT_DIRECTORY,
        help="result directory or record file (default: %(default)s)",
    )
    parser.add_argument(
        "--replay", action="store_true", help="select the replay if both a replay and a direct run match"
    )
    parser.add_argument(
        "--setting", choices=SETTING_NAMES, help="select and explain the score in this setting"
    )
    parser.add_argument(
        "--top", metavar="N", type=int, default=8, help="number of changes to show (default: %(default)s)"
    )
    parser.add_argument(
        "--picture",
        metavar="FILE",
        help="output file for the plot: PNG, SVG or PDF (default: a PNG in the record's directory)",
    )
    add_selector_options(parser)
    add_plugin_option(parser)


def _handle_show(arguments: Namespace) -> ExitStatus:
    from graphtextack.benchmark.grid.reconstruction import reconstruct_context
    from graphtextack.benchmark.grid.selection import select_run
    from graphtextack.benchmark.registry.registry import ComponentRegistries
    from graphtextack.benchmark.scoring.explanation import RunExplanation
    from graphtextack.leaderboard.explanation.plot import save_explanation_plot
    from graphtextack.leaderboard.explanation.text import format_explanation

    with display_progress_on_stderr():
        stored = select_run(
            arguments.path, get_selectors(arguments), replay=arguments.replay, setting=arguments.setting
        )
        context = reconstruct_context(stored.record, ComponentRegistries(arguments.plugin))
        explanation = RunExplanation.from_run(context, stored.read_run())
    print(format_explanation(explanation, arguments.top))
    default_plot_path = str(stored.path).removesuffix(".record.json") + ".png"
    plot_path = Path(arguments.picture or default_plot_path)
    save_explanation_plot(explanation, arguments.top, plot_path)
    print()
    print_line(f"picture: {plot_path}")
    return ExitStatus.SUCCESS


COMMAND = Command(
    name="show",
    summary="explain one run: its changes, and the predictions that they flipped",
    add_arguments=_add_arguments,
    handler=_handle_show,
)
