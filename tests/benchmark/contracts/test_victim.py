"""A target may supply its own victim, and runs that need a capability that it lacks are skipped."""

import numpy as np
import pytest
import scipy.special

from graphtextack.benchmark import Capability, FullGraphEngine, Target
from plugins import run_grid


class CentroidVictim:
    """Classifies the sum of a node's and its neighbours' features by the nearest class centroid."""

    def __init__(self, graph, supervision):
        features = self.aggregate_features(graph)[supervision.train_nodes]
        labels = range(supervision.num_classes)
        self.centroids = np.stack([features[supervision.train_labels == label].mean(0) for label in labels])

    def aggregate_features(self, graph):
        return (graph.x + graph.adjacency() @ graph.x) / (1 + graph.degrees[:, None])

    def predict_probabilities(self, graph, nodes=None):
        distances = np.linalg.norm(self.aggregate_features(graph)[:, None] - self.centroids, axis=2)
        probabilities = scipy.special.softmax(-20 * distances, axis=1).astype(np.float32)
        return probabilities if nodes is None else probabilities[nodes]

    def create_query_engine(self, graph, extra_node_capacity):
        return FullGraphEngine(self.predict_probabilities, graph)


class CentroidTarget(Target):
    name = "frozen-centroids"
    capabilities = frozenset()

    def fit_victim(self, request):
        return CentroidVictim(request.graph, request.supervision)


def test_victim_without_torch_module_is_scored_in_evasion():
    results = run_grid(target=CentroidTarget, attack="margin", setting=["poisoning", "evasion"])
    assert results.setting.tolist() == ["evasion"]
    assert results.clean_accuracy.item() > 80
    assert results["drop"].item() > 2


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"attack": "random", "setting": "poisoning"}, "the setting poisoning needs retraining"),
        ({"attack": "random", "defense": "cosine-prune"}, "the defense cosine-prune needs retraining"),
        ({"attack": "prbcd"}, "the attack prbcd needs gradients"),
        ({"attack": "afgsm"}, "the attack afgsm needs embeddings"),
    ],
)
def test_run_that_needs_a_missing_capability_is_skipped(options, reason):
    results = run_grid(target=CentroidTarget, **options)
    assert results.status.item() == "skipped"
    assert results.reason.item().partition(",")[0] == reason


def test_target_with_unimplemented_capability_fails():
    class FalseGradientTarget(CentroidTarget):
        capabilities = frozenset(Capability)

    results = run_grid(target=FalseGradientTarget, attack="prbcd")
    assert "has no `create_differentiable_module`" in results.reason.item()


def test_target_without_build_or_fit_victim_fails():
    class IncompleteTarget(Target):
        name = "incomplete"

    assert "lacks the method build" in run_grid(target=IncompleteTarget, attack="random").reason.item()
