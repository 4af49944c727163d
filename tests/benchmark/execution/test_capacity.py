"""The number of worker processes that a pool starts."""

import pickle
import threading
from types import SimpleNamespace

import psutil
import pytest

from graphtextack.benchmark import HarnessWarning
from graphtextack.benchmark.execution import local
from graphtextack.benchmark.execution.worker import Worker
from graphtextack.benchmark.runtime import hardware
from plugins import run_grid


@pytest.fixture
def started_processes(monkeypatch):
    """The pool's processes, which are replaced by in-process fakes, on a machine with 4 cores."""
    processes = []
    lock = threading.Lock()

    class FakeWorkerProcess:
        def __init__(self):
            processes.append(self)

        def send_request(self, request, time_limit):
            # `deserialize_request` would install its import hook in the test process.
            function = pickle.loads(pickle.loads(request).payload)
            with lock:
                return function(Worker())

        def close(self):
            pass

    monkeypatch.setattr(local, "WorkerProcess", FakeWorkerProcess)
    monkeypatch.setattr(hardware, "count_usable_cores", lambda: 4)
    return processes


@pytest.mark.parametrize(
    ("run_count", "available_gib", "expected_count"),
    [(1, 64, 1), (6, 64, 4), (6, 1.5, 2)],
    ids=["runs", "cores", "memory"],
)
def test_worker_count_is_limited(started_processes, monkeypatch, run_count, available_gib, expected_count):
    memory = SimpleNamespace(available=int(available_gib * 2**30), total=2**36)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    with pytest.warns(HarnessWarning, match="jobs=500 is reduced"):
        run_grid(attack="random", seeds=run_count, jobs=500)
    assert len(started_processes) == expected_count
