import json
import re
from pathlib import Path

import pytest

PNG_SIGNATURE = b"\x89PNG"
TEST_NODE_COUNT = 90


@pytest.mark.parametrize(
    ("attack", "change_pattern"),
    [
        ("margin:aim=predictions", r'with a text of its own\n  "\w+'),
        ("add-edges", "edge added"),
        ("hotflip", r"text edited: \w+.* -> \w+"),
    ],
    ids=["injection", "structure", "text"],
)
def test_show_for_each_family_explains_the_recorded_drop(
    cli, run_toy_grid, plugin_arguments, tiny_encoder, attack, change_pattern
):
    arguments = ("--attack", attack, "--attack", "random", "--budget", 0.2, "--seeds", 1, "--format", "json")
    target = f"gcn:epochs=30,encoder={tiny_encoder}"
    _, json_output, _ = run_toy_grid(*arguments, dataset="toy:text=true", target=target)
    recorded_drop = next(row["drop"] for row in json.loads(json_output) if row["attack"] == attack)
    attack_name = attack.partition(":")[0]

    status, stdout, _ = cli("show", *plugin_arguments, "--attack", attack_name, "--picture", "run.png")

    assert status == 0
    flip_counts = re.search(r"(\d+) of them from right to wrong and (\d+)", stdout).groups()
    newly_incorrect_count, newly_correct_count = map(int, flip_counts)
    assert 100 * (newly_incorrect_count - newly_correct_count) / TEST_NODE_COUNT == pytest.approx(
        recorded_drop
    )
    assert re.search(change_pattern, stdout)
    assert re.search(r"\n    n\d+: (cooking|sailing|singing)", stdout)
    assert Path("run.png").read_bytes().startswith(PNG_SIGNATURE)


def test_show_with_ambiguous_selection_fails(cli, run_toy_grid, plugin_arguments):
    run_toy_grid("--attack", "random", "--attack", "preferential", "--seeds", 1)
    status, _, stderr = cli("show", *plugin_arguments)
    assert status == 2
    assert "2 cells match" in stderr


def test_show_with_unsupported_picture_format_fails(cli, run_toy_grid, plugin_arguments):
    run_toy_grid("--attack", "random", "--seeds", 1)
    status, _, stderr = cli("show", *plugin_arguments, "--picture", "run.gif")
    assert status == 2
    assert "ends in .png, .svg or .pdf, got run.gif" in stderr
    assert not Path("run.gif").exists()


def test_show_with_symlink_at_picture_path_preserves_its_target(cli, run_toy_grid, plugin_arguments):
    run_toy_grid("--attack", "random", "--seeds", 1)
    link_target = Path("unrelated.txt")
    link_target.write_text("original content")
    (record_path,) = Path("runs").glob("*.record.json")
    picture_path = record_path.with_name(record_path.name.replace(".record.json", ".png"))
    picture_path.symlink_to(link_target.resolve())
    status, _, _ = cli("show", "runs", *plugin_arguments)
    assert status == 0
    assert link_target.read_text() == "original content"
    assert picture_path.read_bytes().startswith(PNG_SIGNATURE)
