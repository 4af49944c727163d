"""Behaviour that all subcommands share."""

import subprocess
import sys
from pathlib import Path

import pytest

from graphtextack.cli.main import main


@pytest.mark.parametrize(
    ("argument", "expected_output"), [("--help", "usage: graphtextack"), ("list", "population=30")]
)
def test_startup_for_help_or_list_imports_no_heavy_library(argument, expected_output):
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "graphtextack.cli", argument],
        capture_output=True,
        text=True,
        check=True,
    )
    imported_modules = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "graphtextack.cli.main" in imported_modules
    assert not imported_modules & {"torch", "numpy", "pydantic", "pandas"}
    assert expected_output in process.stdout


def test_main_without_command_prints_help(capsys):
    assert main([]) == 0
    assert "usage:" in capsys.readouterr().out


def test_output_with_control_characters_in_names_is_printable(cli, run_toy_grid):
    name = "a\x1b]0;title\x07\x9b\u202e"
    Path("named.py").write_text(
        "from graphtextack.benchmark import InjectionAttack\n"
        f"class NamedAttack(InjectionAttack):\n    name = {name!r}\n"
        "    def run(self, view, budget, rng):\n        raise ValueError(self.name)\n"
    )
    results = [
        cli("list", "attacks", "--plugin", "named.py"),
        run_toy_grid("--plugin", "named.py", "--attack", name, "--seeds", 1),
        cli("run", "--dataset", f"./{name}"),
        cli("run", "--plugin", "named.py", "--attack", "unknown"),
        cli("report", name),
        *(cli("report", "--format", format_name) for format_name in ("markdown", "latex", "html", "csv")),
    ]
    for _, stdout, stderr in results:
        output = stdout + stderr
        assert "title" in output
        assert output.replace("\n", "").isprintable(), output


def test_list_attacks_shows_ensemble_with_members(cli):
    ensemble_entry = cli("list", "attacks").stdout.partition("\n  ensemble ")[2]
    assert "adaptive-pgd" in ensemble_entry
