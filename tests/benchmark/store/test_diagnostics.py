"""Each diagnostic fires on a victim that is built to trigger it, and is silent on `gcn`."""

import sys

import numpy as np
import pytest
import stand_in_members

from graphtextack.benchmark import Defense, GraphFilter
from graphtextack.benchmark.store.export import flatten_records
from graphtextack.benchmark.store.record import Probes
from graphtextack.benchmark.store.results import load_runs
from graphtextack.leaderboard.report import render_report
from plugins import run_grid
from record_factory import create_records

WHITE_BOX_ATTACK = "adaptive-pgd:rounds=1,steps=15"
QUERY_ATTACK = "margin:aim=predictions"
BUDGETS = [0.05, 0.2]
CLEAN_NODE_COUNT = 150


class GrowthFilter(GraphFilter):
    """Removes the edges at nodes with duplicate features, but only if the graph has grown by more than a tenth."""

    def apply(self, graph):
        if graph.num_nodes <= 1.1 * CLEAN_NODE_COUNT:
            return graph
        _, groups, counts = np.unique(graph.x, axis=0, return_inverse=True, return_counts=True)
        is_unique = counts[groups] == 1
        return graph.with_edges(graph.edges[is_unique[graph.edges].all(axis=1)])


class GrowthDefense(Defense):
    name = "growth"
    local = False

    def fit(self, graph, supervision, rng):
        return GrowthFilter()


@pytest.fixture(autouse=True)
def restored_sys_path(monkeypatch):
    """A copy of `sys.path`, because loading a plugin appends its directory."""
    monkeypatch.setattr(sys, "path", list(sys.path))


def get_direct_diagnostics(results):
    """Return the column `suspect` of the direct runs by attack, with "" where it is empty."""
    return results[~results.replay].set_index("attack").suspect.fillna("").to_dict()


def test_diagnostics_on_gcn_are_silent():
    results = run_grid(attack=[WHITE_BOX_ATTACK, QUERY_ATTACK], budget=BUDGETS, threat_model="vector")
    assert results.status.tolist() == ["ok"] * 4
    assert results.suspect.isna().all()
    probes = [record.probes for record in load_runs(["runs"]).records if record.is_white_box]
    assert [probe.zero_gradient_share for probe in probes] == [0, 0]


def test_masked_gradient_fires_zero_gradients_and_white_box_beaten():
    results = run_grid(
        attack=[WHITE_BOX_ATTACK, QUERY_ATTACK],
        defense="quantizing",
        budget=0.2,
        threat_model="vector",
        plugin=stand_in_members.__file__,
    )
    assert get_direct_diagnostics(results) == {
        WHITE_BOX_ATTACK: "zero-gradients+white-box-beaten",
        QUERY_ATTACK: "",
    }
    report = render_report(load_runs(["runs"]).records, "markdown")
    assert "gradient is zero" in report
    assert "beats the white-box one" in report
    assert "suspect: a diagnostic" in report


def test_defense_that_reacts_to_large_injections_fires_budget_inversion():
    results = run_grid(attack=QUERY_ATTACK, defense=GrowthDefense, budget=BUDGETS)
    assert results.suspect.fillna("").tolist() == ["", "budget-inversion"]


@pytest.mark.parametrize(
    "options", [{"target": "mlp:epochs=5"}, {"defense": "no-edges"}], ids=["model", "filter"]
)
def test_victim_without_edges_fires_edges_ignored(options):
    results = run_grid(attack="random", plugin=stand_in_members.__file__, **options)
    assert results.suspect.tolist() == ["edges-ignored"]


@pytest.mark.parametrize(
    ("setting", "large_budget_accuracies", "expected"),
    [
        ("evasion", [73, 70], "budget-inversion"),
        ("evasion", [73, 68], None),
        ("poisoning", [73, 70], None),
        ("poisoning", [73, 72], "budget-inversion"),
    ],
)
def test_budget_inversion_compares_mean_with_tolerance_of_setting(setting, large_budget_accuracies, expected):
    records = create_records("a", [70, 70, 99], budget=0.01, setting=setting)
    records += create_records("a", large_budget_accuracies, budget=0.02, setting=setting)
    probes = Probes(edge_sensitivity=1, zero_gradient_share=None)
    rows = flatten_records([record.model_copy(update={"probes": probes}) for record in records])
    assert [row["suspect"] for row in rows] == [None] * 3 + [expected] * 2
