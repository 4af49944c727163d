"""`graphtextack check`: run the conformance checks."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from graphtextack.cli.command import Command, ExitStatus
from graphtextack.cli.options import add_plugin_option
from graphtextack.cli.output import display_progress_on_stderr, print_line


def _add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "component",
        metavar="NAME|FILE.py",
        help="attack or defense name, or a file whose attacks and defenses are all checked",
    )
    parser.add_argument(
        "--target",
        metavar="T",
        default="gcn:width=16,epochs=40",
        help="victim model for the synthetic graph (default: %(default)s)",
    )
    add_plugin_option(parser)


def _handle_check(arguments: Namespace) -> ExitStatus:
    from graphtextack.benchmark.conformance.runner import check_components

    with display_progress_on_stderr():
        component_results = list(check_components(arguments.component, arguments.plugin, arguments.target))
    status = ExitStatus.SUCCESS
    for component, results in component_results:
        print_line(f"{component.kind} {component.label}")
        for result in results:
            if result.problem:
                print_line(f"  FAILED  {result.check}: {result.problem}")
                status = ExitStatus.FAILURE
            else:
                print_line(f"  ok      {result.check}")
    return status


COMMAND = Command(
    name="check",
    summary="run the conformance checks on an attack or a defense",
    add_arguments=_add_arguments,
    handler=_handle_check,
)
