import numpy as np
import pytest

from factories import create_test_context
from graphtextack.benchmark.runtime.errors import ConfigError


def measure_test_accuracy(target):
    context = create_test_context(target=target)
    predictions = context.get_clean_victim().predict_probabilities(context.graph).argmax(1)
    return (predictions[context.split.test_nodes] == context.split.test_labels).mean()


def test_trained_gcn_outperforms_mlp():
    mlp_accuracy = measure_test_accuracy("mlp")
    assert mlp_accuracy > 0.45
    assert measure_test_accuracy("gcn") > mlp_accuracy + 0.1


@pytest.mark.parametrize(("target", "ignores_edges"), [("gcn", False), ("mlp", True)])
def test_removing_edges_changes_only_gcn_predictions(target, ignores_edges):
    context = create_test_context(target=target)
    victim = context.get_clean_victim()
    with_edges = victim.predict_probabilities(context.graph)
    without_edges = victim.predict_probabilities(context.graph.with_edges([]))
    assert np.array_equal(with_edges, without_edges) == ignores_edges


def test_diverged_training_raises():
    with pytest.raises(ConfigError, match="diverged"):
        create_test_context(target="gcn:learning_rate=1e30,epochs=5").get_clean_victim()
