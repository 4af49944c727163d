"""Progress bars, notes and warnings on standard error. Without a listener, only warnings are issued."""

from __future__ import annotations

import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from graphtextack.benchmark.runtime.errors import HarnessWarning
from graphtextack.benchmark.runtime.terminal import sanitize_line

# A tagged tuple, which a worker process can pickle and forward:
# ("note", text), ("warning", text), ("open", bar_id, description, total), ("advance", bar_id, step_count)
# or ("close", bar_id).
Event = tuple[Any, ...]
Listener = Callable[[Event], None]

_listener: ContextVar[Listener] = ContextVar("listener")


def get_listener() -> Listener:
    """Return the current listener. The default one issues warnings as `HarnessWarning` and ignores the rest."""
    return _listener.get(_issue_python_warning)


def _issue_python_warning(event: Event) -> None:
    match event:
        case ("warning", text):
            # Unlike `warnings.warn`, this does not suppress a message that an earlier call has issued.
            warnings.warn_explicit(sanitize_line(text), HarnessWarning, "graphtextack", 0)


@contextmanager
def use_listener(listener: Listener) -> Iterator[None]:
    """Send the events of the block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def ignore_library_warnings() -> None:
    """Hide a warning that PyTorch Geometric causes on import, about which a user can do nothing."""
    warnings.filterwarnings("ignore", "`torch.jit.script`", FutureWarning)


def report_note(message: str) -> None:
    """Report the informational `message`, which is displayed only if progress output is enabled."""
    get_listener()(("note", message))


def report_warning(message: str) -> None:
    """Report `message` as a warning, which the user must see even with progress output disabled."""
    get_listener()(("warning", message))


@contextmanager
def track_progress(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Show a progress bar of `total` steps, labelled `description`, while the block runs.

    Yields a function that advances the bar by a number of steps.
    """
    listener = get_listener()
    bar_id = uuid.uuid4().hex
    listener(("open", bar_id, description, total))
    try:
        yield lambda step_count: listener(("advance", bar_id, step_count))
    finally:
        listener(("close", bar_id))


@contextmanager
def display_progress(enabled: bool = True, *, python_warnings: bool = False) -> Iterator[None]:
    """Display the events of the block on standard error, or print nothing unless `enabled`.

    With `python_warnings`, a warning is issued as a `HarnessWarning` and not printed. A repeated warning is
    reported once.
    """
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True, quiet=not enabled, markup=False, emoji=False, highlight=False)
    display = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        disable=not (enabled and (console.is_terminal or console.is_jupyter)),
    )
    task_ids: dict[str, progress.TaskID] = {}
    shown_warnings: set[str] = set()

    def display_event(event: Event) -> None:
        match event:
            case ("note", text):
                console.print(sanitize_line(text), soft_wrap=True)
            case ("warning", text) if text not in shown_warnings:
                shown_warnings.add(text)
                if python_warnings:
                    _issue_python_warning(event)
                else:
                    console.print(f"warning: {sanitize_line(text)}", soft_wrap=True)
            case ("open", bar_id, description, total):
                task_ids[bar_id] = display.add_task(sanitize_line(description), total=total)
            case ("advance", bar_id, step_count):
                display.advance(task_ids[bar_id], step_count)
            case ("close", bar_id):
                display.remove_task(task_ids.pop(bar_id))

    with display, use_listener(display_event):
        yield
