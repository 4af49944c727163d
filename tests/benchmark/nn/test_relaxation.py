import numpy as np
import torch

from graphtextack.benchmark.nn import relaxation
from graphtextack.benchmark.nn.relaxation import compute_differentiable_dots, relax_has_duplicates


def test_differentiable_dots_match_gathered_rows_in_value_and_gradient():
    generator = torch.Generator().manual_seed(0)
    rows = torch.randn(9, 5, generator=generator, requires_grad=True)
    us, vs = torch.randint(8, (2, 40), generator=generator)
    coefficients = torch.randn(40, generator=generator).relu()
    dots = compute_differentiable_dots(rows, us, vs)
    expected = (rows[us] * rows[vs]).sum(1)

    torch.testing.assert_close(dots, expected)
    torch.testing.assert_close(
        torch.autograd.grad(dots, rows, coefficients), torch.autograd.grad(expected, rows, coefficients)
    )


def test_relax_has_duplicates_in_chunks_has_gradient_towards_duplicate(monkeypatch):
    monkeypatch.setattr(relaxation, "_MAX_COSINES_PER_CHUNK", 4)
    angles = torch.tensor([0.0, 0.1, 1.0, 2.0, 2.1], requires_grad=True)
    rows = torch.stack([angles.cos(), angles.sin()], dim=1)
    has_duplicates = relax_has_duplicates(rows, np.array([1, 1, 0, 1, 1]), 0.95)
    has_duplicates.sum().backward()

    assert has_duplicates.round().tolist() == [1, 1, 0, 1, 1]
    assert angles.grad.sign().tolist() == [1, -1, 0, 1, -1]
