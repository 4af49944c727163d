import numpy as np
import pytest
from sklearn.metrics import f1_score

from graphtextack.benchmark.scoring.metrics import compute_metrics


def test_macro_f1_with_absent_class_equals_scikit_learn():
    predicted, labels = np.random.default_rng(0).choice([0, 1, 3, 4], (2, 50), p=[0.5, 0.3, 0.18, 0.02])
    expected = 100 * f1_score(labels, predicted, average="macro")
    assert compute_metrics(predicted, labels).macro_f1 == pytest.approx(expected)
