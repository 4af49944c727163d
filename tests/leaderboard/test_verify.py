import json
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from fault_injection import GRID_ARGUMENTS
from graphtextack.benchmark.runtime.files import write_all_or_nothing
from graphtextack.benchmark.store.published import encode_cell
from graphtextack.benchmark.store.record import Run
from graphtextack.benchmark.store.results import load_runs

RESULTS_DIRECTORY = Path("leaderboard/results")
PLUGIN_ARGUMENTS = GRID_ARGUMENTS[:2]
VERIFY_COMMAND = ("verify", *PLUGIN_ARGUMENTS, "--jobs", 0)
NEW_NODE = {"neighbours": ["n1"], "copy_of": "n2"}


class PublishedRuns(NamedTuple):
    direct: Run
    replay: Run
    undefended: Run


def publish_run(run, **record_changes):
    """Write `run` as a published cell with a valid checksum, after applying `record_changes` to its record."""
    changed_run = run._replace(record=run.record.model_copy(update=record_changes))
    write_all_or_nothing(encode_cell(RESULTS_DIRECTORY, [changed_run]))


@pytest.fixture
def published_runs(cli):
    """The three runs of one attack and one defense on the synthetic graph, in the published form."""
    grid_arguments = ("--attack", "graphtextack:generations=3", "--defense", "cosine-prune", "--seeds", 1)
    cli("run", *GRID_ARGUMENTS, *grid_arguments)
    runs = [stored_run.read_run() for stored_run in load_runs(["runs"]).runs]
    for run in runs:
        publish_run(run)
    runs.sort(key=lambda run: (run.record.config.defense.name, run.record.config.replay))
    return PublishedRuns(*runs)


def test_verify_committed_run_does_not_fail(cli, real_data, repository_root):
    victim_selectors = ("--dataset", "cora", "--target", "gcn", "--defense", "none")
    attack_selectors = ("--attack", "graphtextack", "--budget", 0.03, "--seed", 1)
    results_directory = repository_root / RESULTS_DIRECTORY
    status, output, _ = cli("verify", results_directory, *victim_selectors, *attack_selectors, "--jobs", 0)
    # The published runs are in bf16, which repeats exactly only with their hardware and library versions.
    assert (status, output.split()[0]) in [(0, "verified"), (3, "approximate")]


@pytest.mark.parametrize("flags", [[], ["--rerun"]])
def test_verify_unmodified_runs_passes(cli, published_runs, flags):
    status, output, _ = cli(*VERIFY_COMMAND, *flags)
    assert status == 0
    assert output.count("off by 0.00") == 3
    assert output.splitlines()[-1] == "3 of 3 runs verified"
    _, sample_output, _ = cli(*VERIFY_COMMAND, *flags, "--sample", 1)
    assert "1 of 1 runs" in sample_output


def test_verify_edited_file_outside_selection_fails(cli, published_runs):
    path = next(RESULTS_DIRECTORY.rglob("*replay*"))
    path.write_text(path.read_text().replace('"queries": ', '"queries": 1'))
    status, output, _ = cli(*VERIFY_COMMAND, "--defense", "none")
    assert status == 1
    assert f"FAILED  {path} is damaged" in output
    rebuild_status, _, _ = cli("leaderboard")
    assert rebuild_status == 1


@pytest.mark.parametrize("cpu", [None, "another"])
@pytest.mark.parametrize(("accuracy_error", "expected_failure_count"), [(0.4, 0), (0.6, 1), (3.9, 1)])
def test_verify_tolerance_is_independent_of_recorded_hardware(
    cli, published_runs, cpu, accuracy_error, expected_failure_count
):
    record = published_runs.undefended.record
    score = record.scores["poisoning"]
    edited_score = score.model_copy(update={"accuracy": score.accuracy - accuracy_error})
    hardware = {"cpu": cpu} if cpu else record.hardware
    publish_run(
        published_runs.undefended, scores=record.scores | {"poisoning": edited_score}, hardware=hardware
    )
    status, output, _ = cli(*VERIFY_COMMAND)
    assert status == (1 if expected_failure_count else 0)
    assert output.count("accuracy under poisoning is recorded as") == expected_failure_count


@pytest.mark.parametrize("flags", [[], ["--rerun"]])
@pytest.mark.parametrize(
    ("perturbation", "expected_message"),
    [
        ("not JSON", "does not fit its data set"),
        (json.dumps({"nodes": [NEW_NODE] * 9}), "more new nodes than"),
    ],
    ids=["malformed", "over budget"],
)
def test_verify_invalid_perturbation_fails(cli, published_runs, flags, perturbation, expected_message):
    publish_run(published_runs.direct._replace(perturbation=perturbation), hardware={"cpu": "another"})
    status, output, _ = cli(*VERIFY_COMMAND, *flags)
    assert status == 1
    assert expected_message in output


def test_verify_edited_query_count_with_reformatted_perturbation_fails(cli, published_runs):
    run = published_runs.direct
    cost = run.record.cost.model_copy(update={"queries": 0})
    publish_run(run._replace(perturbation=run.perturbation + " "), cost=cost, hardware={"cpu": "another"})
    status, output, _ = cli(*VERIFY_COMMAND, "--rerun")
    assert status == 1
    assert "queries is recorded as 0 " in output


@pytest.mark.parametrize(
    ("kind", "label"), [("attack", "graphtextack"), ("target", "gcn"), ("attack", "random")]
)
def test_verify_label_inconsistent_with_parameters_fails(cli, published_runs, kind, label):
    config = published_runs.direct.record.config
    component = getattr(config, kind).model_copy(update={"label": label})
    publish_run(published_runs.direct, config=config.model_copy(update={kind: component}))
    status, output, _ = cli(*VERIFY_COMMAND, f"--{kind}", label)
    assert status == 1
    assert output.count("FAILED") == 1


def test_verify_misattributed_results_fail_only_with_rerun(cli, published_runs):
    cost = published_runs.undefended.record.cost.model_copy(update={"queries": 1})
    publish_run(published_runs.undefended, cost=cost)
    publish_run(published_runs.replay, config=published_runs.direct.record.config)
    status, _, _ = cli(*VERIFY_COMMAND)
    assert status == 0
    rerun_status, output, _ = cli(*VERIFY_COMMAND, "--rerun")
    assert rerun_status == 1
    assert "queries is recorded as 1 " in output
    assert "the attack now makes another perturbation" in output


def test_verify_different_data_hash_is_reported(cli, published_runs):
    config = published_runs.direct.record.config
    publish_run(published_runs.direct, config=config.model_copy(update={"data": "other"}))
    _, output, _ = cli(*VERIFY_COMMAND)
    assert "its data is recorded as other" in output


def test_verify_missing_perturbations_are_reported_for_each_run(cli, published_runs):
    shutil.rmtree(RESULTS_DIRECTORY / "perturbations")
    status, output, _ = cli(*VERIFY_COMMAND)
    assert status == 1
    assert output.count("is damaged or missing") == len(published_runs)
