"""A dropout layer that is fast on a CPU."""

import torch

# The number of values of the 16-bit random integer that decides whether an element is dropped.
_LEVEL_COUNT = 2**16
_ELEMENTS_PER_DRAW = 4
_MIN_INT16 = -(2**15)
_MIN_INT64 = -(2**63)


class Dropout(torch.nn.Module):
    """Inverted dropout, with the rate rounded to a multiple of 2^-16. It draws from torch's global generator.

    That generator yields one number at a time on a CPU, which makes `torch.nn.Dropout` cost as much as a GCN
    layer. Here each 64-bit draw decides four elements.
    """

    def __init__(self, rate: float) -> None:
        """Create a layer that zeroes each element with probability `rate`, in [0, 1), in training mode."""
        super().__init__()
        self._dropped_level_count = min(round(rate * _LEVEL_COUNT), _LEVEL_COUNT - 1)

    def forward(self, h: torch.Tensor) -> torch.Tensor:
        """Return `h`, of any shape, with random elements zeroed and the rest scaled by 1 / (1 - rate).

        In evaluation mode, `h` is returned unchanged.
        """
        if not (self.training and self._dropped_level_count):
            return h
        draw_count = (h.numel() + _ELEMENTS_PER_DRAW - 1) // _ELEMENTS_PER_DRAW
        draws = torch.empty(draw_count, dtype=torch.int64, device=h.device).random_(_MIN_INT64, None)
        levels = draws.view(torch.int16)[: h.numel()].view(h.shape).float()
        mask = levels.ge_(_MIN_INT16 + self._dropped_level_count)
        scale = _LEVEL_COUNT / (_LEVEL_COUNT - self._dropped_level_count)
        return h * mask.mul_(scale)
