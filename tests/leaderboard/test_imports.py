"""The import structure of the leaderboard package."""

import ast
import subprocess
import sys

import pytest


def collect_leaderboard_imports(directory):
    """Return the first-level modules and packages of `leaderboard` that the files in `directory` import."""
    dotted_names = []
    for path in directory.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                dotted_names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                dotted_names += [f"{node.module}.{alias.name}" for alias in node.names]
    return {name.split(".")[2] for name in dotted_names if name.startswith("graphtextack.leaderboard.")}


@pytest.mark.parametrize(
    ("package", "expected_imports"),
    [
        ("analysis", {"analysis", "suites"}),
        ("tables", {"analysis", "tables"}),
        ("rendering", {"analysis", "tables", "rendering"}),
    ],
)
def test_package_imports_only_lower_layers(repository_root, package, expected_imports):
    assert collect_leaderboard_imports(repository_root / "leaderboard" / package) == expected_imports


def test_report_import_loads_no_slow_library():
    program = "import sys, graphtextack.leaderboard.report; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "graphtextack.leaderboard.report" in modules
    assert modules.isdisjoint({"jinja2", "matplotlib", "scipy.stats", "torch"})
