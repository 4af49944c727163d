import subprocess
import sys
from pathlib import Path

from record_factory import create_records


def test_check_of_committed_files_passes_without_torch(repository_root):
    command = [sys.executable, "-X", "importtime", "-m", "graphtextack.cli", "leaderboard", "--check"]
    process = subprocess.run([*command, "--root", repository_root], capture_output=True, text=True)
    assert (process.returncode, process.stdout) == (0, "up to date\n")
    assert " torch\n" not in process.stderr


def test_submission_writes_table_between_readme_markers(checkout):
    checkout.submit_records("runs", create_records("random", [70, 71, 72]))
    readme = Path("README.md").read_text("utf-8")
    assert readme.index("before") < readme.index("71.00 ± 1.00") < readme.index("after")


def test_rebuild_after_submission_changes_nothing(cli, checkout):
    checkout.submit_records("runs", create_records("random", [70, 71, 72]))
    initial_files = checkout.read_files()
    _, output, _ = cli("leaderboard")
    assert output == "up to date\n"
    assert checkout.read_files() == initial_files


def test_check_with_edited_page_reports_it_as_stale(cli, checkout):
    checkout.submit_records("runs", create_records("random", [70, 71, 72]))
    Path("docs/leaderboard.md").write_text("edited")
    status, output, _ = cli("leaderboard", "--check")
    assert (status, output) == (1, "stale: docs/leaderboard.md\n")


def test_defense_baseline_table_lists_every_attack_without_timings(checkout):
    records = [
        *create_records("margin", [50] * 3),
        *create_records("margin", [51] * 3, refits=1),
        *create_records("margin:text=copied", [62] * 3, refits=1),
        *create_records("margin", [77] * 3, refits=1, defense="sentinel"),
    ]
    checkout.submit_records("runs", records)
    page = Path("docs/leaderboard.md").read_text("utf-8")
    timed_sections, _, untimed_sections = page.partition("## Attacks behind")
    assert "0.20000" in timed_sections
    assert "0.20000" not in untimed_sections
    assert "51.00" not in Path("README.md").read_text("utf-8")
    row = next(line for line in untimed_sections.splitlines() if "margin:text=copied" in line)
    assert [text.strip() for text in row.split("|")[-3:-1]] == ["50", "7"]


def test_submission_with_more_refits_gets_separate_table(cli, checkout):
    records = create_records("random", [70] * 3) + create_records("pso", [60] * 3)
    records += create_records("pso", [61] * 3, defense="svd", replay=True)
    checkout.submit_records("first", records)
    output = checkout.submit_records("second", create_records("random", [75] * 3, refits=4))
    assert 'joined "Attacks: cora, gcn, 4 refits, poisoning"' in output
    assert 'not compared with the main table, "cora, gcn, 3 refits"' in output
    readme = Path("README.md").read_text("utf-8")
    assert "60.00" in readme
    assert "75.00" not in readme
    attack_section, _, _ = Path("docs/leaderboard.md").read_text("utf-8").partition("## Defenses")
    assert "60.00" in attack_section
    assert "75.00" in attack_section
    status, _, _ = cli("leaderboard", "--check")
    assert status == 0
