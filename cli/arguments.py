"""The argument parser, assembled from the subcommands."""

import argparse
from typing import NoReturn

from graphtextack.benchmark.runtime.terminal import sanitize_line
from graphtextack.cli.commands import check, leaderboard, list_entries, new, report, run, show, verify

# In the order of `graphtextack --help`.
_COMMANDS = (
    run.COMMAND,
    show.COMMAND,
    new.COMMAND,
    check.COMMAND,
    report.COMMAND,
    verify.COMMAND,
    leaderboard.COMMAND,
    list_entries.COMMAND,
)


class _SanitizingParser(argparse.ArgumentParser):
    """Removes control characters from error messages, which quote the user's arguments."""

    def error(self, message: str) -> NoReturn:
        super().error(sanitize_line(message))


def build_parser() -> argparse.ArgumentParser:
    """Return the parser. Its result has the subcommand's name in `command` and its function in `handler`."""
    parser = _SanitizingParser(
        prog="graphtextack",
        description="Benchmark the adversarial robustness of LLM-enhanced GNNs on text-attributed graphs.",
    )
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND")
    for command in _COMMANDS:
        description = f"{command.summary.capitalize()}. {command.details}"
        subparser = subparsers.add_parser(command.name, help=command.summary, description=description)
        command.add_arguments(subparser)
        subparser.set_defaults(handler=command.handler)
    return parser
