"""Executing a list of checks, and their results."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from graphtextack.benchmark.runtime.hardware import use_single_thread
from graphtextack.benchmark.runtime.isolation import isolate_user_code
from graphtextack.benchmark.runtime.tracebacks import format_exception_summary

# Returns a failure message, or None if the check passes.
CheckFunction = Callable[[], str | None]


@dataclass(frozen=True)
class CheckResult:
    """The description of a `check`, and its failure message `problem`, which is None if it passed."""

    check: str
    problem: str | None


def run_checks(checks: Mapping[str, CheckFunction]) -> Iterator[CheckResult]:
    """Yield the result of each of `checks`, which are keyed by their descriptions.

    A check that raises an exception fails, and the remaining ones are omitted because they would raise it too.
    """
    for description, check in checks.items():
        try:
            with use_single_thread(), isolate_user_code():
                problem = check()
        except Exception as error:
            yield CheckResult(description, format_exception_summary(error))
            return
        yield CheckResult(description, problem)
