"""Row-wise reductions for arrays with few columns, on which NumPy and torch are dominated by per-row overhead."""

from __future__ import annotations

import numpy as np
import torch

from graphtextack.benchmark.graphs.arrays import Floats
from graphtextack.benchmark.runtime.jit import compile_kernel

# A row with at least this many columns fills a vector register. Narrower arrays are faster transposed.
_VECTOR_REGISTER_WIDTH = 16


def compute_softmax(logits: torch.Tensor) -> Floats:
    """Return the softmax of each row of `logits`, of shape (node_count, class_count), as a NumPy array."""
    fills_register = logits.shape[1] >= _VECTOR_REGISTER_WIDTH
    probabilities = logits.softmax(1) if fills_register else logits.T.softmax(0).T
    return probabilities.contiguous().cpu().numpy()


def compute_confidence(probabilities: Floats) -> Floats:
    """Return the maximum of each row of `probabilities`, of shape (node_count, class_count), as float32."""
    # Non-negative floats have the order of their bit patterns, and an integer maximum uses vector instructions.
    bit_patterns = np.ascontiguousarray(probabilities, np.float32).view(np.int32)
    return _compute_row_maxima(bit_patterns).view(np.float32)


@compile_kernel
def _compute_row_maxima(rows: np.ndarray) -> np.ndarray:
    maxima = np.empty(len(rows), rows.dtype)
    for i in range(len(rows)):
        maximum = rows[i, 0]
        for k in range(rows.shape[1]):
            maximum = max(maximum, rows[i, k])
        maxima[i] = maximum
    return maxima
