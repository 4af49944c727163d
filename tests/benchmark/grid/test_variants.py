"""Attacks that name a variant per setting, from planning to the tables."""

import sys

import pytest

import factories
from graphtextack.attacks.injection.margin.attack import Margin
from graphtextack.benchmark import Injection, InjectionAttack, load_results
from graphtextack.benchmark.grid.selection import select_run
from graphtextack.benchmark.scoring import pipeline
from graphtextack.benchmark.store.results import load_runs
from graphtextack.leaderboard.analysis.aggregation import aggregate_records
from plugins import run_grid

BOTH_SETTINGS = ["poisoning", "evasion"]
VARIANT_LABEL = "margin:aim=predictions"


class ForeignVariantAttack(InjectionAttack):
    name = "foreign-variant"

    def run(self, view, budget, rng):
        return Injection([])

    def select_variant(self, setting):
        return Margin()


@pytest.fixture(autouse=True)
def restored_sys_path(monkeypatch):
    """A copy of `sys.path`, because loading a plugin appends its directory."""
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def executed_labels(monkeypatch):
    """A list that receives the attack's label for every execution of an attack."""
    labels = []
    execute_attack = pipeline.execute_attack

    def record_attack(context, attack, budget):
        labels.append(attack.label)
        return execute_attack(context, attack, budget)

    monkeypatch.setattr(pipeline, "execute_attack", record_attack)
    return labels


def read_perturbation(directory, attack, setting):
    return select_run(directory, {"attack": attack}, setting=setting).read_run().perturbation


def store_run_without_variants(monkeypatch):
    """Store a run of `margin` that has one perturbation for both settings, as version 0.1.0 did."""
    with monkeypatch.context() as patch:
        patch.setattr(Margin, "select_variant", InjectionAttack.select_variant)
        run_grid(attack="margin", setting=BOTH_SETTINGS)


def test_margin_in_evasion_has_perturbation_of_aim_predictions():
    # At this budget, `aim=auto` poisons.
    results = run_grid(attack="margin", setting=BOTH_SETTINGS, budget=0.3)
    run_grid(attack=VARIANT_LABEL, budget=0.3, out="reference")
    assert results.attack.tolist() == ["margin", "margin"]
    assert results.set_index("setting").variant.fillna("").to_dict() == {
        "poisoning": "",
        "evasion": VARIANT_LABEL,
    }
    assert load_results().accuracy.tolist() == results.accuracy.tolist()
    expected = read_perturbation("reference", VARIANT_LABEL, "evasion")
    assert read_perturbation("runs", "margin", "evasion") == expected
    assert read_perturbation("runs", "margin", "poisoning") != expected
    groups = aggregate_records(load_runs(["runs"]).records)
    assert [group.run_groups[0].attack[:2] for group in groups] == [("margin", None)] * 2


def test_plan_with_variant_also_requested_executes_it_once_per_victim(executed_labels):
    results = run_grid(attack=["margin", VARIANT_LABEL], defense="cosine-prune")
    assert executed_labels == [VARIANT_LABEL] * 2
    assert results.status.tolist() == ["ok"] * 4
    assert results.groupby("replay").accuracy.nunique().tolist() == [1, 1]


def test_stored_evasion_score_without_variant_is_not_reused(monkeypatch, executed_labels):
    store_run_without_variants(monkeypatch)
    results = run_grid(attack="margin", setting=BOTH_SETTINGS)
    assert executed_labels == ["margin", VARIANT_LABEL]
    assert results[results.setting == "evasion"].variant.tolist() == [VARIANT_LABEL]
    _, evasion_group = aggregate_records(load_runs(["runs"]).records)
    assert len({run_group.attack for run_group in evasion_group.run_groups}) == 2


def test_verify_with_rerun_accepts_records_with_and_without_variant(cli, monkeypatch):
    store_run_without_variants(monkeypatch)
    run_grid(attack="margin")
    status, stdout, _ = cli("verify", "runs", "--rerun", "--jobs", 0, "--plugin", factories.__file__)
    assert status == 0
    assert stdout.count("off by 0.00") == 2


@pytest.mark.parametrize(
    ("arguments", "expected_setting"), [((), "poisoning"), (("--setting", "evasion"), "evasion")]
)
def test_show_with_variant_explains_one_setting(cli, arguments, expected_setting):
    run_grid(attack="margin", setting=BOTH_SETTINGS)
    status, stdout, _ = cli("show", "--attack", "margin", "--plugin", factories.__file__, *arguments)
    assert status == 0
    assert stdout.splitlines()[1].startswith(f"  {expected_setting}: ")


def test_variant_of_another_class_fails_its_runs():
    results = run_grid(attack=[ForeignVariantAttack, "random"]).set_index("attack")
    assert results.status.to_dict() == {"foreign-variant": "failed", "random": "ok"}
    assert "must return a ForeignVariantAttack, got a Margin" in results.reason["foreign-variant"]
