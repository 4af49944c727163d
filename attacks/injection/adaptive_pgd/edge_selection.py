"""Greedy edge selection, by the flips that the linear influence model predicts."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from scipy.special import expit

from graphtextack.attacks.injection.adaptive_pgd.layout import Layout
from graphtextack.attacks.injection.adaptive_pgd.objective import FlipObjective
from graphtextack.attacks.surrogate import center_features
from graphtextack.benchmark.graphs.arrays import Floats, Ints
from graphtextack.benchmark.graphs.similarity import normalize_rows

# The estimate is inexact, so its sigmoid is flatter than the objective's.
_GAIN_SLOPE = 6.0
# The sigma of the log-normal noise on the gains, so that a repeated selection tries other edges.
_GAIN_NOISE_SIGMA = 0.1
# Gains are recomputed after each batch of new nodes. The number of batches is limited by a total number of terms.
_MAX_GAIN_TERM_COUNT = 2**28
_MIN_BATCH_COUNT = 8
# A group of similar neighbours forms around one of the best nodes, and within a pool of this many more nodes.
_ANCHOR_COUNT = 16
_EXTRA_POOL_SIZE = 200
_EDGE_SAMPLE_SIZE = 10_000
_MIN_EDGE_COSINE = 1e-3


class EdgeSelector:
    """Selects each new node's target class and neighbours, largest degree first.

    Args:
        objective: The objective, with the clean graph.
        degrees: The degree of each new node.
        rng: The source of randomness.
    """

    def __init__(self, objective: FlipObjective, degrees: Ints, rng: np.random.Generator) -> None:
        self._objective = objective
        self._degrees = degrees
        self._rng = rng
        self._graph = objective.forward.graph
        self._influence_model = objective.influence_model
        self._flip_values = objective.flip_values.T.contiguous().cpu().numpy()

    def complete_layout(
        self, layout: Layout, logits: torch.Tensor, strength: float, similarity_weight: float
    ) -> Layout:
        """Return `layout` with edges for each new node that has none.

        Args:
            layout: The edges to keep.
            logits: The scored nodes' logits under `layout`.
            strength: The expected decrease of a gap per unit of influence.
            similarity_weight: How much neighbours that resemble each other are preferred, in log gain. One content
                can then be similar to all of them, as a similarity filter requires.
        """
        neighbours = list(layout.neighbours)
        target_classes = layout.target_classes.copy()
        gaps = self._objective.compute_gaps(logits).T.contiguous().cpu().numpy()
        for batch in self._split_into_batches(np.flatnonzero(layout.degrees == 0), len(gaps)):
            degrees = self._degrees[batch]
            gains = self._estimate_gains(gaps, strength, int(np.median(degrees)))
            batch_layout = self._select_batch(gains, degrees, similarity_weight)
            target_classes[batch] = batch_layout.target_classes
            for new_node, selected_nodes in zip(batch, batch_layout.neighbours, strict=True):
                neighbours[new_node] = selected_nodes
            influence = self._influence_model.compute_node_influence(batch_layout).tocoo()
            entry_classes = batch_layout.target_classes[influence.row]
            np.subtract.at(gaps, (entry_classes, influence.col), strength * influence.data)
        return Layout(tuple(neighbours), target_classes)

    def _split_into_batches(self, new_nodes: Ints, class_count: int) -> Iterator[Ints]:
        sorted_nodes = new_nodes[np.argsort(-self._degrees[new_nodes], kind="stable")]
        terms_per_batch = self._influence_model.entry_count * class_count
        batch_count = max(_MIN_BATCH_COUNT, _MAX_GAIN_TERM_COUNT // terms_per_batch)
        batch_size = math.ceil(len(self._degrees) / batch_count)
        for start in range(0, len(sorted_nodes), batch_size):
            yield sorted_nodes[start : start + batch_size]

    def _estimate_gains(self, gaps: Floats, strength: float, degree: int) -> Floats:
        """Return the gain of one edge of a new node of `degree`, of shape (class_count, node_count)."""
        influence = self._influence_model.compute_edge_influence(degree).tocoo()
        endpoints = influence.row.astype(np.int64)
        scored = influence.col.astype(np.int64)
        flip_values = self._flip_values
        current_values = (flip_values * expit(-_GAIN_SLOPE * gaps)).max(0)[scored]
        decreases = strength * influence.data
        gains = np.zeros((len(gaps), self._graph.num_nodes), np.float32)
        for label in range(len(gaps)):
            values = flip_values[label][scored] * expit(_GAIN_SLOPE * (decreases - gaps[label][scored]))
            gains[label] = np.bincount(endpoints, np.maximum(values - current_values, 0), gains.shape[1])
        return gains * self._rng.lognormal(0, _GAIN_NOISE_SIGMA, gains.shape[1])

    def _select_batch(self, gains: Floats, degrees: Ints, similarity_weight: float) -> Layout:
        """Return a new node for each of `degrees`. An endpoint's `gains` count for only one of them."""
        pool_size = min(int(degrees.sum()) + _EXTRA_POOL_SIZE, self._graph.num_nodes)
        pools = np.argpartition(-gains, pool_size - 1, axis=1)[:, :pool_size]
        pool_gains = np.take_along_axis(gains, pools, 1)
        is_unused = np.ones(self._graph.num_nodes, bool)
        neighbours = []
        target_classes = []
        for degree in degrees:
            groups = [
                self._select_group(pool, class_gains * is_unused[pool], degree, similarity_weight)
                for pool, class_gains in zip(pools, pool_gains, strict=True)
            ]
            label = int(np.argmax([gain for _, gain in groups]))
            selected_nodes, _ = groups[label]
            is_unused[selected_nodes] = False
            neighbours.append(selected_nodes)
            target_classes.append(label)
        return Layout(tuple(neighbours), np.array(target_classes))

    def _select_group(
        self, pool: Ints, gains: Floats, degree: int, similarity_weight: float
    ) -> tuple[Ints, float]:
        """Return the best `degree` nodes of `pool` by their `gains` and `similarity_weight`, and their total gain."""
        best_indices = np.argsort(-gains)[: degree + _EXTRA_POOL_SIZE]
        nodes = pool[best_indices]
        gains_by_anchor = gains[best_indices][None]
        if similarity_weight:
            unit_features = self._unit_features[nodes]
            similarities = unit_features[:_ANCHOR_COUNT] @ unit_features.T / self._mean_edge_cosine
            penalties = similarity_weight * np.maximum(1 - similarities, 0)
            gains_by_anchor = gains_by_anchor * np.exp(-penalties)
        groups = np.argsort(-gains_by_anchor, axis=1, kind="stable")[:, :degree]
        group_gains = np.take_along_axis(gains_by_anchor, groups, 1).sum(1)
        return nodes[groups[group_gains.argmax()]], float(group_gains.max())

    @cached_property
    def _unit_features(self) -> Floats:
        return normalize_rows(center_features(self._graph.x))

    @cached_property
    def _mean_edge_cosine(self) -> float:
        sources, destinations = self._rng.choice(self._graph.edges, _EDGE_SAMPLE_SIZE).T
        cosines = np.einsum("ij,ij->i", self._unit_features[sources], self._unit_features[destinations])
        return max(float(cosines.mean()), _MIN_EDGE_COSINE)
