"""The definition of a subcommand."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple


class ExitStatus(IntEnum):
    """The exit statuses of `graphtextack`."""

    SUCCESS = 0
    # A run or a check failed, or a file could not be read or written.
    FAILURE = 1
    INVALID_ARGUMENT = 2
    # `verify` only: no run failed, but at least one is approximate.
    APPROXIMATE = 3
    # 128 + the signal number, as a shell reports SIGINT and SIGPIPE.
    INTERRUPTED = 130
    BROKEN_PIPE = 141


class Command(NamedTuple):
    """A subcommand.

    Attributes:
        name: The first argument on the command line.
        summary: Its line in `graphtextack --help`.
        add_arguments: Adds its arguments to its parser.
        handler: Executes it with the parsed arguments.
        details: Text that follows `summary` in its `--help`.
    """

    name: str
    summary: str
    add_arguments: Callable[[ArgumentParser], None]
    handler: Callable[[Namespace], ExitStatus]
    details: str = ""
