"""The messages between a `WorkerProcess` and its server.

The client sends a request as the bytes that `serialize_request` returns. The server replies with any number of
`ProgressMessage` and `TimerStartMessage` objects, followed by one `ResultMessage` or `ErrorMessage`.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from graphtextack.benchmark.runtime.progress import Event


class WorkerProcessError(Exception):
    """A worker process has exited, or has raised an unexpected exception, while handling a request."""


@dataclass(frozen=True)
class ProgressMessage:
    """A progress event for the client's listener."""

    event: Event


@dataclass(frozen=True)
class TimerStartMessage:
    """The data set is encoded, and the time limit applies from now on."""


@dataclass(frozen=True)
class ResultMessage:
    """The request's return value."""

    value: Any


@dataclass(frozen=True)
class ErrorMessage:
    """A `HarnessError` or a `WorkerProcessError` for the client to raise."""

    error: Exception


type Message = ProgressMessage | TimerStartMessage | ResultMessage | ErrorMessage
