"""The entry point. Large libraries are imported only by the subcommand that needs them."""

from __future__ import annotations

import io
import os
import sys
from argparse import Namespace
from collections.abc import Sequence

from graphtextack.benchmark.runtime.errors import ConfigError, HarnessError
from graphtextack.benchmark.runtime.progress import ignore_library_warnings
from graphtextack.cli.arguments import build_parser
from graphtextack.cli.command import ExitStatus
from graphtextack.cli.output import print_line


def main(argv: Sequence[str] | None = None) -> int:
    """Execute the command line `argv` (default: `sys.argv[1:]`) and return the value of its `ExitStatus`."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = build_parser()
    arguments = parser.parse_args(argv)
    if arguments.command is None:
        parser.print_help()
        return ExitStatus.SUCCESS.value
    ignore_library_warnings()
    return _call_handler(arguments).value


def _call_handler(arguments: Namespace) -> ExitStatus:
    """Call the subcommand's handler, and convert expected exceptions to a message and an exit status."""
    try:
        status = arguments.handler(arguments)
        sys.stdout.flush()
    except HarnessError as error:
        print_line(f"error: {error}", sys.stderr)
        return ExitStatus.INVALID_ARGUMENT if isinstance(error, ConfigError) else ExitStatus.FAILURE
    except KeyboardInterrupt:
        message = "Interrupted."
        if arguments.command == "run":
            message += " Finished runs are stored; repeat the command to resume."
        print_line(message, sys.stderr)
        return ExitStatus.INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, closed the pipe. Without this, the flush at exit would raise again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return ExitStatus.BROKEN_PIPE
    return status
