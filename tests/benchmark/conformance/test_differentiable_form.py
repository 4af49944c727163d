"""`check_defense` detects each kind of faulty differentiable form."""

import numpy as np
import pytest
import torch

from graphtextack.benchmark import Defense, EdgeFilter, GraphFilter, RelaxedGraph
from graphtextack.benchmark.conformance.defenses import check_defense
from graphtextack.benchmark.targets.gcn import GCN

MAX_DISTANCE = 1.3


class DistanceFilter(EdgeFilter):
    """Its relaxation is `relax_margins` of the amount by which each edge is shorter than the maximum."""

    def __init__(self, relax_margins):
        self.relax_margins = relax_margins

    def weigh(self, rows, summaries, us, vs):
        return np.linalg.norm(rows[us] - rows[vs], axis=1) < MAX_DISTANCE

    def relax_weights(self, x, state, us, vs):
        return self.relax_margins(MAX_DISTANCE - (x[us] - x[vs]).norm(dim=1))


class DetachedFeatureFilter(GraphFilter):
    def apply(self, graph):
        return graph.with_features(np.tanh(graph.x))

    def relax_graph(self, x, us, vs):
        return RelaxedGraph(x=x.detach().tanh())


class WrappedModel(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model


class InexactModel(WrappedModel):
    """Its relaxation changes the outputs, but only on a graph with injected nodes."""

    max_node_count = float("inf")

    def enable_relaxation(self):
        self.max_node_count = 150

    def forward(self, x, edge_index):
        return self.model(2 * x if len(x) > self.max_node_count else x, edge_index)


class DetachedNeighboursModel(WrappedModel):
    """A node's logits have a gradient with respect to its own features only."""

    def forward(self, x, edge_index):
        return self.model(x.detach(), edge_index) + self.model(x, edge_index[:, :0])


class RoundingModel(WrappedModel):
    def forward(self, x, edge_index):
        return self.model((10 * x).round() / 10, edge_index)


def list_problems(graph_filter=None, wrap_model=lambda model: model):
    class CheckedDefense(Defense):
        name = "checked"

        def fit(self, graph, supervision, rng):
            return graph_filter

        def build(self, target, task):
            return wrap_model(target.build(task))

    results = check_defense(CheckedDefense(), GCN(epochs=10, width=8))
    return [result.problem for result in results if result.problem]


def test_check_defense_with_correct_relaxation_reports_nothing():
    assert list_problems(DistanceFilter(torch.nn.functional.logsigmoid)) == []


@pytest.mark.parametrize(
    ("graph_filter", "expected_message"),
    [
        (DistanceFilter(lambda margins: margins.detach()), "removed edges is zero"),
        (DistanceFilter(lambda margins: margins.clamp(min=1e-6).log()), "removed edges is zero"),
        (DistanceFilter(lambda margins: (margins * (margins > 0)).sqrt()), "is not finite"),
        (DistanceFilter(lambda margins: margins.relu().log()), "must be finite, also for a removed edge"),
        (DistanceFilter(lambda margins: -margins), "decrease as the filter's weights increase"),
        (DistanceFilter(lambda margins: margins[1:]), "must have the shape"),
        (DetachedFeatureFilter(), "logits with respect to the injected nodes' features is zero"),
    ],
)
def test_check_defense_with_faulty_relaxation_reports_only_that_fault(graph_filter, expected_message):
    (problem,) = list_problems(graph_filter)
    assert expected_message in problem


@pytest.mark.parametrize(
    ("model_class", "expected_message"),
    [
        (InexactModel, "differ from the victim's"),
        (DetachedNeighboursModel, "logits with respect to the injected nodes' features is zero"),
        (RoundingModel, "logits with respect to the injected nodes' features is zero"),
    ],
)
def test_check_defense_with_faulty_model_reports_only_that_fault(model_class, expected_message):
    (problem,) = list_problems(wrap_model=model_class)
    assert expected_message in problem
