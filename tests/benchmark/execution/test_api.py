"""`run` and `load_results`: their rows, the reuse of stored runs, and the handling of failures."""

import errno
import os
from pathlib import Path

import pandas as pd
import pytest

from factories import SyntheticDataset
from graphtextack.benchmark import HarnessError, Injection, InjectionAttack, NewNode, load_results, run
from graphtextack.benchmark.execution import worker
from graphtextack.benchmark.runtime.errors import ConfigError
from graphtextack.benchmark.scoring import pipeline
from graphtextack.benchmark.store.record import Run
from graphtextack.benchmark.store.results import ResultStore
from record_factory import create_records

SEED_COUNT = 2
SMALL_GRID = {
    "dataset": SyntheticDataset,
    "target": "gcn:epochs=20,width=8",
    "attack": "random",
    "seeds": SEED_COUNT,
    "refits": 1,
    "progress": False,
}
SCORE_COLUMNS = ["attack", "seed", "setting", "clean_accuracy", "accuracy", "queries"]
QUERY_ATTACK = "graphtextack:generations=2"


class OverBudgetAttack(InjectionAttack):
    name = "over-budget"

    def run(self, view, budget, rng):
        return Injection([NewNode(range(100), copy_of=0)])


class RaisingAttack(InjectionAttack):
    name = "raising"

    def run(self, view, budget, rng):
        return 1 / 0


class TextRequiringAttack(OverBudgetAttack):
    name = "text-requiring"
    needs_text = True


@pytest.fixture
def executed_attacks(monkeypatch):
    """A list that receives the attack's name for every execution of an attack."""
    attack_names = []
    execute_attack = pipeline.execute_attack

    def record_attack(context, attack, budget):
        attack_names.append(attack.name)
        return execute_attack(context, attack, budget)

    monkeypatch.setattr(pipeline, "execute_attack", record_attack)
    return attack_names


def run_small_grid(**options):
    return run(**SMALL_GRID | options)


def assert_scores_equal(results, expected_results):
    pd.testing.assert_frame_equal(results[SCORE_COLUMNS], expected_results[SCORE_COLUMNS], check_exact=True)


def test_run_returns_row_per_run_and_setting():
    results = run_small_grid(attack=["random", QUERY_ATTACK], budget=[0.02, 0.05])
    assert len(results) == 16
    assert results.groupby(["attack", "budget", "seed", "setting"]).ngroups == 16
    assert set(results.status) == {"ok"}
    assert set(results.nodes_added) == {3, 8}
    assert ((results.queries > 0) == (results.attack != "random")).all()


def test_load_results_equals_result_of_run():
    results = run_small_grid(attack=["random", QUERY_ATTACK], budget=[0.02, 0.05])
    pd.testing.assert_frame_equal(load_results("runs"), results)


def test_load_results_drop_is_accuracy_loss_in_points():
    for record in create_records("random", [72.5, 81], clean=80):
        ResultStore("runs").save_run(Run(record, "{}"))
    assert load_results()["drop"].tolist() == [7.5, -1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"jobs": -1}, "jobs must be an integer from 0 to 512, got -1"),
        ({"jobs": 2, "scheduler": object()}, "jobs=2 cannot be combined with scheduler="),
        ({"time_limit": 0}, "time_limit must be a number of seconds .*, got 0"),
        ({"time_limit": "5"}, "time_limit must be a number of seconds .*, got '5'"),
    ],
)
def test_run_with_invalid_executor_option_raises_config_error(options, message):
    with pytest.raises(ConfigError, match=message):
        run_small_grid(**options)


def test_run_with_same_grid_reuses_stored_runs(executed_attacks):
    first_results = run_small_grid()
    pd.testing.assert_frame_equal(run_small_grid(), first_results)
    assert len(executed_attacks) == SEED_COUNT


def test_run_with_additional_seed_executes_only_that_seed(executed_attacks):
    run_small_grid()
    run_small_grid(seeds=SEED_COUNT + 1)
    assert len(executed_attacks) == SEED_COUNT + 1


def test_run_with_additional_setting_scores_stored_perturbation(executed_attacks):
    run_small_grid()
    rescored_results = run_small_grid(setting="mislabelled")
    assert len(executed_attacks) == SEED_COUNT
    assert set(load_results("runs").setting) == {"poisoning", "evasion", "mislabelled"}
    assert_scores_equal(rescored_results, run_small_grid(setting="mislabelled", out="reference"))


@pytest.mark.parametrize(
    "changed_options",
    [
        {"refits": 2},
        {"target": "gcn:epochs=21,width=8"},
        {"dataset": SyntheticDataset(nodes=153)},
        {"dataset": SyntheticDataset(split="20/20/60")},
    ],
)
def test_run_with_changed_config_stores_separate_cell(executed_attacks, changed_options):
    run_small_grid()
    run_small_grid(**changed_options)
    assert len(executed_attacks) == 2 * SEED_COUNT
    assert load_results("runs").cell.nunique() == 2


def test_run_with_cached_victims_gives_same_scores():
    expected_results = run_small_grid(attack=QUERY_ATTACK, out="reference")
    assert_scores_equal(run_small_grid(attack=QUERY_ATTACK), expected_results)


def test_run_with_corrupt_weight_cache_gives_same_scores(tmp_path):
    expected_results = run_small_grid(attack=QUERY_ATTACK, out="reference")
    weight_files = list((tmp_path / "cache").rglob("*.weights"))
    assert weight_files
    for path in weight_files:
        path.write_bytes(path.read_bytes()[:-50] + bytes(50))
    assert_scores_equal(run_small_grid(attack=QUERY_ATTACK), expected_results)


def test_run_with_failing_attacks_completes_other_runs():
    results = run_small_grid(attack=[OverBudgetAttack, RaisingAttack, TextRequiringAttack, "random"])
    rows = results.drop_duplicates("attack").set_index("attack")
    assert rows.status.to_dict() == {
        "over-budget": "failed",
        "raising": "failed",
        "random": "ok",
        "text-requiring": "skipped",
    }
    assert "100 edges" in rows.reason["over-budget"]
    assert rows.reason["raising"].startswith("ZeroDivisionError: division by zero (test_api.py, line")
    assert "feature vectors only" in rows.reason["text-requiring"]


def test_run_after_failures_retries_only_failed_runs(executed_attacks):
    attacks = [OverBudgetAttack, RaisingAttack, "random"]
    run_small_grid(attack=attacks)
    executed_attacks.clear()
    run_small_grid(attack=attacks)
    assert set(executed_attacks) == {"over-budget", "raising"}


@pytest.fixture
def corrupt_cora(tmp_path, monkeypatch):
    """A download directory in which a file of Cora has the wrong checksum."""
    monkeypatch.setenv("GRAPHTEXTACK_DATA", str(tmp_path))
    (tmp_path / "cora").mkdir()
    (tmp_path / "cora" / "raw_text.txt").write_text("truncated")


def test_run_with_one_unavailable_dataset_completes_the_other(corrupt_cora):
    results = run_small_grid(dataset=["cora", SyntheticDataset])
    assert results.groupby("dataset").status.first().to_dict() == {"cora": "failed", "toy": "ok"}


def test_run_with_only_unavailable_dataset_raises(corrupt_cora):
    with pytest.raises(HarnessError, match=r"raw_text\.txt is corrupt"):
        run_small_grid(dataset="cora")


@pytest.mark.parametrize("file_kind", ["record", "perturbation"])
def test_run_with_truncated_file_executes_that_run_again(executed_attacks, file_kind):
    expected_results = run_small_grid()
    path = min(Path("runs").glob(f"*.{file_kind}.json"))
    path.write_text(path.read_text()[:40])
    assert_scores_equal(run_small_grid(), expected_results)
    assert len(executed_attacks) == SEED_COUNT + 1


def test_run_on_full_disk_raises_without_losing_stored_runs(monkeypatch):
    expected_results = run_small_grid()

    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", raise_disk_full)
        with pytest.raises(HarnessError, match=r"cannot write .*No space left"):
            run_small_grid(attack=["random", "preferential"])
    pd.testing.assert_frame_equal(load_results("runs"), expected_results)
    assert not list(Path("runs").glob("*.part"))


def test_run_with_finished_grid_loads_no_model(tiny_encoder, monkeypatch):
    options = {"dataset": SyntheticDataset(text=True), "target": f"gcn:epochs=5,encoder={tiny_encoder}"}
    expected_results = run_small_grid(**options)
    monkeypatch.setattr(worker, "create_context", None)
    monkeypatch.setattr("graphtextack.benchmark.encoders.encoder.load_model", None)
    pd.testing.assert_frame_equal(run_small_grid(**options), expected_results)
