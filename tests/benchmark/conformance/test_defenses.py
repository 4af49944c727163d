"""`check_defense` detects each kind of faulty defense."""

import numpy as np
import pytest
import torch

from graphtextack.benchmark import Defense, EdgeFilter, GraphFilter
from graphtextack.benchmark.conformance.defenses import check_defense
from graphtextack.benchmark.targets.gcn import GCN

TARGET = GCN(epochs=10, width=8)


class EdgeMaskFilter(GraphFilter):
    """Keeps the edges for which `compute_mask(graph)` is true."""

    def __init__(self, compute_mask):
        self.compute_mask = compute_mask

    def apply(self, graph):
        return graph.with_edges(graph.edges[np.array(self.compute_mask(graph), bool)])


class NonLocalEdgeFilter(EdgeFilter):
    """Its threshold is a mean over the edges of one call, so it differs between a subgraph and the whole graph."""

    def weigh(self, rows, summaries, us, vs):
        distances = np.linalg.norm(rows[us] - rows[vs], axis=1)
        return distances < distances.sum() / max(len(us), 1)


def memorise_edges(training_graph):
    training_edges = set(map(tuple, training_graph.edges.tolist()))
    return EdgeMaskFilter(lambda graph: [tuple(edge) in training_edges for edge in graph.edges.tolist()])


def memorise_features(training_graph):
    training_rows = {row.tobytes() for row in training_graph.x}

    def compute_mask(graph):
        is_training_node = np.array([row.tobytes() in training_rows for row in graph.x])
        return is_training_node[graph.edges].all(1)

    return EdgeMaskFilter(compute_mask)


def draw_unseeded_threshold(training_graph):
    max_distance = np.random.default_rng().uniform(0.5, 2)

    def compute_mask(graph):
        us, vs = graph.edges.T
        return np.linalg.norm(graph.x[us] - graph.x[vs], axis=1) < max_distance

    return EdgeMaskFilter(compute_mask)


def overwrite_features(training_graph):
    training_graph.x.fill(0)


def create_non_local_filter(training_graph):
    return NonLocalEdgeFilter()


@pytest.mark.parametrize(
    ("fit_faulty_filter", "expected_message"),
    [
        (memorise_edges, "depend on the node order"),
        (memorise_features, "memorises the clean graph"),
        (draw_unseeded_threshold, "same seed"),
        (overwrite_features, "edits the graph in place"),
        (create_non_local_filter, "local queries differ from the full pass"),
    ],
)
def test_check_defense_with_faulty_filter_reports_fault(fit_faulty_filter, expected_message):
    class FaultyDefense(Defense):
        name = "faulty"

        def fit(self, graph, supervision, rng):
            return fit_faulty_filter(graph)

    results = check_defense(FaultyDefense(), TARGET)
    assert expected_message in next(result.problem for result in results if result.problem)


class MemorisingModel(torch.nn.Module):
    """Drops the edges of each node whose features were absent in training."""

    def __init__(self, model):
        super().__init__()
        self.model = model
        self.training_features = None

    def forward(self, x, edge_index):
        if self.training:
            self.training_features = x
        if self.training_features is not None:
            is_training_node = (x[:, None] == self.training_features).all(2).any(1)
            edge_index = edge_index[:, is_training_node[edge_index].all(0)]
        return self.model(x, edge_index)


def test_check_defense_with_memorising_model_reports_only_memorisation():
    class MemorisingDefense(Defense):
        name = "memorising"

        def build(self, target, task):
            return MemorisingModel(target.build(task))

    problems = [result.problem for result in check_defense(MemorisingDefense(), TARGET) if result.problem]
    assert problems == [
        "its model ignores the nodes that were absent in training, so it memorises the clean graph"
    ]
