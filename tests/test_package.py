"""The list of packages in the wheel, and the installed package as used from outside the checkout."""

import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest

from graphtextack import benchmark

ROOT = Path(__file__).parents[1]
PACKAGE_DIRECTORIES = ("attacks", "benchmark", "cli", "defenses", "leaderboard")


def capture_stdout(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_pyproject_lists_every_package():
    pyproject = tomllib.loads((ROOT / "pyproject.toml").read_text())
    source_directories = {path.parent for name in PACKAGE_DIRECTORIES for path in (ROOT / name).rglob("*.py")}
    expected_packages = {
        ".".join(["graphtextack", *directory.relative_to(ROOT).parts]) for directory in source_directories
    }
    assert set(pyproject["tool"]["setuptools"]["packages"]) == expected_packages


def test_benchmark_stub_exports_are_importable():
    assert "run" in benchmark.__all__
    assert [name for name in benchmark.__all__ if not hasattr(benchmark, name)] == []


@pytest.mark.installed
def test_quick_start_with_same_named_user_packages_succeeds():
    for package_name in ("attacks", "benchmark"):
        Path(package_name).mkdir()
        Path(package_name, "__init__.py").write_text("IS_USER_PACKAGE = True")

    table = capture_stdout(Path(sysconfig.get_path("scripts"), "graphtextack"), "run")
    for attack in ("random", "preferential", "graphtextack", "margin"):
        assert f"\n{attack} " in table

    script = (
        "import attacks\n"
        "from graphtextack.benchmark import run\n"
        "assert attacks.IS_USER_PACKAGE\n"
        "print(run(attack='graphtextack', seeds=1, first_seed=9).clean_accuracy.min())"
    )
    clean_accuracy = float(capture_stdout(sys.executable, "-c", script))
    assert clean_accuracy > 80
