"""Soft Median aggregation."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import torch
from pydantic import Field

from graphtextack.benchmark import Block
from graphtextack.benchmark.graphs.arrays import Floats, Ints
from graphtextack.benchmark.nn.dropout import Dropout
from graphtextack.benchmark.nn.sparse import to_array, to_tensor
from graphtextack.benchmark.runtime.jit import compile_kernel, compile_reduction_kernel
from graphtextack.defenses.common.gcn_replacement import (
    DegreeNormalizedModel,
    GCNReplacementDefense,
    create_glorot_weights,
)

# The weight of the current pass in the running mean of the distances.
_MOMENTUM = 0.5
_MIN_MEAN_DISTANCE = 1e-12
# A cumulative weight counts as half of the total weight if it is within this fraction of the total from it.
_HALF_WEIGHT_TOLERANCE = 1e-5


class SoftMedian(GCNReplacementDefense):
    """A neighbour's weight decreases with the distance of its message from the neighbourhood's median.

    Geisler et al. 2021, "Robustness of Graph Neural Networks at Scale".

    Adaptations:
    - It runs on the graph itself, not on a PageRank diffusion of it, which would not be local.
    - Distances are divided by their running mean, not by the square root of the width. Messages computed from
      e5 embeddings are so close together that the published temperature would give them equal weights.
    - Training treats the soft weights as constants. A white-box attack differentiates through them.
    - Where the weights split evenly, the median is the midpoint, so that it is independent of the node order.

    Attributes:
        temperature: The temperature of the softmax over the negative distances. The limit at infinity is a GCN.
    """

    name = "soft-median"

    temperature: float = Field(1.0, gt=0)

    def create_network(self, widths: list[int], dropout: float) -> torch.nn.Module:
        """Return an untrained `SoftMedianGCN` with the layer `widths` and the rate `dropout`."""
        return SoftMedianGCN(widths, dropout, self.temperature)


class SoftMedianGCN(DegreeNormalizedModel):
    """A GCN with Soft Median aggregation. `mean_distances` is the running mean distance of each convolution."""

    mean_distances: torch.Tensor

    def __init__(self, widths: list[int], dropout: float, temperature: float) -> None:
        super().__init__(len(widths) - 1)
        self.weights = create_glorot_weights(widths)
        self.biases = torch.nn.ParameterList(torch.zeros(width) for width in widths[1:])
        self.dropout = Dropout(dropout)
        self.temperature = temperature
        self.register_buffer("mean_distances", torch.ones(len(self.weights)))
        self._is_relaxed = False

    def enable_relaxation(self) -> None:
        """Differentiate through the distances and the medians from now on. No output changes."""
        self._is_relaxed = True

    def compute_edge_log_weights(self, x: torch.Tensor, edge_index: torch.Tensor) -> torch.Tensor:
        """Return the logarithm of the factor by which the first convolution scales each column of `edge_index`.

        Its gradient in the features `x` does not vanish for a message that is far from the median.
        """
        block = Block.from_edges(edge_index, x.new_ones(edge_index.shape[1]), len(x)).with_self_loops
        sources, targets = block.edge_index
        gcn_weights = _normalize_weights(block, block.sum_by_target(block.weight))
        exponents = self._compute_exponents(0, self.transform_input(x), gcn_weights, block)
        log_weights = exponents + _compute_rescaling(gcn_weights, gcn_weights * exponents.exp(), block).log()
        # The block has the columns in the stable order of their targets.
        column_ranks = edge_index[1].argsort(stable=True).argsort()
        return log_weights[sources != targets][column_ranks]

    def transform_input(self, x: torch.Tensor) -> torch.Tensor:
        """Return the first convolution's message for each row of the features `x`."""
        return x @ self.weights[0]

    def apply_convolution(
        self, index: int, h: torch.Tensor, degrees: torch.Tensor, block: Block
    ) -> torch.Tensor:
        """Aggregate the messages `h` over `block`, normalized by `degrees`.

        Return the next messages or, if `index` is the last convolution, the logits.
        """
        gcn_weights = _normalize_weights(block, degrees)
        soft_weights = gcn_weights * self._compute_exponents(index, h, gcn_weights, block).exp()
        soft_weights = soft_weights * _compute_rescaling(gcn_weights, soft_weights, block)
        output = block.spread(h, soft_weights) + self.biases[index]
        if index + 1 == len(self.weights):
            return output
        return self.dropout(output.relu()) @ self.weights[index + 1]

    def _compute_exponents(
        self, index: int, h: torch.Tensor, gcn_weights: torch.Tensor, block: Block
    ) -> torch.Tensor:
        """Return the softmax's exponent for each edge: the negative scaled distance of its message in `h`."""
        sources, targets = block.edge_index
        kernel_inputs = (h, sources, block.edge_offsets, gcn_weights)
        if self._is_relaxed:
            distances = _MedianDistances.apply(*kernel_inputs)
        else:
            distances = to_tensor(compute_median_distances(*map(to_array, kernel_inputs)), h.device)
        if self.training:
            mean_distance = distances.mean().clamp(min=_MIN_MEAN_DISTANCE)
            self.mean_distances[index] += _MOMENTUM * (mean_distance - self.mean_distances[index])
        scaled_distances = distances / (self.temperature * self.mean_distances[index])
        # Subtracting each target's minimum prevents all of its exponentials from underflowing.
        min_distances = scaled_distances.new_zeros(block.target_count).scatter_reduce(
            0, targets, scaled_distances.detach(), "amin", include_self=False
        )
        return min_distances[targets] - scaled_distances


def _normalize_weights(block: Block, degrees: torch.Tensor) -> torch.Tensor:
    """Return the weights of `block` after a GCN's symmetric normalization by `degrees`."""
    sources, targets = block.edge_index
    return block.weight * (degrees[sources] * degrees[targets]).rsqrt()


def _compute_rescaling(gcn_weights: torch.Tensor, soft_weights: torch.Tensor, block: Block) -> torch.Tensor:
    """Return, for each edge of `block`, the factor that gives its target's `soft_weights` the sum of `gcn_weights`."""
    return (block.sum_by_target(gcn_weights) / block.sum_by_target(soft_weights))[block.edge_index[1]]


class _MedianDistances(torch.autograd.Function):
    """`compute_median_distances`, differentiable in `h`. It allocates no row per edge."""

    @staticmethod
    def forward(
        context: Any, h: torch.Tensor, sources: torch.Tensor, starts: torch.Tensor, weights: torch.Tensor
    ) -> torch.Tensor:
        arrays = [to_array(tensor) for tensor in (h, sources, starts)]
        medians = np.empty((len(starts), 2, h.shape[1]), np.float32)
        distances = _compute_medians_and_distances(*arrays, to_array(weights), medians)
        context.kernel_inputs = (*arrays, medians, distances)
        return to_tensor(distances, h.device)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None, None, None]:
        gradient = _backpropagate_distances(*context.kernel_inputs, to_array(gradients[0]))
        return to_tensor(gradient, gradients[0].device), None, None, None


class _BisectionBuffers(NamedTuple):
    """Scratch arrays for `_bisect_columns`, each with an entry per column."""

    pivot: Floats
    # The total weight of the values at or below the pivot.
    pivot_weight: Floats
    # The largest value at or below the pivot, and the smallest value above it.
    max_below: Floats
    min_above: Floats


def compute_median_distances(h: Floats, sources: Ints, starts: Ints, weights: Floats) -> Floats:
    """Return, for each edge, the Euclidean distance from its source's row to its target's weighted median.

    The median is taken in each dimension separately. The edges must be sorted by target.

    Args:
        h: The messages, of shape (nodes, width).
        sources: Each edge's row in `h`, of shape (edges,).
        starts: The index of each target's first edge, of shape (targets,).
        weights: Each edge's weight, of shape (edges,).
    """
    return _compute_medians_and_distances(h, sources, starts, weights, np.empty((0, 2, 0), np.float32))


@compile_reduction_kernel
def _compute_medians_and_distances(
    h: Floats, sources: Ints, starts: Ints, weights: Floats, medians: Floats
) -> Floats:
    """Return the result of `compute_median_distances`.

    Unless `medians` is empty, it has the shape (targets, 2, width), and receives the lower and upper medians.
    """
    width = h.shape[1]
    distances = np.zeros(len(sources), np.float32)
    scratch = np.empty((8, width), np.float32)
    lower_median = scratch[0]
    upper_median = scratch[1]
    upper_bound = scratch[2]
    cumulative_weight = scratch[3]
    buffers = _BisectionBuffers(scratch[4], scratch[5], scratch[6], scratch[7])
    for target, start in enumerate(starts):
        end = starts[target + 1] if target + 1 < len(starts) else len(sources)
        neighbours = sources[start:end]
        neighbour_weights = weights[start:end]
        half_weight = np.float32(neighbour_weights.sum() * (0.5 - _HALF_WEIGHT_TOLERANCE))
        majority_weight = np.float32(neighbour_weights.sum() * (0.5 + _HALF_WEIGHT_TOLERANCE))

        # The lower median is the smallest value whose cumulative weight is at least half of the total.
        lower_median[:] = np.inf
        upper_bound[:] = -np.inf
        cumulative_weight[:] = np.inf
        for node in neighbours:
            for column in range(width):
                lower_median[column] = min(lower_median[column], h[node, column])
                upper_bound[column] = max(upper_bound[column], h[node, column])
        # `upper_median` holds each column's maximum until the second search.
        upper_median[:] = upper_bound
        _bisect_columns(
            h,
            neighbours,
            neighbour_weights,
            half_weight,
            lower_median,
            upper_bound,
            cumulative_weight,
            buffers,
        )

        # The upper median is the smallest value whose cumulative weight is more than half of the total.
        for column in range(width):
            has_majority = cumulative_weight[column] >= majority_weight
            upper_bound[column] = lower_median[column] if has_majority else upper_median[column]
            upper_median[column] = lower_median[column]
        _bisect_columns(
            h,
            neighbours,
            neighbour_weights,
            majority_weight,
            upper_median,
            upper_bound,
            cumulative_weight,
            buffers,
        )

        if len(medians):
            medians[target] = scratch[:2]
        for offset, node in enumerate(neighbours):
            squared_distance: Any = np.float32(0)
            for column in range(width):
                median = np.float32(0.5) * (lower_median[column] + upper_median[column])
                squared_distance += (h[node, column] - median) ** 2
            distances[start + offset] = np.sqrt(squared_distance)
    return distances


@compile_kernel
def _backpropagate_distances(
    h: Floats, sources: Ints, starts: Ints, medians: Floats, distances: Floats, distance_gradients: Floats
) -> Floats:
    """Return the gradient in `h`, given `distance_gradients` and the results of `_compute_medians_and_distances`."""
    gradient = np.zeros_like(h)
    median_gradient = np.empty(h.shape[1], np.float32)
    for target, start in enumerate(starts):
        end = starts[target + 1] if target + 1 < len(starts) else len(sources)
        if not distance_gradients[start:end].any():
            continue
        median = np.float32(0.5) * (medians[target, 0] + medians[target, 1])
        median_gradient[:] = 0
        for edge in range(start, end):
            if distances[edge] == 0:
                continue
            scale = distance_gradients[edge] / distances[edge]
            for column in range(len(median)):
                term = scale * (h[sources[edge], column] - median[column])
                gradient[sources[edge], column] += term
                median_gradient[column] -= term
        for bound in medians[target]:
            _add_at_median(gradient, h, sources[start:end], bound, np.float32(0.5) * median_gradient)
    return gradient


@compile_kernel
def _add_at_median(gradient: Floats, h: Floats, nodes: Ints, median: Floats, terms: Floats) -> None:
    """Add each column's entry of `terms` to `gradient`, at the first of `nodes` whose value in `h` is `median`."""
    for column in range(len(median)):
        for node in nodes:
            if h[node, column] == median[column]:
                gradient[node, column] += terms[column]
                break


@compile_kernel
def _bisect_columns(
    h: Floats,
    nodes: Ints,
    weights: Floats,
    min_weight: Any,
    low: Floats,
    high: Floats,
    cumulative_weight: Floats,
    buffers: _BisectionBuffers,
) -> None:
    """Find, in each column of `h[nodes]`, the smallest value whose cumulative weight is at least `min_weight`.

    The bounds `low` and `high` are narrowed in place until both are that value. Whenever `high` decreases,
    `cumulative_weight` is set to the sum of the `weights` of the values at or below it.

    All columns are bisected together, which vectorizes over rows, whereas a sort would process one column at a
    time. The bounds move to values that occur in the column, so they meet after about log2(degree) iterations.
    """
    pivot, pivot_weight, max_below, min_above = buffers
    zero = np.float32(0)
    infinity = np.float32(np.inf)
    while True:
        unresolved_count = 0
        for column in range(len(low)):
            midpoint = np.float32(0.5) * (low[column] + high[column])
            pivot[column] = midpoint if midpoint < high[column] else low[column]
            pivot_weight[column] = zero
            max_below[column] = -infinity
            min_above[column] = infinity
            unresolved_count += low[column] < high[column]
        if not unresolved_count:
            return
        for index in range(len(nodes)):
            row = h[nodes[index]]
            weight = weights[index]
            # `&` and conditional expressions keep this loop free of branches, so that it is vectorized.
            for column in range(len(low)):
                value = row[column]
                is_below = value <= pivot[column]
                pivot_weight[column] += weight if is_below else zero
                is_max_below = is_below & (value > max_below[column])
                max_below[column] = value if is_max_below else max_below[column]
                is_min_above = (value > pivot[column]) & (value < min_above[column])
                min_above[column] = value if is_min_above else min_above[column]
        for column in range(len(low)):
            if pivot_weight[column] >= min_weight:
                high[column] = max_below[column]
                cumulative_weight[column] = pivot_weight[column]
            else:
                low[column] = min_above[column]
