"""A finished run is replaced only by another finished run, and only with a warning."""

import json
import os
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

from fault_injection import GRID_ARGUMENTS
from graphtextack.benchmark import HarnessError, HarnessWarning, load_results
from graphtextack.benchmark.runtime.hardware import ComputeResources
from graphtextack.benchmark.runtime.hashing import compute_hash
from graphtextack.benchmark.store.record import Run
from graphtextack.benchmark.store.results import ResultStore, load_runs
from plugins import count_calls, run_grid, write_attack
from record_factory import create_records

FORMAT_1_DIRECTORY = Path(__file__).parents[2] / "fixtures" / "format-1"


@pytest.fixture(autouse=True)
def isolated_sys_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def read_result_files():
    return {path: path.read_bytes() for path in Path("runs").glob("*.json")}


def test_save_failed_rerun_keeps_finished_run():
    write_attack()
    run_grid()
    initial_files = read_result_files()
    write_attack("count = undefined_name")
    assert run_grid().status.item() == "failed"
    assert read_result_files() == initial_files
    write_attack()
    assert run_grid().status.item() == "ok"
    assert count_calls() == 2


def test_save_replacement_without_progress_output_warns():
    write_attack()
    run_grid()
    write_attack("count = 2")
    with pytest.warns(HarnessWarning, match="replaced 1 finished runs"):
        run_grid()
    assert load_results("runs").nodes_added.item() == 2


@pytest.mark.parametrize("fields", [{"format": 2}, {"new_field": 1}])
def test_save_over_newer_format_keeps_file(fields):
    write_attack()
    run_grid()
    (path,) = Path("runs").glob("*.record.json")
    content = json.loads(path.read_text()) | fields
    del content["checksum"]
    path.write_text(json.dumps(content | {"checksum": compute_hash(content)}))
    initial_files = read_result_files()
    assert "newer graphtextack" in run_grid().reason.item()
    assert read_result_files() == initial_files
    assert count_calls() == 1


def test_save_with_second_write_failing_keeps_both_files(monkeypatch):
    store = ResultStore("runs")
    store.save_run(Run(*create_records("random", [70]), "old"))
    initial_files = read_result_files()
    monkeypatch.setattr(os, "fsync", Mock(side_effect=[None, OSError("No space left")]))
    with pytest.raises(HarnessError, match="No space left"):
        store.save_run(Run(*create_records("random", [60], source="new"), "new"))
    assert read_result_files() == initial_files


@pytest.mark.parametrize("is_deterministic", [True, False])
def test_save_from_concurrent_commands_keeps_both_settings(is_deterministic, monkeypatch):
    # The size of calls.log grows with each call of the attack.
    log_size = "os.lseek(os.open('calls.log', os.O_WRONLY), 0, os.SEEK_END)"
    write_attack("count = 1" if is_deterministic else f"count = {log_size}")
    save_run = ResultStore.save_run

    def save_after_other_command(store, run):
        monkeypatch.setattr(ResultStore, "save_run", save_run)
        run_grid(setting="poisoning")
        return save_run(store, run)

    monkeypatch.setattr(ResultStore, "save_run", save_after_other_command)
    rows = run_grid(setting="evasion")
    stored_rows = load_results("runs")
    assert rows.setting.tolist() == ["evasion"]
    assert stored_rows.setting.tolist() == ["poisoning", "evasion"]
    assert stored_rows.accuracy[1] == rows.accuracy.item()


def test_save_format_1_runs_reproduces_files_byte_for_byte():
    for stored_run in load_runs([FORMAT_1_DIRECTORY / "runs"]).runs:
        ResultStore("runs").save_run(stored_run.read_run())
    expected_files = {path.name: path.read_bytes() for path in (FORMAT_1_DIRECTORY / "runs").glob("*.json")}
    assert expected_files
    assert {path.name: content for path, content in read_result_files().items()} == expected_files


def test_replay_on_other_hardware_records_both_machines(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(
            ComputeResources, "describe_hardware", lambda self: {"cpu": "other CPU", "instructions": "SSE"}
        )
        run_grid(attack="random")
    run_grid(attack="random", defense="duplicate-filter")
    (replay,) = (record for record in load_runs(["runs"]).records if record.config.replay)
    assert replay.hardware == ComputeResources().describe_hardware() | {
        "attack_cpu": "other CPU",
        "attack_instructions": "SSE",
    }


def test_report_format_1_directory_gives_expected_rows(cli):
    status, stdout, stderr = cli("report", FORMAT_1_DIRECTORY / "runs", "--format", "json")
    assert (status, stderr) == (0, "")
    expected_rows = json.loads((FORMAT_1_DIRECTORY / "rows.json").read_text())
    # Later versions may add columns.
    assert [
        {column: row[column] for column in expected_rows[0]} for row in json.loads(stdout)
    ] == expected_rows


def test_verify_format_1_directory_passes(cli):
    status, stdout, _ = cli(
        "verify", FORMAT_1_DIRECTORY / "runs", *GRID_ARGUMENTS[:2], "--jobs", 0, "--rerun"
    )
    assert (status, stdout.splitlines()[-1]) == (0, "7 of 7 runs verified")
