import numpy as np
import pytest
import torch

from factories import create_test_context
from graphtextack.benchmark import Graph
from graphtextack.benchmark.nn.inference import create_full_pass
from graphtextack.defenses.robust_gcn import GaussianGCN


@pytest.mark.parametrize(("variance", "expected_logit"), [(0, 0.5), (2, 0.5 * np.exp(-2))])
def test_gaussian_gcn_attenuates_neighbour_by_its_variance(variance, expected_logit):
    model = GaussianGCN([2, 1], dropout=0, gamma=1).eval().requires_grad_(False)
    # The first feature becomes the mean, and the second becomes the variance.
    model.mean_weights[0].copy_(torch.tensor([[1.0], [0]]))
    model.variance_weights[0].copy_(torch.tensor([[0.0], [1]]))
    graph = Graph.from_edges(2, [(0, 1)], features=[[0, 0], [1, variance]])

    assert create_full_pass(model, graph)()[0].item() == pytest.approx(expected_logit)


def test_robust_gcn_dropout_parameter_overrides_target_dropout():
    def predict_after_training(target_dropout, defense_dropout):
        context = create_test_context(
            target=f"gcn:epochs=3,width=8,dropout={target_dropout}",
            defense=f"robust-gcn:dropout={defense_dropout}",
        )
        return context.get_clean_victim().predict_probabilities(context.graph)

    baseline = predict_after_training(target_dropout=0, defense_dropout=0)

    assert np.array_equal(predict_after_training(target_dropout=0.5, defense_dropout=0), baseline)
    assert not np.array_equal(predict_after_training(target_dropout=0, defense_dropout=0.5), baseline)
