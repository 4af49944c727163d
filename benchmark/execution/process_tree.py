"""Termination of a worker together with its descendants. A worker is the leader of its process group."""

from __future__ import annotations

import os
import signal
import sys
from contextlib import suppress
from typing import Self

import psutil


def kill_process_tree(process_id: int) -> None:
    """Kill the worker `process_id`, its process group, and its descendants that have left the group."""
    with suppress(psutil.Error):
        worker = psutil.Process(process_id)
        for descendant in worker.children(recursive=True):
            with suppress(psutil.Error):
                descendant.kill()
        kill_process_group(process_id)
        worker.kill()


def kill_process_group(group_id: int) -> None:
    """Kill every process in the process group `group_id`. Does nothing on Windows."""
    if sys.platform != "win32":
        with suppress(OSError):  # The group is empty.
            os.killpg(group_id, signal.SIGKILL)


class ParentExitPipe:
    """A pipe that carries no data, and whose write end the kernel closes when the parent exits.

    Start the child inside the `with` block, and have it call `kill_group_when_parent_exits` with every entry
    of `child_descriptors`. On systems other than Linux there is no pipe, and `child_descriptors` is empty.
    """

    def __init__(self) -> None:
        descriptors = os.pipe() if sys.platform == "linux" else ()
        self.child_descriptors = descriptors[:1]
        self._parent_descriptors = descriptors[1:]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for descriptor in self.child_descriptors:
            os.close(descriptor)

    def close(self) -> None:
        """Close the write end. Call this only after the child has exited."""
        for descriptor in self._parent_descriptors:
            os.close(descriptor)


def kill_group_when_parent_exits(descriptor: int) -> None:
    """Have the kernel send SIGKILL to this process group when the write end of the pipe `descriptor` closes.

    Unlike a thread that reads the pipe, this also works while compiled code holds the GIL.
    """
    import fcntl

    fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(descriptor, fcntl.F_SETOWN, -os.getpgrp())
    flags = fcntl.fcntl(descriptor, fcntl.F_GETFL)
    fcntl.fcntl(descriptor, fcntl.F_SETFL, flags | os.O_ASYNC)
