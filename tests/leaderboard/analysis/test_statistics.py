import math

import pytest
import scipy.stats

from graphtextack.leaderboard.analysis.statistics import (
    RankInterval,
    Standing,
    compute_confidence_interval,
    compute_rank_intervals,
    compute_ranks,
    compute_standings,
    find_majority_members,
    find_most_common_set,
)

# The second sample is consistently a little above the first. The third is far above, but inconsistently.
PAIRED_SAMPLES = [[60, 70, 50], [60.5, 70.6, 50.4], [75, 65, 55]]


def test_confidence_interval_of_differences_matches_scipy():
    sample = [3.0, 5.5, 4.0, 9.0]
    other_sample = [1.0, 5.0, 4.5, 2.0]
    differences = [value - other_value for value, other_value in zip(sample, other_sample, strict=True)]
    expected = scipy.stats.ttest_rel(sample, other_sample).confidence_interval()
    assert compute_confidence_interval(differences) == pytest.approx(tuple(expected))


def test_confidence_interval_of_one_value_is_unbounded():
    assert compute_confidence_interval([3.0]) == (-math.inf, math.inf)


def test_ranks_with_ties_match_scipy():
    assert compute_ranks([5, 1, 5, 7]) == list(scipy.stats.rankdata([5, 1, 5, 7]))


def test_ranks_equal_at_two_decimals_are_tied():
    assert compute_ranks([1.001, 1.004, 1.01]) == [1.5, 1.5, 3]


def test_rank_intervals_narrow_only_for_significant_differences():
    expected = [RankInterval(1, 2), RankInterval(2, 3), RankInterval(1, 3)]
    assert compute_rank_intervals(PAIRED_SAMPLES) == expected


def test_standings_tie_only_insignificant_differences():
    expected = [Standing(1, 3, False), Standing(2, 3, False), Standing(3, 3, True)]
    assert compute_standings(PAIRED_SAMPLES) == expected


def test_standings_of_single_values_have_no_ties():
    assert compute_standings([[2], [1]]) == [Standing(2, 2, False), Standing(1, 2, False)]


@pytest.mark.parametrize(
    ("sets", "expected"), [([[1], [1], [1, 2]], {1}), ([[1], [1, 2]], {1, 2}), ([], set())]
)
def test_most_common_set_prefers_frequency_then_size(sets, expected):
    assert find_most_common_set(sets) == expected


def test_majority_members_exclude_exactly_half():
    assert find_majority_members([{1, 2, 3}, {1, 2, 3}, {1, 2}, {1}]) == {1, 2}
