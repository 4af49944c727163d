import json
from pathlib import Path

import pytest

from graphtextack.benchmark import load_results
from graphtextack.benchmark.runtime.files import write_all_or_nothing
from graphtextack.benchmark.runtime.hashing import compute_hash
from graphtextack.benchmark.store.results import load_runs
from record_factory import create_records


def write_unvalidated_run(directory, record):
    """Write `record` and an empty perturbation with valid checksums, even if the store would reject it."""
    content = record.model_dump() | {"perturbation": compute_hash("{}")}
    content = json.loads(json.dumps(content))
    content["checksum"] = compute_hash(content)
    write_all_or_nothing(
        {
            Path(directory, f"{record.config.seed}.record.json"): json.dumps(content).encode(),
            Path(directory, f"{record.config.seed}.perturbation.json"): b"{}",
        }
    )


def test_committed_runs_all_have_perturbations(repository_root):
    stored_runs = load_runs([repository_root / "leaderboard/results"]).runs
    assert all(stored_run.read_run().perturbation for stored_run in stored_runs)


def test_published_results_equal_submitted_results(checkout):
    output = checkout.submit_records("runs", create_records("random", [70, 71, 72]))
    assert output.startswith("3 runs published")
    assert load_results(checkout.results_directory).equals(load_results("runs"))


def test_submission_of_new_cell_preserves_published_files(checkout):
    checkout.submit_records("first", create_records("random", [70, 71, 72]))
    initial_files = checkout.read_files()
    checkout.submit_records("second", create_records("pso", [60, 61, 62]))
    result_paths = [path for path in initial_files if path.is_relative_to(checkout.results_directory)]
    assert result_paths
    assert all(path.read_bytes() == initial_files[path] for path in result_paths)


def test_cell_is_replaced_only_by_version_with_every_seed(checkout):
    submissions = [
        (create_records("random", [70] * 3), "3 runs published", 3),
        (create_records("random", [70], first_seed=3), "1 runs published", 4),
        (create_records("random", [60] * 3, source="new"), "seeds or settings that they lack", 4),
        (create_records("random", [60] * 4, source="new"), "4 runs published", 4),
    ]
    for index, (records, expected_outcome, expected_seed_count) in enumerate(submissions):
        assert expected_outcome in checkout.submit_records(f"runs-{index}", records)
        assert len(load_results(checkout.results_directory)) == expected_seed_count
    assert set(load_results(checkout.results_directory).accuracy) == {60}
    assert len(list(checkout.results_directory.rglob("*.gz"))) == 1


def test_published_seed_is_not_overwritten(cli, checkout):
    checkout.submit_records("runs", create_records("random", [70] * 3))
    initial_files = checkout.read_files()
    checkout.save_records("edited", create_records("random", [82]))
    status, output, _ = cli("leaderboard", "--add", "edited")
    assert status == 1
    assert "published with other scores, which are kept" in output
    assert initial_files.items() <= checkout.read_files().items()


def test_repeated_submission_reports_already_published(cli, checkout):
    checkout.submit_records("runs", create_records("random", [70] * 3))
    status, output, _ = cli("leaderboard", "--add", "runs")
    assert (status, output) == (0, "3 runs already published\n")


def test_replacement_by_other_version_reports_both_accuracies(checkout):
    checkout.submit_records("old", create_records("random", [70] * 3))
    output = checkout.submit_records("new", create_records("random", [60] * 3, source="new"))
    assert "poisoning accuracy 70.00 -> 60.00" in output


@pytest.mark.parametrize(
    ("fields", "expected_reason"),
    [
        ({"budget": "all"}, "budget all is not valid for the family injection"),
        ({"budget": 7.0}, "budget 7.0 is not valid"),
        ({"dataset": "cora:\ud800"}, r"unprintable character '\ud800'"),
        ({"target": "gcn:\x1b[2J"}, r"unprintable character '\x1b'"),
        ({"encoder": {"name": ""}}, "encoder lacks the required keys revision, precision"),
        ({"refits": 0}, "refits must be at least 1, got 0"),
    ],
    ids=ascii,
)
def test_invalid_record_is_rejected_without_writing(cli, checkout, fields, expected_reason):
    for record in create_records("random", [70] * 3, **fields):
        write_unvalidated_run("runs", record)
    status, output, _ = cli("leaderboard", "--add", "runs")
    assert status == 1
    assert output.startswith("3 runs left out")
    assert expected_reason in output
    assert not list(checkout.results_directory.iterdir())


def test_failed_write_leaves_every_file_unchanged(cli, checkout, monkeypatch):
    checkout.submit_records("old", create_records("random", [70] * 3))
    new_records = create_records("random", [60] * 3, source="new") + create_records("pso", [50] * 3)
    checkout.save_records("new", new_records)
    initial_files = checkout.read_files()
    replace_file = Path.replace

    def fail_on_readme(source, destination):
        if destination.name == "README.md":
            raise PermissionError("read-only")
        return replace_file(source, destination)

    monkeypatch.setattr(Path, "replace", fail_on_readme)
    status, _, _ = cli("leaderboard", "--add", "new")
    assert status == 1
    assert checkout.read_files() == initial_files


def test_submission_publishes_only_eligible_runs(checkout):
    ineligible_records = [
        *create_records("pso", [1] * 2),
        *create_records("custom", [1] * 3),
        *create_records("gani", [1] * 3, first_seed=100),
        *create_records("gani", [1] * 3, dataset="scipy-docs"),
        *create_records("gani", [1] * 3, dataset="folder:path=local"),
    ]
    output = checkout.submit_records("first", create_records("random", [70] * 3) + ineligible_records)
    assert output.count("left out") == 5
    checkout.submit_records("second", create_records("random", [70] * 2, setting="evasion"))
    results = load_results(checkout.results_directory)
    assert {(row.attack, row.setting) for row in results.itertuples()} == {("random", "poisoning")}
