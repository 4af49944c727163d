import csv
import io
import json
import statistics
from pathlib import Path


def read_csv_report(cli):
    _, stdout, _ = cli("report", "runs", "--format", "csv")
    return list(csv.DictReader(io.StringIO(stdout)))


def test_report_by_default_repeats_the_table_of_run(cli, run_toy_grid):
    status, run_table, progress_output = run_toy_grid("--attack", "graphtextack:generations=3", "--seeds", 3)
    assert status == 0
    assert "[3/3]" in progress_output
    _, report_table, _ = cli("report", "runs")
    assert report_table == run_table


def test_report_table_summarises_csv_rows(cli, run_toy_grid):
    _, table, _ = run_toy_grid("--attack", "graphtextack:generations=3", "--seeds", 3)
    rows = read_csv_report(cli)
    accuracies = [float(row["accuracy"]) for row in rows if row["setting"] == "evasion"]
    assert f"{statistics.mean(accuracies):.2f} ± {statistics.stdev(accuracies):.2f}" in table
    assert {row["defense"] for row in rows} == {"none"}


def test_json_report_with_repeated_directory_matches_csv_rows(cli, run_toy_grid):
    run_toy_grid("--attack", "random", "--seeds", 3)
    _, stdout, _ = cli("report", "runs", "runs", "--format", "json")
    json_accuracies = [str(row["accuracy"]) for row in json.loads(stdout)]
    assert len(json_accuracies) == 6
    assert json_accuracies == [row["accuracy"] for row in read_csv_report(cli)]


def test_markdown_report_labels_attack_with_its_parameters(cli, run_toy_grid):
    run_toy_grid("--attack", "graphtextack:generations=3", "--seeds", 1)
    _, stdout, _ = cli("report", "runs", "--format", "markdown")
    assert "| graphtextack:generations=3 |" in stdout


def test_report_with_different_refit_counts_does_not_average_them(cli, run_toy_grid):
    run_toy_grid("--attack", "random", "--seeds", 1, "--first-seed", 1, "--refits", 1)
    run_toy_grid("--attack", "random", "--seeds", 1, "--first-seed", 2, "--refits", 2)
    _, table, _ = cli("report")
    assert "1 refit, poisoning" in table
    assert "2 refits, poisoning" in table
    attack_rows = [line for line in table.splitlines() if line.startswith("random")]
    assert len(attack_rows) == 4
    assert not any("±" in row for row in attack_rows)


def test_report_with_edited_record_excludes_it(cli, run_toy_grid):
    run_toy_grid("--attack", "random", "--seeds", 2)
    record_path = min(Path("runs").glob("*.record.json"))
    record = json.loads(record_path.read_text())
    record["scores"]["evasion"]["accuracy"] = 1.0
    record_path.write_text(json.dumps(record))
    status, stdout, stderr = cli("report", "--format", "json")
    assert status == 1
    assert {row["seed"] for row in json.loads(stdout)} == {1}
    assert f"{record_path} is damaged" in stderr


def test_report_with_missing_directory_fails(cli):
    assert cli("report", "absent") == (1, "", "error: there is no directory absent\n")
