import csv
import io
from pathlib import Path

import pytest

KINDS = ("attack", "defense")


def parse_accuracies(csv_output):
    return [row["accuracy"] for row in csv.DictReader(io.StringIO(csv_output))]


@pytest.mark.parametrize("kind", KINDS)
def test_new_component_passes_the_suggested_check(cli, kind, tiny_encoder):
    path = Path(f"my_idea_{kind}.py")
    status, stdout, _ = cli("new", kind, "my-idea")
    assert status == 0
    assert f"graphtextack check {path}" in stdout
    status, stdout, _ = cli("check", path, "--target", f"gcn:epochs=20,encoder={tiny_encoder}")
    assert status == 0
    assert stdout.count("  ok  ") >= 4


@pytest.mark.parametrize(
    ("kind", "original_code", "edited_code"),
    [("attack", "argmax(losses)", "argmin(losses)"), ("defense", " < self", " > self")],
    ids=KINDS,
)
def test_new_component_run_is_cached_until_edited(cli, run_toy_grid, kind, original_code, edited_code):
    cli("new", kind, "my-idea")
    path = Path(f"my_idea_{kind}.py")
    arguments = (
        "--plugin",
        path,
        "--attack",
        "random",
        f"--{kind}",
        "my-idea",
        "--seeds",
        1,
        "--budget",
        0.2,
    )
    status, original_output, _ = run_toy_grid(*arguments, "--format", "csv", "--jobs", 1)
    assert status == 0
    _, _, stderr = run_toy_grid(*arguments)
    assert "0 runs to do" in stderr

    path.write_text(path.read_text().replace(original_code, edited_code))
    status, edited_output, _ = run_toy_grid(*arguments, "--format", "csv")
    assert status == 0
    assert parse_accuracies(edited_output) != parse_accuracies(original_output)


@pytest.mark.parametrize("kind", KINDS)
def test_new_with_existing_file_preserves_it(cli, kind):
    path = Path(f"my_idea_{kind}.py")
    path.write_text("original content")
    status, _, stderr = cli("new", kind, "my-idea")
    assert status == 2
    assert stderr == f"error: the output file {path} already exists and was not overwritten\n"
    assert path.read_text() == "original content"


@pytest.mark.parametrize("name", ["../up", "Two Words", "random", ""])
def test_new_with_invalid_name_writes_nothing(cli, name, tmp_path, monkeypatch):
    # From a subdirectory, `../up` would also be written under `tmp_path`.
    working_directory = tmp_path / "project"
    working_directory.mkdir()
    monkeypatch.chdir(working_directory)
    status, _, stderr = cli("new", "attack", name)
    assert status == 2
    assert repr(name) in stderr
    assert list(tmp_path.rglob("*.py")) == []


def test_new_defense_suggests_ensemble(cli):
    assert "--defense my-idea --defense none --attack ensemble" in cli("new", "defense", "my-idea").stdout
