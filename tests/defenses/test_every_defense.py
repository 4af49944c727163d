"""Properties that every registered defense must have."""

import pytest
from hypothesis import given, settings

from assertions import assert_oracle_is_exact
from factories import SyntheticDataset, create_test_context, generate_graphs, score_perturbation
from graphtextack.benchmark import EdgeFlips, Injection, run
from graphtextack.benchmark.conformance.defenses import check_defense
from graphtextack.benchmark.contracts.setting import SETTING_NAMES
from graphtextack.benchmark.oracle.engines.full_graph import FullGraphEngine
from graphtextack.benchmark.registry.registry import ComponentRegistries
from graphtextack.benchmark.runtime.extras import describe_missing_extra
from graphtextack.benchmark.targets.gcn import GCN

DEFENSE_ENTRIES = ComponentRegistries().defenses.entries
LOCAL_DEFENSES = [name for name, entry in DEFENSE_ENTRIES.items() if not entry.extra and entry.load().local]
LOCAL_DEFENSE_TARGET_PAIRS = [
    *((name, "gcn") for name in LOCAL_DEFENSES),
    *((name, target) for name in ("cosine-prune", "duplicate-filter") for target in ("sage", "ofa")),
    ("sentinel", "gcn-tuned"),
]
CONFORMANCE_CHECK_COUNT = 6
FORM_CHECK_COUNT = 2
GCN_TARGET = "gcn:epochs=20,width=8"
SAGE_TARGET = "sage:epochs=20,width=8"


def create_defense(name):
    """Return the defense `name`, or skip the test if its optional library is not installed."""
    if reason := describe_missing_extra(DEFENSE_ENTRIES[name].extra):
        pytest.skip(reason)
    return ComponentRegistries().defenses.create_component(name)


def run_defense_grid():
    return run(
        SyntheticDataset,
        target=[GCN_TARGET, SAGE_TARGET],
        defense=["cosine-prune", "svd:rank=9", "sentinel"],
        attack=["random", "graphtextack:generations=2"],
        setting="poisoning",
        seeds=2,
        refits=1,
        progress=False,
    )


def get_defense_table_rows(report, target):
    """Return the lines of the defense table of `target` in `report`, without the two header lines."""
    _, _, section = report.partition(f"defenses on toy, {target}")
    table = section.split("\n\n")[1]
    return table.splitlines()[2:]


@pytest.mark.parametrize("name", DEFENSE_ENTRIES)
def test_defense_passes_conformance_checks(name):
    defense = create_defense(name)
    check_count = CONFORMANCE_CHECK_COUNT + (0 if defense.extra == "deeprobust" else FORM_CHECK_COUNT)
    results = check_defense(defense, GCN(width=16, epochs=20))
    assert [result.problem for result in results] == [None] * check_count


@pytest.mark.parametrize("name", DEFENSE_ENTRIES)
def test_defense_with_empty_perturbation_keeps_high_clean_accuracy(name):
    context = create_test_context(target="gcn:epochs=60,width=16", defense=create_defense(name))
    empty_perturbations = [Injection(), EdgeFlips()] * 2
    for perturbation, setting in zip(empty_perturbations, SETTING_NAMES, strict=True):
        score = score_perturbation(context, perturbation, setting, 1)
        assert score.accuracy == score.clean_accuracy, setting
        assert score.clean_accuracy > 60, setting


@pytest.mark.parametrize(("name", "target"), LOCAL_DEFENSE_TARGET_PAIRS)
def test_local_defense_has_exact_local_query_engine(name, target):
    victim = create_test_context(target=f"{target}:epochs=10,width=8", defense=name).get_clean_victim()

    @given(generate_graphs(width=12))
    @settings(max_examples=4)
    def check_graph(graph):
        graph = graph.with_features(0.3 * graph.x)
        assert not isinstance(victim.create_query_engine(graph, 1), FullGraphEngine)
        assert_oracle_is_exact(victim, graph, commit_count=12)
        assert_oracle_is_exact(victim, graph, commit_count=12, use_text_edits=True)

    check_graph()


def test_defense_grid_runs_only_applicable_combinations():
    runs = run_defense_grid()
    completed_runs = runs[runs.status == "ok"]
    skipped_runs = runs[runs.status == "skipped"]
    adaptive_runs = completed_runs[~completed_runs.replay]
    replayed_runs = completed_runs[completed_runs.replay]

    assert len(completed_runs) + len(skipped_runs) == len(runs)
    assert set(zip(skipped_runs.target, skipped_runs.defense, strict=True)) == {
        (SAGE_TARGET, "svd:rank=9"),
        (SAGE_TARGET, "sentinel"),
    }
    assert set(zip(adaptive_runs.defense, adaptive_runs.attack, strict=True)) == {
        ("cosine-prune", "graphtextack:generations=2"),
        ("sentinel", "graphtextack:generations=2"),
    }
    # Four applicable pairs of target and defense, two attacks and two seeds.
    assert len(replayed_runs) == 4 * 2 * 2


def test_defense_report_without_ensemble_shows_clean_accuracies_and_no_worst_case(cli):
    runs = run_defense_grid()
    gcn_runs = runs[(runs.status == "ok") & (runs.target == GCN_TARGET)]
    clean_accuracies = gcn_runs[gcn_runs.defense != "none"].groupby("defense").clean_accuracy.mean()

    _, report, _ = cli("report")

    table_rows = get_defense_table_rows(report, GCN_TARGET)
    for defense, accuracy in clean_accuracies.items():
        defense_row = next(row for row in table_rows if row.startswith(defense))
        assert f"{accuracy:.2f} ±" in defense_row
        assert defense_row.count("±") == 1
    assert table_rows[-1].startswith("(mlp, no edges)")
    assert f"{gcn_runs.mlp_accuracy.mean():.2f} ±" in table_rows[-1]
