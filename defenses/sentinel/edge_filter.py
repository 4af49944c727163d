"""Sentinel's edge filter, which weights an edge by the probability that it and its endpoints are genuine."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import expit
from torch.nn import functional

from graphtextack.benchmark import EdgeFilter, Graph, NodeState
from graphtextack.benchmark.graphs.arrays import Floats, Ints
from graphtextack.benchmark.graphs.similarity import NearDuplicateDetector, compute_pair_dots, normalize_rows
from graphtextack.benchmark.nn.relaxation import (
    attach_gradient,
    compute_differentiable_dots,
    relax_has_duplicates,
)
from graphtextack.benchmark.nn.sparse import to_tensor

# The maximum number of nodes for the feature statistics, and the number of random pairs for the calibration.
_SAMPLE_SIZE = 20_000
_MAX_COMPONENTS = 128
# This fraction of the mean eigenvalue is added to each eigenvalue of the covariance matrix.
_COVARIANCE_REGULARIZATION = 0.1
_MIN_VARIANCE = 1e-12
_EPSILON = 1e-6
# The ratio of a normal distribution's standard deviation to its median absolute deviation.
_MAD_TO_STD = 1.4826
_DUPLICATE_SIMILARITY = 0.9
_MAX_LOG_LIKELIHOOD_RATIO = 3.0
# Outlier scores up to this value are not penalized.
_OUTLIER_THRESHOLD = 3
# A row stores its outlier score times this factor, so that the score's effect on dot products is negligible.
_OUTLIER_SCORE_SCALE = 2.0**-14
# The fraction of its gradient that a log-likelihood ratio keeps in the relaxation while it is clipped from below.
_CLIPPED_GRADIENT_SCALE = 0.25


@dataclass(frozen=True)
class FeatureStatistics:
    """The distribution of a graph's features.

    Attributes:
        centre: The mean, of shape (features,).
        projection: A partial whitening onto the leading principal components, of shape (features, components).
        whitening: The full whitening matrix, of shape (features, features).
        distance_median: The median Mahalanobis distance from `centre`.
        distance_std: A robust estimate of the standard deviation of that distance.
    """

    centre: Floats
    projection: Floats
    whitening: Floats
    distance_median: float
    distance_std: float

    @classmethod
    def from_features(cls, features: Floats, rng: np.random.Generator) -> FeatureStatistics:
        """Estimate the statistics from a sample of the rows of `features`, which `rng` draws."""
        sample = features[rng.permutation(len(features))[:_SAMPLE_SIZE]].astype(np.float64)
        # Without deduplication, one text that is injected many times would dominate the statistics.
        sample = np.unique(sample, axis=0)
        centre = sample.mean(0)
        covariance = np.cov(sample, rowvar=False, bias=True).reshape(sample.shape[1], -1)
        eigenvalues, axes = np.linalg.eigh(covariance)
        variances = (
            np.maximum(eigenvalues, 0) + _COVARIANCE_REGULARIZATION * eigenvalues.mean() + _MIN_VARIANCE
        )
        # Half of whitening's exponent, so that the axes that separate the classes do not dominate the cosines.
        projection = (axes * variances**-0.25)[:, -_MAX_COMPONENTS:]
        distances = np.sqrt((((sample - centre) @ axes) ** 2 / variances).sum(1))
        distance_median = float(np.median(distances))
        median_absolute_deviation = float(np.median(np.abs(distances - distance_median)))
        return cls(
            centre=centre.astype(np.float32),
            projection=projection.astype(np.float32),
            whitening=(axes / np.sqrt(variances)).astype(np.float32),
            distance_median=distance_median,
            distance_std=_MAD_TO_STD * median_absolute_deviation + _EPSILON,
        )


@dataclass(kw_only=True)
class SentinelFilter(EdgeFilter):
    """Weights each edge by the product of its own and its two endpoints' probabilities of being genuine.

    The priors and penalties are in log-odds; `Sentinel` documents them. An edge's log-likelihood ratio is
    `slope` * (cosine - `neutral_cosine`), and is 0 until `calibrate_likelihood_ratio` is called.
    """

    statistics: FeatureStatistics
    node_prior: float
    edge_prior: float
    duplicate_penalty: float
    outlier_penalty: float
    min_probability: float
    slope: float = 0.0
    neutral_cosine: float = 0.0

    twins = NearDuplicateDetector(_DUPLICATE_SIMILARITY)

    def calibrate_likelihood_ratio(self, graph: Graph, rng: np.random.Generator) -> None:
        """Set `slope` and `neutral_cosine` from the edges of `graph` and from node pairs that `rng` draws.

        The cosines of edges and of random pairs are modelled as two Gaussians of equal variance, so that the
        log-likelihood ratio is linear in the cosine. With fewer than two edges, the ratio stays 0.
        """
        if graph.num_edges < 2:
            return
        rows = self.describe(graph.x)
        edge_cosines = compute_pair_dots(rows, *map(np.ascontiguousarray, graph.edges.T))
        random_cosines = compute_pair_dots(rows, *rng.choice(graph.indices, (2, _SAMPLE_SIZE)))
        pooled_variance = (edge_cosines.var() + random_cosines.var()) / 2 + _EPSILON
        self.slope = max(0.0, float((edge_cosines.mean() - random_cosines.mean()) / pooled_variance))
        self.neutral_cosine = float(edge_cosines.mean() + random_cosines.mean()) / 2

    def describe(self, x: Floats) -> Floats:
        """Return, for each row of the features `x`, its projection at unit length and its scaled outlier score.

        The outlier score is the robust z-score of the Mahalanobis distance from the centre.
        """
        statistics = self.statistics
        centred = x - statistics.centre
        distances = np.linalg.norm(centred @ statistics.whitening, axis=1, keepdims=True)
        outlier_scores = (distances - statistics.distance_median) / statistics.distance_std
        unit_vectors = normalize_rows(centred @ statistics.projection)
        return np.concatenate([unit_vectors, outlier_scores * _OUTLIER_SCORE_SCALE], axis=1)

    def summarise(self, rows: Floats, sources: Ints, targets: Ints, twins: Ints) -> Floats:
        """Return the probability that each of the first `len(twins)` nodes is genuine, as a column.

        Args:
            rows: The output of `describe`.
            sources: The source of each edge into those nodes.
            targets: The target of each of those edges.
            twins: Each node's number of near-duplicates.
        """
        node_count = len(twins)
        log_ratios = self._compute_log_likelihood_ratios(rows, sources, targets)
        outlier_scores = rows[:node_count, -1] / _OUTLIER_SCORE_SCALE
        log_odds = self.node_prior + np.bincount(targets, log_ratios, node_count)
        log_odds -= self.duplicate_penalty * np.log2(1 + twins)
        log_odds -= self.outlier_penalty * np.maximum(outlier_scores - _OUTLIER_THRESHOLD, 0)
        return expit(log_odds)[:, None]

    def weigh(self, rows: Floats, summaries: Floats, us: Ints, vs: Ints) -> Floats:
        """Return a weight in [0, 1] for each edge (`us[i]`, `vs[i]`).

        `rows` is the output of `describe`, and `summaries` that of `summarise`.
        """
        edge_probabilities = expit(self.edge_prior + self._compute_log_likelihood_ratios(rows, us, vs))
        joint_probabilities = summaries[us, 0] * summaries[vs, 0] * edge_probabilities
        return np.maximum(joint_probabilities - self.min_probability, 0) / (1 - self.min_probability)

    def relax_weights(
        self, x: torch.Tensor, state: NodeState, us: torch.Tensor, vs: torch.Tensor
    ) -> torch.Tensor:
        """Return the logarithm of the joint probability, before the floor, of each edge (`us[i]`, `vs[i]`).

        Its value is exact for the features `x` and their `state`. Its gradient also raises a log-likelihood
        ratio that is clipped from below, and separates a node from its near-duplicates.
        """
        centred = x - to_tensor(self.statistics.centre, x.device)
        unit_vectors = functional.normalize(centred @ to_tensor(self.statistics.projection, x.device))
        log_ratios = self._relax_log_likelihood_ratios(unit_vectors, us, vs)
        log_odds = x.new_full((len(x),), self.node_prior)
        log_odds = log_odds.index_add(0, torch.cat([us, vs]), log_ratios.repeat(2))
        log_odds = log_odds - self.duplicate_penalty * _relax_copy_counts(unit_vectors, state).log2()
        log_odds = log_odds - self.outlier_penalty * self._compute_outlier_excess(centred, state)
        node_log_probabilities = functional.logsigmoid(log_odds)
        edge_log_probabilities = functional.logsigmoid(self.edge_prior + log_ratios)
        return node_log_probabilities[us] + node_log_probabilities[vs] + edge_log_probabilities

    def _relax_log_likelihood_ratios(
        self, unit_vectors: torch.Tensor, us: torch.Tensor, vs: torch.Tensor
    ) -> torch.Tensor:
        """Return the clipped log-likelihood ratios, with a reduced gradient below the lower limit."""
        log_ratios = self.slope * (compute_differentiable_dots(unit_vectors, us, vs) - self.neutral_cosine)
        clipped_ratios = log_ratios.clamp(-_MAX_LOG_LIKELIHOOD_RATIO, _MAX_LOG_LIKELIHOOD_RATIO)
        clipped_amounts = (log_ratios - clipped_ratios).clamp(max=0)
        return attach_gradient(clipped_ratios, clipped_ratios + _CLIPPED_GRADIENT_SCALE * clipped_amounts)

    def _compute_outlier_excess(self, centred: torch.Tensor, state: NodeState) -> torch.Tensor:
        """Return the amount by which each node's outlier score exceeds the threshold, with its gradient."""
        statistics = self.statistics
        # Whitening is the largest product, so it is applied only to the rows that have a penalty.
        is_outlier = state.descriptors[:, -1] / _OUTLIER_SCORE_SCALE > _OUTLIER_THRESHOLD
        outliers = to_tensor(np.flatnonzero(is_outlier), centred.device)
        distances = (centred[outliers] @ to_tensor(statistics.whitening, centred.device)).norm(dim=1)
        outlier_scores = (distances - statistics.distance_median) / statistics.distance_std
        return centred.new_zeros(len(centred)).index_add(0, outliers, outlier_scores - _OUTLIER_THRESHOLD)

    def _compute_log_likelihood_ratios(self, rows: Floats, us: Ints, vs: Ints) -> Floats:
        """Return the clipped log-likelihood ratio of a genuine edge to a random pair, for each pair of `rows`."""
        log_ratios = self.slope * (compute_pair_dots(rows, us, vs) - self.neutral_cosine)
        return np.clip(log_ratios, -_MAX_LOG_LIKELIHOOD_RATIO, _MAX_LOG_LIKELIHOOD_RATIO)


def _relax_copy_counts(unit_vectors: torch.Tensor, state: NodeState) -> torch.Tensor:
    """Return 1 plus each node's number of near-duplicates in `state`, with a gradient in `unit_vectors`."""
    counts = to_tensor(state.duplicate_counts, unit_vectors.device).float()
    has_duplicates = relax_has_duplicates(unit_vectors, state.duplicate_counts, _DUPLICATE_SIMILARITY)
    return 1 + attach_gradient(counts, counts * has_duplicates)
