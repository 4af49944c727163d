"""Building blocks for differentiable forms, whose forward pass is exact and whose backward pass is smooth."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from graphtextack.benchmark.graphs.arrays import Ints
from graphtextack.benchmark.graphs.similarity import compute_pair_dots
from graphtextack.benchmark.nn.message_passing import Block
from graphtextack.benchmark.nn.sparse import to_array, to_tensor

# The change in a cosine that changes the log-odds of passing a threshold by 1.
_COSINE_TEMPERATURE = 0.05
# The relaxed log-odds that an exact copy is a near duplicate.
_COPY_LOG_ODDS = 3.0
# The rounding error by which a cosine may differ from the one that the duplicate detector has computed.
_COSINE_TOLERANCE = 1e-5
# Limits the memory of the comparison between near duplicates.
_MAX_COSINES_PER_CHUNK = 2**22


def attach_gradient(value: torch.Tensor, relaxation: torch.Tensor) -> torch.Tensor:
    """Return a tensor that equals `value` and has the gradient of `relaxation`, a finite tensor of its shape."""
    return value.detach() + (relaxation - relaxation.detach())


def compute_gradient(output: torch.Tensor, x: torch.Tensor) -> torch.Tensor | None:
    """Return the gradient of the scalar `output` with respect to `x`, or None if autograd does not connect them."""
    if not output.requires_grad:
        return None
    return torch.autograd.grad(output, x, allow_unused=True)[0]


def compute_differentiable_dots(rows: torch.Tensor, us: torch.Tensor, vs: torch.Tensor) -> torch.Tensor:
    """Return the values of `compute_pair_dots`, differentiable in `rows`. No row per pair is allocated.

    Args:
        rows: Shape (row_count, width), float32.
        us: Shape (pair_count,). The first row index of each pair. Indices are not checked.
        vs: Shape (pair_count,). The second row index of each pair.
    """
    return _PairDots.apply(rows, us, vs)


def relax_cosine_threshold(cosines: torch.Tensor, threshold: float) -> torch.Tensor:
    """Return the logarithm of a sigmoid that approximates `cosines >= threshold`."""
    return torch.nn.functional.logsigmoid((cosines - threshold) / _COSINE_TEMPERATURE)


def relax_has_duplicates(rows: torch.Tensor, duplicate_counts: Ints, threshold: float) -> torch.Tensor:
    """Return an approximation of `duplicate_counts > 0`, whose gradient separates a row from its duplicates.

    It is 0 for a row without near duplicates, and otherwise a sigmoid of the row's mean cosine with them.

    Args:
        rows: Shape (row_count, width). Vectors of unit length.
        duplicate_counts: Shape (row_count,). The number of near duplicates of each row.
        threshold: The minimum cosine of two near duplicates, below 1.
    """
    indices = to_tensor(np.flatnonzero(duplicate_counts), rows.device)
    duplicated_rows = rows[indices]
    centroids = _average_near_duplicates(duplicated_rows.detach(), threshold)
    mean_cosines = (duplicated_rows * centroids).sum(1)
    log_odds = _COPY_LOG_ODDS * (mean_cosines - threshold) / (1 - threshold)
    return rows.new_zeros(len(rows)).index_add(0, indices, log_odds.sigmoid())


def _average_near_duplicates(rows: torch.Tensor, threshold: float) -> torch.Tensor:
    """Return, for each of `rows`, the mean of the other rows with which its cosine is at least `threshold`."""
    chunk_size = max(1, _MAX_COSINES_PER_CHUNK // max(1, len(rows)))
    centroids = []
    for chunk in rows.split(chunk_size):
        # Each row matches itself, and is subtracted from its sum and its count.
        matches = (chunk @ rows.T >= threshold - _COSINE_TOLERANCE).float()
        match_counts = (matches.sum(1, keepdim=True) - 1).clamp(min=1)
        centroids.append((matches @ rows - chunk) / match_counts)
    return torch.cat(centroids)


class _PairDots(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: torch.Tensor, us: torch.Tensor, vs: torch.Tensor) -> torch.Tensor:
        context.save_for_backward(rows, us, vs)
        return to_tensor(compute_pair_dots(to_array(rows), to_array(us), to_array(vs)), rows.device)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        rows, us, vs = context.saved_tensors
        has_gradient = gradients[0] != 0
        pairs = torch.stack([us, vs])[:, has_gradient]
        both_directions = torch.cat([pairs, pairs.flip(0)], dim=1)
        block = Block.from_edges(both_directions, gradients[0][has_gradient].repeat(2), len(rows))
        return block.spread(rows, block.weight), None, None
