"""`ensemble`: its members, its rows, and the worst case of a defense."""

import sys

import pandas as pd
import pytest
import stand_in_members

from graphtextack.benchmark import HarnessError, Injection, InjectionAttack, load_results
from graphtextack.benchmark.grid import config as grid_config
from graphtextack.benchmark.registry import ensemble as ensemble_registry
from graphtextack.benchmark.store.ensemble import append_ensemble_records
from graphtextack.benchmark.store.results import load_runs
from graphtextack.leaderboard.analysis.aggregation import aggregate_records
from graphtextack.leaderboard.tables.attacks import build_attack_tables
from graphtextack.leaderboard.tables.defenses import build_defense_tables
from plugins import run_grid

DEFENSES = ["none", "cosine-prune", "non-local"]


@pytest.fixture(scope="module", autouse=True)
def stand_in_ensemble():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", list(sys.path))
        for module in (ensemble_registry, grid_config):
            patch.setattr(module, "ENSEMBLE_MEMBERS", stand_in_members.MEMBERS)
        yield


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("ensemble")


@pytest.fixture(scope="module")
def results(stand_in_ensemble, directory, tmp_path_factory):
    """The rows of a grid that names defenses and no attack."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRAPHTEXTACK_CACHE", str(tmp_path_factory.mktemp("cache")))
        return run_grid(
            attack=None, defense=DEFENSES, seeds=2, out=directory, plugin=stand_in_members.__file__
        )


@pytest.fixture
def records(results, directory):
    return load_runs([directory]).records


def build_defense_rows(records):
    """Return the cells of the one defense table by defense and header, and its caption."""
    (table,) = build_defense_tables(aggregate_records(append_ensemble_records(records)))
    rows = {row[0].text: dict(zip(table.headers, row, strict=True)) for row in table.rows}
    return rows, table.caption


def remove_run(records, defense, attack, *, replay):
    """Return `records` without that run of seed 0."""
    identities = [
        (record.config.defense.label, record.config.attack.label, record.config.replay, record.config.seed)
        for record in records
    ]
    index = identities.index((defense, attack, replay, 0))
    return records[:index] + records[index + 1 :]


def test_ensemble_row_is_lowest_member_for_each_seed(results):
    assert set(results.status) == {"ok"}
    groups = results.groupby(["defense", "seed"])
    assert len(groups) == 6
    for _, rows in groups:
        (row,) = rows[rows.attack == "ensemble"].itertuples()
        members = rows[rows.attack != "ensemble"]
        accuracies = dict(
            zip(
                members.attack + members.replay.map({True: " (replay)", False: ""}),
                members.accuracy,
                strict=True,
            )
        )
        assert row.accuracy == accuracies[row.worst_attack] == members.accuracy.min()
        assert row.queries == members.queries.sum()
        assert members.worst_attack.isna().all()


def test_ensemble_with_different_worst_members_is_below_every_mean(records):
    accuracies = {("random", 0): 10, ("idle-white-box", 1): 20}
    edited_records = []
    for record in records:
        accuracy = accuracies.get((record.config.attack.label, record.config.seed), 70)
        score = record.scores["evasion"].model_copy(update={"accuracy": accuracy})
        edited_records.append(record.model_copy(update={"scores": {"evasion": score}}))
    rows, _ = build_defense_rows(edited_records)
    assert rows["none"]["worst case"].sort_value == 15
    assert rows["none"]["worst attack"].text == "ensemble: random x1, idle-white-box x1"


def test_load_results_has_rows_of_run(results, directory):
    pd.testing.assert_frame_equal(load_results(directory), results)


def test_defense_table_ranks_local_and_non_local_defenses_by_ensemble(results, records):
    rows, _ = build_defense_rows(records)
    expected = results[results.attack == "ensemble"].groupby("defense").accuracy.mean()
    for defense, attack_count in zip(DEFENSES, [3, 5, 4], strict=True):
        assert rows[defense]["worst case"].sort_value == pytest.approx(expected[defense])
        assert rows[defense]["worst attack"].text.startswith("ensemble: ")
        assert rows[defense]["attacks"].sort_value == attack_count
        assert rows[defense]["place"].text != "-"


def test_defense_table_marks_only_straight_through_defense(records):
    rows, _ = build_defense_rows(records)
    assert [name for name in DEFENSES if "(straight-through)" in rows[name]["worst case"].marks] == [
        "non-local"
    ]


def test_attack_table_lists_ensemble_first_without_rank(records):
    table = build_attack_tables(aggregate_records(append_ensemble_records(records)))[0]
    rank_index = table.headers.index("rank")
    assert [(row[0].text, row[rank_index].text) for row in table.rows[1:3]] == [
        ("ensemble", "-"),
        ("margin:aim=predictions", "1.0"),
    ]


@pytest.mark.parametrize(
    ("defense", "attack", "replay"),
    [
        ("none", "random", False),
        ("cosine-prune", "random", True),
        ("cosine-prune", "margin:aim=predictions", False),
        ("non-local", "idle-white-box", False),
    ],
)
def test_missing_member_removes_ensemble_row_and_worst_case(records, defense, attack, replay):
    records = remove_run(records, defense, attack, replay=replay)
    configs = [record.config for record in append_ensemble_records(records) if record.config.is_ensemble]
    assert [config.seed for config in configs if config.defense.label == defense] == [1]
    rows, caption = build_defense_rows(records)
    assert (rows[defense]["worst case"].text, rows[defense]["place"].text) == ("-", "-")
    assert f"{defense} has no worst case: {attack}" in caption


def test_defense_with_weak_attack_only_has_no_worst_case(records):
    rows, caption = build_defense_rows(
        [record for record in records if record.config.attack.label == "random"]
    )
    assert rows["cosine-prune"]["worst case"].text == "-"
    assert "--attack ensemble" in caption


def test_records_without_victim_traits_have_no_ensemble(records):
    records = [record.model_copy(update={"victim": None}) for record in records]
    assert append_ensemble_records(records) == records


def test_members_with_other_victim_code_are_not_combined(records):
    edited_records = []
    for record in records:
        config = record.config
        if config.attack.label == "random":
            config = config.model_copy(
                update={"target": config.target.model_copy(update={"source": "other"})}
            )
        edited_records.append(record.model_copy(update={"config": config}))
    assert append_ensemble_records(edited_records) == edited_records


@pytest.mark.parametrize("output_format", ["table", "latex", "html"])
def test_report_prints_ensemble(cli, results, directory, output_format):
    status, stdout, _ = cli("report", directory, "--format", output_format)
    assert status == 0
    assert "ensemble: margin" in stdout


def test_failed_member_gives_no_ensemble_row(monkeypatch):
    monkeypatch.setattr("graphtextack.attacks.injection.random.RandomInjection.run", lambda *_: 1 / 0)
    results = run_grid(attack="ensemble", plugin=stand_in_members.__file__)
    assert dict(zip(results.attack, results.status, strict=True)) == {
        "idle-white-box": "ok",
        "margin:aim=predictions": "ok",
        "random": "failed",
    }


def test_ensemble_in_two_settings_has_members_of_each():
    results = run_grid(attack="ensemble", setting=["poisoning", "evasion"], plugin=stand_in_members.__file__)
    assert results[results.attack == "margin"].setting.tolist() == ["poisoning"]
    assert sorted(results[results.attack == "ensemble"].setting) == ["evasion", "poisoning"]
    groups = aggregate_records(append_ensemble_records(load_runs(["runs"]).records))
    assert {run_group.attack.version for group in groups for run_group in group.run_groups} == {None}


class ReservedNameAttack(InjectionAttack):
    name = "ensemble"

    def run(self, view, budget, rng):
        return Injection([])


@pytest.mark.parametrize(
    ("attack", "expected_message"),
    [
        ("ensemble:steps=1", "takes no parameters"),
        ("ensemle", "ensemble"),
        (ReservedNameAttack, "is reserved"),
    ],
)
def test_run_with_invalid_ensemble_spec_raises(attack, expected_message):
    with pytest.raises(HarnessError, match=expected_message):
        run_grid(attack=attack)
