import pytest

from graphtextack.leaderboard.analysis.aggregation import aggregate_records
from graphtextack.leaderboard.analysis.defense_ranking import rank_defenses
from graphtextack.leaderboard.analysis.statistics import RankInterval
from graphtextack.leaderboard.analysis.threats import AttackScope, Threat
from record_factory import create_records


def rank_records(records):
    """Return the entries of the only ranking of `records`, by defense label."""
    (comparison_group,) = aggregate_records(records)
    (ranking,) = rank_defenses(comparison_group)
    return {entry.defense.label: entry for entry in ranking.entries}


@pytest.fixture
def entries(defense_records):
    return rank_records(defense_records)


def test_entries_are_ordered_by_worst_case_with_unranked_last(entries):
    worst_cases = [(label, entry.worst_case.mean_accuracy) for label, entry in entries.items()]
    assert worst_cases == [("y", 70.5), ("non-local", 65.5), ("x", 55.5), ("none", 50.5), ("incomplete", 80)]


def test_rank_intervals_with_consistent_differences_are_single_ranks(entries):
    intervals = [entry.rank.interval for entry in entries.values() if entry.rank]
    assert intervals == [RankInterval(rank, rank) for rank in (1, 2, 3, 4)]


def test_unshared_attack_is_excluded_from_worst_case(entries):
    assert entries["y"].attack_count == 3
    assert entries["y"].unshared_worst_case.attack.label == "extra"
    assert entries["x"].unshared_worst_case is None


def test_gains_are_paired_with_undefended_worst_case(entries):
    assert entries["y"].gains == (20, 20)
    assert entries["none"].gains == ()


def test_non_local_defense_requires_only_replays(entries):
    assert [label for label, entry in entries.items() if entry.is_replay_only] == ["non-local"]
    assert not entries["non-local"].missing_threats


def test_defense_without_shared_threats_is_unranked(entries):
    assert entries["incomplete"].rank is None
    expected = {Threat(attack, True, seed) for attack in "qr" for seed in (0, 1)}
    assert entries["incomplete"].missing_threats == expected


def test_local_defense_without_direct_query_run_has_no_worst_case():
    records = create_records("q", [79], defense="sentinel", replay=True, access=("queries",))
    entry = rank_records(records)["sentinel"]
    assert entry.unfinished_threats == {Threat("q", False, 0)}
    assert entry.worst_case is None


def test_rankings_cover_only_scopes_with_defended_runs():
    records = create_records("a", [70], budget=0.01) + create_records("a", [70], defense="svd", replay=True)
    (comparison_group,) = aggregate_records(records)
    scopes = [ranking.scope for ranking in rank_defenses(comparison_group)]
    assert scopes == [AttackScope("injection", 0.05)]


def test_worst_case_from_version_with_partial_seeds_is_unranked():
    records = create_records("a", [60], defense="svd", replay=True, source="edited")
    records += create_records("a", [70, 70], first_seed=1, defense="svd", replay=True)
    entry = rank_records(records)["svd"]
    assert entry.worst_case.mean_accuracy == 60
    assert entry.rank is None
    assert entry.missing_threats == {Threat("a", True, 1), Threat("a", True, 2)}


def test_version_without_shared_seeds_is_not_counted():
    records = create_records("a", [70, 70], defense="x", replay=True)
    records += create_records("a", [71, 71], defense="y", replay=True)
    records += create_records("a", [10], first_seed=2, defense="y", replay=True, source="edited")
    entry = rank_records(records)["y"]
    assert entry.worst_case.mean_accuracy == 71
    assert entry.attack_count == 1
