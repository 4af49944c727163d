"""`graphtextack verify`: recompute stored runs and compare them with their records."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from collections import Counter

from graphtextack.cli.command import Command, ExitStatus
from graphtextack.cli.options import (
    add_execution_options,
    add_plugin_option,
    add_selector_options,
    get_selectors,
)
from graphtextack.cli.output import display_progress_on_stderr, print_line

_DEFAULT_DIRECTORY = "leaderboard/results"


def _add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "directories",
        metavar="DIR",
        nargs="*",
        default=[_DEFAULT_DIRECTORY],
        help=f"result directories (default: {_DEFAULT_DIRECTORY})",
    )
    parser.add_argument("--sample", metavar="N", type=int, help="verify a random sample of N runs")
    parser.add_argument("--rerun", action="store_true", help="also execute each attack again")
    parser.add_argument(
        "--tolerance",
        metavar="POINTS",
        type=float,
        help="maximum score difference of a verified run, in percentage points (default: 0.5)",
    )
    add_selector_options(parser)
    add_execution_options(parser)
    add_plugin_option(parser)


def _handle_verify(arguments: Namespace) -> ExitStatus:
    from graphtextack.benchmark.execution.factory import create_executor

    outcome_counts = Counter[str]()
    # Results are printed as they arrive, while `sys.stdout` is redirected.
    original_stdout = sys.stdout
    with create_executor(arguments.jobs) as executor, display_progress_on_stderr():
        # These imports are slow, so they overlap with the start-up of the workers.
        from graphtextack.benchmark.registry.registry import ComponentRegistries
        from graphtextack.leaderboard.verify import sample_runs, verify_runs

        sample = sample_runs(arguments.directories, get_selectors(arguments), arguments.sample)
        for error_message in sample.file_errors:
            print_line(f"FAILED  {error_message}", original_stdout)
        results = verify_runs(
            sample.runs,
            ComponentRegistries(arguments.plugin),
            executor,
            device=arguments.device,
            rerun=arguments.rerun,
            tolerance=arguments.tolerance,
        )
        for result in results:
            print_line(str(result), original_stdout)
            outcome_counts[result.outcome] += 1
    print(_format_summary(outcome_counts, len(sample.file_errors)))
    if outcome_counts["FAILED"] or sample.file_errors:
        return ExitStatus.FAILURE
    return ExitStatus.APPROXIMATE if outcome_counts["approximate"] else ExitStatus.SUCCESS


def _format_summary(outcome_counts: Counter[str], file_error_count: int) -> str:
    summary = f"{outcome_counts['verified']} of {outcome_counts.total()} runs verified"
    if outcome_counts["approximate"]:
        summary += f"; {outcome_counts['approximate']} approximate"
    if file_error_count:
        summary += f"; {file_error_count} damaged"
    return summary


COMMAND = Command(
    name="verify",
    summary="rescore stored perturbations, and compare the results with their records",
    details="The checksum of every file is validated, including those outside the sample.",
    add_arguments=_add_arguments,
    handler=_handle_verify,
)
