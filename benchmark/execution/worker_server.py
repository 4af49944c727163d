"""The main module of a worker process: it handles the requests of one `WorkerProcess`.

Its arguments are the handle of its connection to the client, and the descriptors of a `ParentExitPipe`.
"""

from __future__ import annotations

import multiprocessing.connection
import os
import queue
import sys
import threading
from contextlib import suppress
from typing import TYPE_CHECKING

from graphtextack.benchmark.execution.process_tree import kill_group_when_parent_exits, kill_process_tree
from graphtextack.benchmark.execution.worker_protocol import (
    ErrorMessage,
    Message,
    ProgressMessage,
    ResultMessage,
    TimerStartMessage,
    WorkerProcessError,
)
from graphtextack.benchmark.runtime import progress
from graphtextack.benchmark.runtime.errors import HarnessError
from graphtextack.benchmark.runtime.tracebacks import format_exception_summary

if TYPE_CHECKING:
    from graphtextack.benchmark.execution.worker import Worker


class _Server:
    """Handles requests in the main thread, and kills its process tree when the client disconnects."""

    def __init__(self, connection: multiprocessing.connection.Connection) -> None:
        self._connection = connection
        self._requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        # Any thread of a run can report progress.
        self._send_lock = threading.Lock()

    def serve_requests(self) -> None:
        # The thread starts first, so that a disconnection is also detected during the slow import of torch.
        threading.Thread(target=self._receive_requests, daemon=True).start()
        from graphtextack.benchmark.execution.worker import Worker

        progress.ignore_library_warnings()
        worker = Worker(start_timer=lambda: self._send_message(TimerStartMessage()))
        with progress.use_listener(lambda event: self._send_message(ProgressMessage(event))):
            while True:
                self._handle_request(self._requests.get(), worker)

    def _handle_request(self, request: bytes, worker: Worker) -> None:
        from graphtextack.benchmark.execution.serialization import deserialize_request

        try:
            function = deserialize_request(request)
            self._send_message(ResultMessage(function(worker)))
        except HarnessError as error:
            self._send_message(ErrorMessage(error))
        except Exception as error:
            # The client may be unable to unpickle an exception of an arbitrary class.
            reason = f"the worker process failed to handle the request: {format_exception_summary(error)}"
            self._send_message(ErrorMessage(WorkerProcessError(reason)))

    def _receive_requests(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._requests.put(self._connection.recv_bytes())
        kill_process_tree(os.getpid())

    def _send_message(self, message: Message) -> None:
        try:
            with self._send_lock:
                self._connection.send(message)
        except ConnectionError:
            kill_process_tree(os.getpid())


def _open_connection(handle: int) -> multiprocessing.connection.Connection:
    if sys.platform == "win32":
        return multiprocessing.connection.PipeConnection(handle)
    os.set_inheritable(handle, False)
    return multiprocessing.connection.Connection(handle)


def main() -> None:
    connection_handle, *parent_exit_descriptors = map(int, sys.argv[1:])
    for descriptor in parent_exit_descriptors:
        kill_group_when_parent_exits(descriptor)
    # Both write to the client's standard error, but only `sys.stderr` is line-buffered.
    sys.stdout = sys.stderr
    _Server(_open_connection(connection_handle)).serve_requests()


if __name__ == "__main__":
    main()
