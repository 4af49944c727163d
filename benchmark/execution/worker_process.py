"""The client of a worker process, which can crash, hang or be killed without affecting other runs.

The process is started with `subprocess`. `multiprocessing`, and the pools built on it, would import the user's
main script again, could not start it from a daemonic Dask worker, and would not terminate its descendants.
"""

from __future__ import annotations

import math
import multiprocessing.connection
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from graphtextack.benchmark.execution import worker_server
from graphtextack.benchmark.execution.process_tree import (
    ParentExitPipe,
    kill_process_group,
    kill_process_tree,
)
from graphtextack.benchmark.execution.worker_protocol import (
    ErrorMessage,
    Message,
    ProgressMessage,
    ResultMessage,
    TimerStartMessage,
    WorkerProcessError,
)
from graphtextack.benchmark.runtime import progress

_THREAD_COUNT_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
_STDERR_DESCRIPTOR = 2
# The connection does not reach end of file while a forked child of the worker holds it open, so the worker's
# exit status is checked at this interval.
_EXIT_POLL_SECONDS = 0.5


class WorkerProcess:
    """A process with a `Worker`. It starts immediately, so that it imports torch while its parent plans.

    It is restarted for the next request if it has exited. It exits with its parent, and its descendants with it.
    """

    def __init__(self) -> None:
        self._is_closed = False
        self._start_process()

    def send_request(self, request: bytes, time_limit: float | None = None) -> Any:
        """Send `request`, which `serialize_request` has created, and return its result.

        Progress events are forwarded to the current listener.

        Raises:
            TimeoutError: The process has been killed `time_limit` seconds after its `TimerStartMessage`.
            WorkerProcessError: The process has exited, or the request has raised an unexpected exception.
            HarnessError: The request has raised it.
        """
        if self._process.poll() is not None and not self._is_closed:
            self._start_process()
        with suppress(OSError):  # If the process has exited, `_receive_message` raises.
            self._connection.send_bytes(request)
        deadline = math.inf
        with _forward_progress() as forward_event:
            while True:
                match self._receive_message(deadline):
                    case ProgressMessage(event):
                        forward_event(event)
                    case TimerStartMessage() if time_limit is not None:
                        deadline = time.monotonic() + time_limit
                    case ResultMessage(value):
                        return value
                    case ErrorMessage(error):
                        raise error

    def close(self) -> None:
        """Kill the process and its descendants. A request that another thread is waiting for fails."""
        # That thread may be polling the connection, so closing it is left to its finalizer.
        self._is_closed = True
        self._kill_process()

    def _receive_message(self, deadline: float) -> Message:
        """Return the next message. `deadline` is a value of `time.monotonic`."""
        while True:
            remaining_seconds = max(deadline - time.monotonic(), 0)
            try:
                if self._connection.poll(min(remaining_seconds, _EXIT_POLL_SECONDS)):
                    return self._connection.recv()
            except (EOFError, OSError):
                break
            if self._process.poll() is not None:
                break
            if remaining_seconds == 0:
                self._kill_process()
                raise TimeoutError
        raise WorkerProcessError(_format_exit_reason(self._process.wait()))

    def _start_process(self) -> None:
        self._connection, server_connection = multiprocessing.connection.Pipe()
        with server_connection, ParentExitPipe() as parent_exit_pipe:
            self._process = _spawn_server([server_connection.fileno(), *parent_exit_pipe.child_descriptors])
        threading.Thread(target=_reap_process, args=(self._process, parent_exit_pipe), daemon=True).start()

    def _kill_process(self) -> None:
        if self._process.poll() is None:
            kill_process_tree(self._process.pid)
        self._process.wait()


def _spawn_server(handles: list[int]) -> subprocess.Popen[bytes]:
    """Start `worker_server`, which inherits `handles` and receives them as its arguments.

    It leads a new process group, so that Ctrl-C reaches only the parent.
    """
    platform_options: dict[str, Any]
    if sys.platform == "win32":
        for handle in handles:
            os.set_handle_inheritable(handle, True)
        platform_options = {
            "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP,
            "startupinfo": subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles}),
        }
    else:
        platform_options = {"start_new_session": True, "pass_fds": handles}
    # -P keeps the working directory off `sys.path`, unless the parent has it there.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", worker_server.__name__, *map(str, handles)],
        stdin=subprocess.DEVNULL,
        stdout=_STDERR_DESCRIPTOR,
        env=_create_environment(),
        **platform_options,
    )


def _create_environment() -> dict[str, str]:
    """Return the environment of a single-threaded process with the current `sys.path`."""
    environment = os.environ | dict.fromkeys(_THREAD_COUNT_VARIABLES, "1")
    environment["TOKENIZERS_PARALLELISM"] = "false"
    environment["PYTHONPATH"] = os.pathsep.join(entry or os.curdir for entry in sys.path)
    return environment


def _reap_process(process: subprocess.Popen[bytes], parent_exit_pipe: ParentExitPipe) -> None:
    """Wait for `process` to exit, then kill the rest of its process group."""
    process.wait()
    kill_process_group(process.pid)
    parent_exit_pipe.close()


@contextmanager
def _forward_progress() -> Iterator[progress.Listener]:
    """Yield a function that forwards an event to the current listener. Bars left open are closed on exit."""
    listener = progress.get_listener()
    open_bar_ids: set[str] = set()

    def forward_event(event: progress.Event) -> None:
        match event:
            case ("open", bar_id, *_):
                open_bar_ids.add(bar_id)
            case ("close", bar_id):
                open_bar_ids.discard(bar_id)
        listener(event)

    try:
        yield forward_event
    finally:
        for bar_id in open_bar_ids:
            listener(("close", bar_id))


def _format_exit_reason(return_code: int) -> str:
    if return_code >= 0:
        return f"the worker process exited with status {return_code}"
    signal_number = -return_code
    reason = f"the worker process was killed by signal {signal_number} ({signal.strsignal(signal_number)})"
    if signal_number == signal.SIGKILL:
        return f"{reason}, possibly because the system ran out of memory"
    return reason
