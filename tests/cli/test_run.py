import csv
import io
import json
import re
from pathlib import Path

import pytest

import factories
from graphtextack.benchmark.grid.defaults import GRID_DEFAULTS
from graphtextack.benchmark.runtime.hardware import ComputeResources
from graphtextack.cli.main import main

# A spreadsheet formula, Markdown, HTML and a terminal escape sequence.
UNSAFE_NAME = "=1+1|<b>\x1b[31m"
PRINTING_ATTACK_SOURCE = f"""
from graphtextack.benchmark import Injection, InjectionAttack, NewNode

class PrintingAttack(InjectionAttack):
    name = {UNSAFE_NAME!r}
    edge_count: int = 1

    def run(self, view, budget, rng):
        print("plugin output")
        return Injection([NewNode(range(self.edge_count), copy_of=0)])
"""


@pytest.fixture
def printing_plugin():
    path = Path("printing.py")
    path.write_text(PRINTING_ATTACK_SOURCE)
    return path


@pytest.fixture
def run_text_grid(run_toy_grid, tiny_encoder):
    """A function that executes one run on a graph with text. `target_suffix` adds target parameters."""

    def run_grid(*arguments, target_suffix=""):
        target = f"gcn:epochs=5,encoder={tiny_encoder}{target_suffix}"
        return run_toy_grid(
            "--attack", "random", "--seeds", 1, *arguments, dataset="toy:text=true", target=target
        )

    return run_grid


def test_run_help_states_grid_defaults(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    with pytest.raises(SystemExit):
        main(["run", "--help"])
    documented_defaults = dict(re.findall(r"--([\w-]+) [A-Z] .*\(default: (.*)\)", capsys.readouterr().out))
    for axis, default in GRID_DEFAULTS.items():
        expected = ", ".join(default) if isinstance(default, tuple) else str(default)
        assert documented_defaults.get(axis.replace("_", "-"), "") == expected


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["--attack", "graphtexack"], "unknown attack 'graphtexack'; did you mean 'graphtextack'?"),
        (["--dataset", "Cora"], "did you mean 'cora'?"),
        (
            ["--attack", "graphtextack:populaton=3"],
            "unknown parameter 'populaton'; did you mean 'population'?",
        ),
        (["--attack", "graphtextack:mutation=2"], "mutation=2: input should be less than or equal to 1"),
        (["--attack", "graphtextack:beta=nan"], "finite number"),
        (["--attack", "graphtextack:beta"], "name:key=value"),
        (["--attack", "graphtextack:beta=1,beta=2"], "given twice"),
        (["--target", "gcn:depth=two"], "valid integer"),
        (["--dataset", "cora:split=10/10/10"], "add up to 100"),
        (["--budget", "5"], "budget 5 is out of range"),
        (["--setting", "poison"], "did you mean 'poisoning'?"),
        (["--seeds", "0"], "seeds must be an integer from 1"),
        (["--precision", "fp16"], "unknown precision 'fp16'"),
        (["--device", "tpu"], "unknown device"),
        (["--plugin", "absent.py"], "absent.py is not a file"),
    ],
)
def test_run_with_invalid_argument_prints_one_line_before_any_work(cli, arguments, expected_message):
    status, stdout, stderr = cli("run", *arguments)
    assert status == 2
    assert stdout == ""
    assert len(stderr.splitlines()) == 1
    assert expected_message in stderr
    assert not Path("runs").exists()


def test_run_with_budget_violation_fails_only_that_attack(run_toy_grid, printing_plugin):
    attacks = ("--attack", f"{UNSAFE_NAME}:edge_count=99", "--attack", "random")
    status, stdout, stderr = run_toy_grid("--plugin", printing_plugin, *attacks, "--seeds", 2)
    assert status == 1
    assert "a new node has 99 edges; the largest degree left in the budget is" in stdout
    assert "random" in stdout
    assert "Traceback" not in stderr


def test_run_with_printing_plugin_redirects_its_output_to_stderr(run_toy_grid, printing_plugin):
    status, stdout, stderr = run_toy_grid("--plugin", printing_plugin, "--attack", UNSAFE_NAME, "--seeds", 1)
    assert status == 0
    assert "plugin output" in stderr
    assert "plugin output" not in stdout


def test_run_with_unsafe_name_escapes_it_in_each_format(cli, run_toy_grid, printing_plugin):
    _, csv_output, _ = run_toy_grid(
        "--plugin", printing_plugin, "--attack", UNSAFE_NAME, "--seeds", 1, "--format", "csv"
    )
    attack_names = {row["attack"] for row in csv.DictReader(io.StringIO(csv_output))}
    assert attack_names == {"'" + UNSAFE_NAME.replace("\x1b", " ")}
    _, markdown_output, _ = cli("report", "--format", "markdown")
    assert r"=1+1\|\<b\> \[31m" in markdown_output
    _, table_output, _ = cli("report")
    assert "\x1b" not in table_output


def test_run_with_all_runs_skipped_fails(run_toy_grid):
    status, _, stderr = run_toy_grid("--attack", "viper", "--seeds", 1)
    assert status == 1
    assert stderr.splitlines()[-1] == "error: every run was skipped, so nothing was measured"


def test_run_with_some_runs_skipped_succeeds(run_toy_grid):
    status, _, _ = run_toy_grid("--attack", "viper", "--attack", "random", "--seeds", 1)
    assert status == 0


def test_dry_run_of_suite_counts_runs_cached_with_overriding_options(cli):
    suite_path = Path("suites/custom.toml")
    suite_path.parent.mkdir()
    suite_path.write_text(
        f"\ufeffplugin = {json.dumps(factories.__file__)}\ndataset = 'toy'\n"
        "target = 'gcn:epochs=5'\nseeds = 2\nrefits = 1\n"
        "[[grid]]\nattack = ['random', 'viper']\nbudget = [0.01, 0.02]\n"
        "[[grid]]\nattack = 'random'\nbudget = 0.01\nfirst-seed = 1\n"
    )
    _, initial_preview, _ = cli("run", suite_path, "--dry-run")
    assert initial_preview.endswith("9 runs: 5 to do, 4 skipped\n")
    assert not Path("runs").exists()

    status, _, _ = cli("run", suite_path, "--budget", 0.02, "--seeds", 1)
    assert status == 0
    _, updated_preview, _ = cli("run", suite_path, "--dry-run")
    assert updated_preview.endswith("9 runs: 3 to do, 2 cached, 4 skipped\n")


def test_dry_run_with_missing_dataset_downloads_nothing(cli, monkeypatch, tmp_path):
    data_directory = tmp_path / "data"
    monkeypatch.setenv("GRAPHTEXTACK_DATA", str(data_directory))
    status, stdout, stderr = cli("run", "--dataset", "pubmed", "--dry-run")
    assert status == 0
    assert "processed_data.pt will be downloaded" in stdout
    assert "downloading" not in stderr
    assert not data_directory.exists()


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("atack = 'random'", "did you mean 'attack'"),
        ("attack = random", "not TOML"),
        ("seeds = '5'", "seeds must be an integer"),
        ("seeds = true", "seeds must be an integer"),
        ("grid = 3", "under [[grid]]"),
        ("attack = 3", "cannot serve as the attack"),
        ("", "is empty"),
    ],
)
def test_run_with_invalid_suite_reports_the_cause(cli, content, expected_message):
    Path("invalid.toml").write_text(content)
    status, _, stderr = cli("run", "invalid.toml")
    assert status == 2
    assert expected_message in stderr


def test_bf16_run_on_hardware_without_bf16_is_usable_only_explicitly(
    cli, run_text_grid, plugin_arguments, monkeypatch
):
    monkeypatch.setattr(ComputeResources, "has_bf16", True)
    _, stdout, _ = run_text_grid()
    assert " in bf16" in stdout

    monkeypatch.setattr(ComputeResources, "has_bf16", False)
    _, _, stderr = run_text_grid("--precision", "bf16")
    assert "1 already in" in stderr
    show_status, _, _ = cli("show", "runs", *plugin_arguments)
    assert show_status == 0
    _, stdout, _ = run_text_grid()
    assert " in fp32" in stdout


def test_run_with_target_precision_ignores_precision_option(run_text_grid):
    _, stdout, _ = run_text_grid("--precision", "bf16", target_suffix=",precision=fp32")
    assert " in fp32" in stdout
