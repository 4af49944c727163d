"""Terminal output. Results go to standard output, and everything else to standard error."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TextIO

from graphtextack.benchmark.runtime.progress import display_progress
from graphtextack.benchmark.runtime.terminal import sanitize_line


def print_line(text: str, file: TextIO | None = None) -> None:
    """Print `text` to `file` (default: standard output) as one line without control characters."""
    print(sanitize_line(text), file=file, flush=True)


def is_styling_enabled() -> bool:
    """Return whether standard output is a terminal and `NO_COLOR` is unset or empty."""
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


@contextmanager
def display_progress_on_stderr() -> Iterator[None]:
    """Display progress, and redirect standard output so that a plugin's prints stay out of the results."""
    with redirect_stdout(sys.stderr), display_progress():
        yield
