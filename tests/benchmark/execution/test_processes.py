"""Grids in worker processes: equivalence with serial execution, faults, signals and resumption."""

import random
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

from assertions import wait_until
from fault_injection import GRID_ARGUMENTS, read_attack_calls, summarize_runs
from graphtextack.benchmark import load_results

# Five runs per seed: two undefended runs, their replays, and the query attack against the defense.
MIXED_GRID = (
    *("--attack", "graphtextack:generations=3", "--attack", "fault-injection"),
    *("--defense", "none", "--defense", "cosine-prune"),
)
RANDOM_ATTACK_COMMAND = ("run", *GRID_ARGUMENTS, "--attack", "random")
# Tables show this beside the seconds of an attack that has run concurrently with others.
CONCURRENCY_MARKER = "¶"
LOG_PATH = Path("attack.log")


def start_command(*arguments):
    """Start `graphtextack run` with `arguments` in a subprocess, and return the process."""
    command = [sys.executable, "-m", "graphtextack.cli", "run", *GRID_ARGUMENTS, *map(str, arguments)]
    # A shell's background jobs ignore SIGINT, and the subprocess would inherit that.
    reset_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, preexec_fn=reset_sigint
    )


def list_record_files(directory="runs"):
    return list(Path(directory).glob("*.record.json"))


@pytest.fixture
def summarize_serial_grid(cli, monkeypatch, tmp_path):
    """A function that runs a grid in this process, with an empty cache, and returns its `RunSummary`."""

    def summarize_grid(*arguments):
        monkeypatch.setenv("GRAPHTEXTACK_CACHE", str(tmp_path / "serial-cache"))
        assert cli("run", *GRID_ARGUMENTS, *arguments, "--jobs", 0, "--out", "serial").status == 0
        return summarize_runs("serial")

    return summarize_grid


def test_pool_results_equal_serial_results(cli, summarize_serial_grid):
    grid = (*MIXED_GRID, "--seeds", 3)
    assert cli("run", *GRID_ARGUMENTS, *grid, "--jobs", 2).status == 0
    assert len(list_record_files()) == 15
    assert summarize_runs("runs") == summarize_serial_grid(*grid)


def test_concurrency_marker_with_two_concurrent_runs_is_shown(cli):
    assert CONCURRENCY_MARKER in cli(*RANDOM_ATTACK_COMMAND, "--seeds", 2, "--jobs", 2).stdout


def test_concurrency_marker_with_single_run_is_not_shown(cli):
    assert CONCURRENCY_MARKER not in cli(*RANDOM_ATTACK_COMMAND, "--seeds", 1, "--jobs", 2).stdout


def test_concurrency_marker_after_concurrent_rescoring_is_not_shown(cli):
    command = (*RANDOM_ATTACK_COMMAND, "--seeds", 2)
    assert CONCURRENCY_MARKER not in cli(*command, "--jobs", 1, "--setting", "evasion").stdout
    rescoring = cli(*command, "--jobs", 2)
    assert rescoring.status == 0
    assert "poisoning" in rescoring.stdout
    assert CONCURRENCY_MARKER not in rescoring.stdout


def test_pool_after_faults_retries_only_failed_runs(cli):
    faults = ("raise", "hang", "kill")
    seed_count = 2
    command = ["run", *GRID_ARGUMENTS, "--seeds", seed_count, "--jobs", 1, "--time-limit", 5]
    for fault in faults:
        Path(fault).touch()
        command += ["--attack", f"fault-injection:fault={fault},trigger_file={fault},log_file={LOG_PATH}"]

    result = cli(*command)
    assert result.status == 1
    assert "Traceback" not in result.stdout + result.stderr
    failed_rows = load_results("runs").query("status != 'ok'")
    raised, killed, timed_out = sorted(failed_rows.status + ": " + failed_rows.reason)
    assert raised.startswith("failed: RuntimeError: injected fault (fault_injection.py")
    assert killed.startswith("failed: the worker process was killed by signal 9")
    assert timed_out == "timeout: the run exceeded the time limit of 5 seconds"

    assert cli(*command).status == 0
    run_count = len(faults) * seed_count
    assert len(read_attack_calls(LOG_PATH)) == run_count + len(faults)
    assert set(load_results("runs").status) == {"ok"}


def test_command_on_sigint_exits_without_leaving_workers():
    trigger_path = Path("trigger")
    trigger_path.touch()
    attack = f"fault-injection:fault=hang,trigger_file={trigger_path},log_file={LOG_PATH}"
    process = start_command("--attack", attack, "--seeds", 1)
    wait_until(lambda: not trigger_path.exists())
    process.send_signal(signal.SIGINT)
    _, stderr = process.communicate(timeout=60)
    assert process.returncode == 130
    assert stderr.endswith("repeat the command to resume.\n")
    assert not psutil.pid_exists(read_attack_calls(LOG_PATH)[0].process_id)


def test_concurrent_commands_sharing_directories_equal_serial_results(summarize_serial_grid):
    grid = (*MIXED_GRID, "--seeds", 4)
    processes = [start_command(*grid) for _ in range(2)]
    for process in processes:
        process.communicate()
    assert [process.returncode for process in processes] == [0, 0]
    assert summarize_runs("runs") == summarize_serial_grid(*grid)


def kill_command_after_first_attack(arguments, delay_seconds):
    """Start a command with `arguments`, and kill it `delay_seconds` after it has started its first attack."""
    LOG_PATH.write_text("")
    process = start_command(*arguments)
    wait_until(lambda: LOG_PATH.read_text() or process.poll() is not None)
    time.sleep(delay_seconds)
    process.kill()
    process.communicate()  # The worker shares the standard error pipe, so this also waits for the worker.
    assert process.returncode == -signal.SIGKILL


@pytest.mark.parametrize("kill_count", [2, pytest.param(20, marks=pytest.mark.slow)])
def test_command_after_sigkill_resumes_without_repeating_runs(cli, summarize_serial_grid, kill_count):
    rng = random.Random(0)
    grid = ("--attack", f"fault-injection:log_file={LOG_PATH}", "--seeds", 10 * kill_count)
    for _ in range(kill_count):
        modification_times = {path: path.stat().st_mtime_ns for path in list_record_files()}
        finished_seeds = set(load_results("runs").seed) if modification_times else set()
        kill_command_after_first_attack(grid, delay_seconds=rng.uniform(0, 0.25))
        assert finished_seeds.isdisjoint(call.seed for call in read_attack_calls(LOG_PATH))
        assert {path: path.stat().st_mtime_ns for path in modification_times} == modification_times
    assert cli("run", *GRID_ARGUMENTS, *grid).status == 0
    assert summarize_runs("runs") == summarize_serial_grid(*grid)
