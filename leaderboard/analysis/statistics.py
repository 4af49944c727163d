"""Confidence intervals, ranks and set votes. Samples are paired: equal indices are the same seed.

This module avoids `scipy.stats`, whose import would nearly double the start-up time of `graphtextack report`.
The tests compare its intervals and ranks with those of `scipy.stats`.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence, Set
from statistics import fmean, stdev
from typing import NamedTuple

from scipy.special import stdtrit

# The upper quantile of a two-sided 95% interval.
_UPPER_QUANTILE = 0.975
# A difference of smaller magnitude is floating-point error.
_DIFFERENCE_TOLERANCE = 1e-9
# Means that are equal at the precision of the tables are tied.
_TIE_DECIMALS = 2


class ConfidenceInterval(NamedTuple):
    lower: float
    upper: float


class RankInterval(NamedTuple):
    """The best and the worst rank, from 1, that the paired 95% intervals allow a sample."""

    best: int
    worst: int


class Standing(NamedTuple):
    """The position of one sample among `sample_count` samples that are ordered by ascending mean.

    Attributes:
        position: 1 plus the number of samples with a lower mean.
        sample_count: The number of compared samples, including this one.
        is_tied_with_best: Whether its mean is above the lowest, but not significantly so.
    """

    position: int
    sample_count: int
    is_tied_with_best: bool


def compute_confidence_interval(values: Sequence[float]) -> ConfidenceInterval:
    """Return Student's 95% interval for the mean of `values`. It is unbounded for a single value."""
    value_count = len(values)
    mean = fmean(values)
    if value_count == 1:
        return ConfidenceInterval(-math.inf, math.inf)
    critical_value = float(stdtrit(value_count - 1, _UPPER_QUANTILE))
    half_width = critical_value * stdev(values) / value_count**0.5
    return ConfidenceInterval(mean - half_width, mean + half_width)


def is_significantly_lower(sample: Sequence[float], other_sample: Sequence[float]) -> bool:
    """Return whether the paired 95% interval of `sample` minus `other_sample` lies below zero."""
    differences = [value - other_value for value, other_value in zip(sample, other_sample, strict=True)]
    return compute_confidence_interval(differences).upper < -_DIFFERENCE_TOLERANCE


def compute_ranks(values: Sequence[float]) -> list[float]:
    """Return the rank of each of `values`, 1 for the lowest. Tied values share the mean of their ranks."""
    rounded_values = [round(value, _TIE_DECIMALS) for value in values]
    ranks = []
    for value in rounded_values:
        lower_count = sum(other_value < value for other_value in rounded_values)
        tied_count = rounded_values.count(value)
        ranks.append(lower_count + (tied_count + 1) / 2)
    return ranks


def compute_rank_intervals(samples: Sequence[Sequence[float]]) -> list[RankInterval]:
    """Return the rank interval of each of the paired `samples`. Lower values rank first."""
    intervals = []
    for sample in samples:
        lower_count = sum(is_significantly_lower(other_sample, sample) for other_sample in samples)
        higher_count = sum(is_significantly_lower(sample, other_sample) for other_sample in samples)
        intervals.append(RankInterval(best=1 + lower_count, worst=len(samples) - higher_count))
    return intervals


def compute_standings(samples: Sequence[Sequence[float]]) -> list[Standing]:
    """Return the standing of each of the paired `samples`. A single value is never reported as a tie."""
    means = [round(fmean(sample), _TIE_DECIMALS) for sample in samples]
    standings = []
    for sample, mean in zip(samples, means, strict=True):
        best_sample = samples[means.index(min(means))]
        position = 1 + sum(other_mean < mean for other_mean in means)
        is_tied = position > 1 and len(sample) > 1 and not is_significantly_lower(best_sample, sample)
        standings.append(Standing(position, len(samples), is_tied))
    return standings


def find_most_common_set[T: Hashable](sets: Iterable[Iterable[T]]) -> frozenset[T]:
    """Return the most frequent of `sets`, the largest in a tie, or the empty set if there are none."""
    counts = Counter(map(frozenset, sets))
    return max(counts, key=lambda members: (counts[members], len(members)), default=frozenset())


def find_majority_members[T: Hashable](sets: Sequence[Set[T]]) -> frozenset[T]:
    """Return the elements that are in more than half of `sets`.

    Rankings use this instead of the intersection, so that one incomplete entry does not reduce the runs on
    which all others are compared.
    """
    counts = Counter(member for members in sets for member in members)
    return frozenset(member for member, count in counts.items() if 2 * count > len(sets))
