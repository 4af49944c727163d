from factories import SyntheticDataset
from graphtextack.benchmark.grid.config import GridConfig
from graphtextack.benchmark.grid.job import AttackAction, ReplayAction
from graphtextack.benchmark.grid.planner import Planner
from graphtextack.benchmark.registry.ensemble import ENSEMBLE_MEMBERS
from graphtextack.benchmark.registry.registry import ComponentRegistries
from graphtextack.benchmark.runtime.hardware import ComputeResources
from graphtextack.benchmark.targets.gcn import GCN


def plan_jobs(*grid_options):
    """Return the jobs of one single-seed grid per entry of `grid_options`."""
    registries = ComponentRegistries()
    grids = [
        GridConfig.from_options(registries, dataset=SyntheticDataset, seeds=1, **options)
        for options in grid_options
    ]
    return Planner(ComputeResources()).plan_jobs(grids)


def test_plan_with_defense_adds_unrequested_source_run():
    source_job, replay_job = plan_jobs({"attack": "random", "defense": "cosine-prune"})
    assert not source_job.config.is_defended
    assert not source_job.is_requested
    assert source_job.action == AttackAction()
    assert replay_job.is_requested
    assert replay_job.action == ReplayAction(source_job.config.storage_key)


def test_plan_with_query_attack_on_local_defense_adds_direct_run():
    jobs = plan_jobs({"attack": "graphtextack", "defense": "cosine-prune"})
    assert [job.config.replay for job in jobs if job.config.is_defended] == [False, True]


def test_plan_with_skipped_replay_adds_no_source_run():
    (job,) = plan_jobs({"attack": "random", "defense": "cosine-prune", "budget": "all"})
    assert job.action.status == "skipped"


def test_plan_with_overlapping_grids_merges_settings():
    (job,) = plan_jobs(
        {"attack": "random", "setting": "evasion"}, {"attack": "random", "setting": "labelled"}
    )
    assert job.settings == ("evasion", "labelled")


def test_plan_with_run_skipped_in_one_grid_keeps_executable_job():
    (job,) = plan_jobs(
        {"attack": "add-edges", "setting": "labelled"}, {"attack": "add-edges", "setting": "evasion"}
    )
    assert job.action == AttackAction()
    assert job.settings == ("evasion",)


def list_requested_attacks(**options):
    """Return the labels of the attacks in the plan for `options`, in which no run may be rejected."""
    jobs = plan_jobs(options)
    assert [job.action.reason for job in jobs if job.is_rejected] == []
    return {job.config.attack.label for job in jobs if job.is_requested}


def test_ensemble_member_labels_are_canonical():
    attacks = ComponentRegistries().attacks
    assert [attacks.create_component(label).label for label in ENSEMBLE_MEMBERS] == list(ENSEMBLE_MEMBERS)


def test_plan_without_attack_and_defense_has_default_attacks():
    assert list_requested_attacks(defense="none") == {"random", "preferential", "graphtextack", "margin"}


def test_plan_with_defense_and_no_attack_has_ensemble_members():
    expected = {"margin:aim=predictions", "adaptive-pgd", "afgsm", "pso", "tdgia"}
    assert list_requested_attacks(defense="sentinel", setting="evasion") == expected
    assert list_requested_attacks(defense="sentinel") == expected | {"margin", "margin:aim=training"}


def test_plan_under_grb_has_vector_members_and_no_poisoning_member():
    labels = list_requested_attacks(attack="ensemble", threat_model="grb")
    assert {"adaptive-pgd:transfer=true", "agia", "speit"} <= labels
    assert "margin:aim=training" not in labels


def test_plan_under_grb_has_no_skipped_margin_run():
    assert list_requested_attacks(attack="margin", threat_model="grb") == {"margin"}


def test_plan_for_target_with_queries_only_has_query_members(monkeypatch):
    monkeypatch.setattr(GCN, "capabilities", frozenset())
    assert list_requested_attacks(attack="ensemble", threat_model="vector") == {"margin:aim=predictions"}
