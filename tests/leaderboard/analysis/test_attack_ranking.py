import pytest

from graphtextack.leaderboard.analysis.aggregation import aggregate_records
from graphtextack.leaderboard.analysis.attack_ranking import RunKey, rank_attacks
from graphtextack.leaderboard.analysis.statistics import RankInterval
from record_factory import create_records


def rank_records(records):
    (comparison_group,) = aggregate_records(records)
    (ranking,) = rank_attacks(comparison_group)
    return ranking


def index_entries(ranking):
    return {entry.main_run_group.attack.label: entry for entry in ranking.entries}


@pytest.fixture
def ranking():
    """Three complete injection attacks, one with an extra seed, and four attacks that cannot be ranked."""
    return rank_records(
        [
            *create_records("a", [70, 70]),
            *create_records("a", [75, 75], budget=0.01),
            *create_records("b", [71, 71, 0]),
            *create_records("b", [74, 74], budget=0.01),
            *create_records("c", [72, 72]),
            *create_records("c", [76, 76], budget=0.01),
            *create_records("partial", [10, 10]),
            *create_records("flips", [5, 5], family="structure"),
            *create_records("t1", [78, 78], family="text", budget="train"),
            *create_records("t2", [77], family="text", budget="train"),
        ]
    )


def test_shared_seeds_are_those_of_most_injections(ranking):
    assert ranking.shared_seeds == {0.01: [0, 1], 0.05: [0, 1]}
    assert ranking.main_budget == 0.05
    assert ranking.is_ranked_on_subset


def test_mean_ranks_cover_only_complete_injections(ranking):
    mean_ranks = {label: entry.rank.mean for label, entry in index_entries(ranking).items() if entry.rank}
    assert mean_ranks == {"a": 1.5, "b": 1.5, "c": 3}


def test_rank_intervals_use_means_over_budgets(ranking):
    entries = index_entries(ranking)
    expected = [RankInterval(1, 2), RankInterval(1, 2), RankInterval(3, 3)]
    assert [entries[label].rank.interval for label in "abc"] == expected


def test_standings_are_separate_for_each_budget(ranking):
    standings = index_entries(ranking)["a"].rank.standings
    assert {budget: standing.position for budget, standing in standings.items()} == {0.01: 2, 0.05: 1}


def test_incomplete_injection_lists_missing_runs(ranking):
    assert index_entries(ranking)["partial"].missing_runs == {RunKey(0.01, 0), RunKey(0.01, 1)}


def test_entries_are_ordered_by_family_then_rank_then_drop(ranking):
    assert list(index_entries(ranking)) == ["b", "a", "c", "partial", "flips", "t2", "t1"]


def test_best_text_attack_has_largest_drop(ranking):
    assert [label for label, entry in index_entries(ranking).items() if entry.is_best_text_attack] == ["t2"]


def test_ranking_with_equal_runs_is_not_on_subset():
    assert not rank_records(create_records("a", [70, 71]) + create_records("b", [60, 61])).is_ranked_on_subset


def test_uncommon_clean_accuracy_indicates_different_victim():
    records = create_records("a", [70], clean=81) + create_records("b", [70]) + create_records("c", [70])
    ranking = rank_records(records)
    assert ranking.clean_accuracies == [80]
    assert [label for label, entry in index_entries(ranking).items() if entry.has_different_victim] == ["a"]


def test_rankings_are_separate_for_each_defense():
    records = create_records("a", [70]) + create_records("a", [75], defense="svd", replay=True)
    (comparison_group,) = aggregate_records(records)
    assert [ranking.defense.label for ranking in rank_attacks(comparison_group)] == ["none", "svd"]
