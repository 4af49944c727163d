"""Projected gradient ascent on the new nodes' feature vectors."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch

from graphtextack.attacks.injection.adaptive_pgd.content import Content
from graphtextack.attacks.injection.adaptive_pgd.layout import Layout
from graphtextack.attacks.injection.adaptive_pgd.objective import FlipObjective, LayoutObjective, Smoothing
from graphtextack.benchmark import NewNode
from graphtextack.benchmark.contracts.feature_space import Box, FeatureSpace
from graphtextack.benchmark.graphs.arrays import Ints
from graphtextack.benchmark.nn.optimizer import Adam
from graphtextack.benchmark.nn.sparse import to_tensor


class _StepSettings(NamedTuple):
    """An end of a schedule, which interpolates geometrically. `step_size` is relative to the feature space."""

    step_size: float
    slope: float
    edge_reward: float


_INITIAL_SETTINGS = _StepSettings(step_size=0.2, slope=1.0, edge_reward=0.1)
_INTERMEDIATE_SETTINGS = _StepSettings(step_size=0.08, slope=3.0, edge_reward=0.03)
_FINAL_SETTINGS = _StepSettings(step_size=0.025, slope=8.0, edge_reward=0.01)


class VectorOptimizer:
    """Optimises free vectors with Adam, and projects them after each step.

    Args:
        objective: Supplies the clean features and predictions, from which the vectors start.
        feature_space: The permitted vectors.
        step_count: The number of steps of each call.
    """

    def __init__(self, objective: FlipObjective, feature_space: FeatureSpace, step_count: int) -> None:
        self._feature_space = feature_space
        self._step_count = step_count
        self._device = objective.forward.device
        self._features = objective.forward.graph.x
        class_indicators = np.eye(objective.flip_values.shape[1], dtype=np.float32)
        memberships = class_indicators[objective.predicted_classes].T
        self._class_means = memberships @ self._features / np.maximum(memberships.sum(1, keepdims=True), 1)
        if isinstance(feature_space, Box):
            self._entry_scale = (feature_space.maximum - feature_space.minimum) / 2
        else:
            self._entry_scale = feature_space.feature_count**-0.5

    def create_content(
        self, objective: LayoutObjective, guidance: float, previous: Content | None, new_nodes: Ints
    ) -> Content:
        """Start each of `new_nodes` between its neighbours and its target class. See `ContentOptimizer`."""
        layout = objective.layout
        neighbour_means = np.stack([self._features[layout.neighbours[node]].mean(0) for node in new_nodes])
        midpoints = (neighbour_means + self._class_means[layout.target_classes[new_nodes]]) / 2
        vectors = self._feature_space.project_vectors(to_tensor(midpoints, self._device))
        if previous is not None:
            vectors = previous.vectors.index_copy(0, to_tensor(new_nodes, self._device), vectors)
        return self._ascend_gradient(objective, vectors, _INITIAL_SETTINGS, _INTERMEDIATE_SETTINGS, guidance)

    def refine_content(self, objective: LayoutObjective, content: Content) -> Content:
        """Return `content` after more steps on `objective`, with smaller step sizes and a steeper sigmoid."""
        return self._ascend_gradient(objective, content.vectors, _INTERMEDIATE_SETTINGS, _FINAL_SETTINGS, 0.0)

    def create_nodes(self, layout: Layout, content: Content) -> list[NewNode]:
        """Return the new nodes with the edges of `layout` and the vectors of `content`."""
        return [
            NewNode(neighbours, features=vector)
            for neighbours, vector in zip(layout.neighbours, content.vectors.cpu().numpy(), strict=True)
        ]

    def _ascend_gradient(
        self,
        objective: LayoutObjective,
        initial_vectors: torch.Tensor,
        first_settings: _StepSettings,
        last_settings: _StepSettings,
        initial_guidance: float,
    ) -> Content:
        """Run the schedule from `first_settings` to `last_settings`, while the guidance falls linearly to 0."""
        vectors = initial_vectors.clone().requires_grad_()
        optimizer = Adam([vectors], learning_rate=0)
        schedule = np.geomspace(first_settings, last_settings, self._step_count).tolist()
        guidances = np.linspace(initial_guidance, 0, self._step_count).tolist()
        for (step_size, slope, edge_reward), guidance in zip(schedule, guidances, strict=True):
            optimizer.learning_rate = step_size * self._entry_scale
            value = objective.compute_value(vectors, Smoothing(slope, guidance, edge_reward))
            optimizer.apply_gradient_step(-value)
            with torch.no_grad():
                vectors.copy_(self._feature_space.project_vectors(vectors))
        return Content(vectors.detach())
