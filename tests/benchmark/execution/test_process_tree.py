"""A worker and the processes that its run has started are terminated together."""

import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from assertions import wait_until
from fault_injection import GRID_ARGUMENTS
from plugins import run_grid, write_attack

PROCESS_IDS_PATH = Path("process_ids")
PREAMBLE = f"""
import ctypes, multiprocessing, subprocess, time

def write_process_ids(child_id):
    Path("process_ids.part").write_text(f"{{os.getpid()}} {{child_id}}")
    Path("process_ids.part").rename("{PROCESS_IDS_PATH}")
"""


def is_running(process_id):
    try:
        return psutil.Process(process_id).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def assert_worker_and_child_exit():
    process_ids = [int(field) for field in PROCESS_IDS_PATH.read_text().split()]
    wait_until(lambda: not any(map(is_running, process_ids)), timeout=10)


@pytest.mark.skipif(sys.platform != "linux", reason="needs F_SETSIG")
def test_worker_holding_gil_exits_when_command_is_killed():
    body = """
write_process_ids(subprocess.Popen(["sleep", "60"]).pid)
ctypes.PyDLL(None).sleep(60)
"""
    write_attack(body, PREAMBLE)
    arguments = ["run", *GRID_ARGUMENTS, "--plugin", "plugin.py", "--attack", "count", "--seeds", "1"]
    with subprocess.Popen([sys.executable, "-m", "graphtextack.cli", *arguments]) as command:
        wait_until(PROCESS_IDS_PATH.exists)
        command.send_signal(signal.SIGKILL)
    assert_worker_and_child_exit()


def test_timeout_kills_subprocess_in_another_session():
    body = """
write_process_ids(subprocess.Popen(["sleep", "60"], start_new_session=True).pid)
time.sleep(60)
"""
    write_attack(body, PREAMBLE)
    assert run_grid(time_limit=5).status.item() == "timeout"
    assert_worker_and_child_exit()


def test_worker_crash_kills_forked_child():
    body = """
child = multiprocessing.get_context("fork").Process(target=time.sleep, args=(600,))
child.start()
write_process_ids(child.pid)
os._exit(3)
"""
    write_attack(body, PREAMBLE)
    assert run_grid(jobs=1).reason.item() == "the worker process exited with status 3"
    assert_worker_and_child_exit()


def test_worker_crash_is_detected_while_detached_child_holds_connection():
    body = """
child_id = os.fork()
if child_id == 0:
    time.sleep(60)
    os._exit(0)
os.setpgid(child_id, child_id)
write_process_ids(child_id)
os._exit(3)
"""
    write_attack(body, PREAMBLE)
    assert run_grid(jobs=1).reason.item() == "the worker process exited with status 3"
    child_id = int(PROCESS_IDS_PATH.read_text().split()[1])
    assert is_running(child_id)
    psutil.Process(child_id).kill()
