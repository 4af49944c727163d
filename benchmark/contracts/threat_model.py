"""Threat models: how many nodes an injection may add, with which content, and how the victim is trained."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import Field

from graphtextack.benchmark.contracts.budget import Rate, compute_item_count
from graphtextack.benchmark.contracts.component import Component
from graphtextack.benchmark.contracts.feature_space import Box, FeatureSpace, UnitSphere
from graphtextack.benchmark.contracts.injection_budget import InjectionBudget
from graphtextack.benchmark.graphs.graph import Graph

_RATE_DIGIT_COUNT = 4


class ThreatModel(Component):
    """The base class of threat models.

    Attributes:
        node_count: The number of new nodes. If it is set, a run's budget does not apply.
        degree: The maximum number of edges of every new node. If it is None, the degrees are drawn.
        allows_vectors: Whether a new node may have a feature vector that the attacker chooses freely.
        is_inductive: Whether victims are trained without the test nodes. Only evasion is then scored.
    """

    kind = "threat model"
    allows_vectors: ClassVar[bool] = False
    is_inductive: ClassVar[bool] = False

    node_count: int | None = Field(None, ge=1)
    degree: int | None = Field(None, ge=1)

    def resolve_rate(self, rate: Rate, graph: Graph) -> Rate:
        """Return the budget to record for `graph`: `rate`, or the fraction of its nodes that `node_count` is."""
        if self.node_count is None:
            return rate
        return float(f"{self.node_count / graph.num_nodes:.{_RATE_DIGIT_COUNT}g}")

    def find_skip_reason(self, graph: Graph) -> str | None:
        """Return why the threat model does not apply to `graph`, or None if it does."""
        for name, value in (("node_count", self.node_count), ("degree", self.degree)):
            if value is not None and value > graph.num_nodes:
                return f"the threat model has {name}={value}, but the graph has only {graph.num_nodes} nodes"
        return None

    def draw_injection_budget(self, rate: Rate, graph: Graph, rng: np.random.Generator) -> InjectionBudget:
        """Return the budget at `rate` for `graph`, which has features. Degrees are drawn with `rng`."""
        node_count = self.node_count or compute_item_count(rate, graph.num_nodes)
        budget = InjectionBudget.from_node_count(node_count, graph, rng)
        if self.degree is not None:
            budget = replace(budget, degrees=(self.degree,) * node_count)
        return replace(budget, feature_space=self._create_feature_space(graph))

    def _create_feature_space(self, graph: Graph) -> FeatureSpace | None:
        return None


class StandardThreatModel(ThreatModel):
    """A new node has a text of its own, or copies an original node."""

    name = "standard"


class VectorThreatModel(ThreatModel):
    """A new node may also have any vector: of unit length under an encoder, else within the features' range."""

    name = "vector"
    allows_vectors = True

    def _create_feature_space(self, graph: Graph) -> FeatureSpace:
        return Box.from_features(graph.x) if graph.texts is None else UnitSphere(graph.x.shape[1])


class GRBThreatModel(ThreatModel):
    """The inductive evasion protocol of the Graph Robustness Benchmark (Zheng et al. 2021).

    The defaults are its budget for the full test set of `grb-cora`. Adaptation: an attack may declare access
    to the victim, which GRB forbids; tables show the access.
    """

    name = "grb"
    allows_vectors = True
    is_inductive = True

    node_count: int = Field(60, ge=1)
    degree: int = Field(20, ge=1)

    def _create_feature_space(self, graph: Graph) -> FeatureSpace:
        return Box.from_features(graph.x)


THREAT_MODELS: dict[str, type[ThreatModel]] = {
    model_class.name: model_class for model_class in (StandardThreatModel, VectorThreatModel, GRBThreatModel)
}
# The label of the default. Records omit it.
STANDARD_LABEL = StandardThreatModel.name
