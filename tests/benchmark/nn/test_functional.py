import numpy as np
import pytest
import torch

from graphtextack.benchmark.nn.functional import compute_confidence, compute_softmax

pytestmark = pytest.mark.parametrize("shape", [(0, 3), (1, 2), (50, 7), (50, 40)])


@pytest.fixture
def logits(shape):
    return 30 * torch.randn(shape, generator=torch.Generator().manual_seed(0))


def test_compute_softmax_matches_torch(logits):
    np.testing.assert_allclose(compute_softmax(logits), logits.softmax(1), atol=1e-6)


def test_compute_confidence_equals_row_maximum(logits):
    probabilities = compute_softmax(logits)
    np.testing.assert_array_equal(compute_confidence(probabilities), probabilities.max(1))
