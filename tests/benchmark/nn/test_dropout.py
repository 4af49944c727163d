import pytest
import torch

from graphtextack.benchmark.nn.dropout import Dropout

pytestmark = pytest.mark.parametrize("rate", [0.15, 0.5, 0.7])


@pytest.fixture
def output(rate):
    torch.manual_seed(0)
    return Dropout(rate)(torch.ones(20001, 7))


def test_dropout_zeroes_each_column_at_its_rate(output, rate):
    zero_fractions = (output == 0).float().mean(0)
    assert zero_fractions.tolist() == pytest.approx([rate] * 7, abs=0.015)


def test_dropout_preserves_mean(output):
    assert output.mean().item() == pytest.approx(1, abs=0.015)


def test_dropout_in_evaluation_mode_is_identity(rate):
    assert (Dropout(rate).eval()(torch.ones(9)) == 1).all()
