import pytest
import torch

from graphtextack.benchmark.nn.optimizer import Adam


def create_parameter():
    return torch.nn.Parameter(torch.linspace(-1, 1, 6).view(2, 3))


def compute_loss(parameter):
    # The transpose makes the gradient non-contiguous.
    return (parameter.T - 2).square().sum()


def test_adam_matches_torch_optimizer():
    actual = create_parameter()
    expected = create_parameter()
    optimizer = Adam([actual], 0.01, 0.1)
    torch_optimizer = torch.optim.Adam([expected], 0.01, weight_decay=0.1)
    for _ in range(20):
        optimizer.apply_gradient_step(compute_loss(actual))
        torch_optimizer.zero_grad()
        compute_loss(expected).backward()
        torch_optimizer.step()
    torch.testing.assert_close(actual, expected)


def test_adam_with_loss_of_other_parameter_raises():
    optimizer = Adam([create_parameter()], 0.01)
    with pytest.raises(ValueError, match="depends on none"):
        optimizer.apply_gradient_step(compute_loss(create_parameter()))
