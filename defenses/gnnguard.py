"""GNNGuard."""

from __future__ import annotations

import torch
from pydantic import Field
from torch.nn import functional

from graphtextack.benchmark import Block, LayeredModel
from graphtextack.benchmark.nn.dropout import Dropout
from graphtextack.benchmark.nn.relaxation import (
    attach_gradient,
    compute_differentiable_dots,
    relax_cosine_threshold,
)
from graphtextack.benchmark.nn.standardization import Standardizer
from graphtextack.defenses.common.gcn_replacement import GCNReplacementDefense, create_glorot_weights

_LAYERS_PER_CONVOLUTION = 2


class GNNGuard(GCNReplacementDefense):
    """Before each layer, weights edges by the cosine of that layer's inputs and drops the dissimilar ones.

    Zhang and Zitnik 2020, "GNNGuard: Defending Graph Neural Networks against Adversarial Attacks", with the
    defaults of the released code: no layer memory and no learned pruning.

    Adaptation: cosines are computed between centred inputs. A hidden layer is centred by its running mean.

    Attributes:
        threshold: The minimum cosine similarity of an edge that is kept.
    """

    name = "gnnguard"

    threshold: float = Field(0.1, gt=0, le=1)

    def create_network(self, widths: list[int], dropout: float) -> torch.nn.Module:
        """Return an untrained `GuardedGCN` with the layer `widths` and the rate `dropout`."""
        return GuardedGCN(widths, dropout, self.threshold)


class GuardedGCN(LayeredModel):
    """A GCN whose edge weights are GNNGuard's attention coefficients.

    Each convolution consists of two layers: the first computes each node's weighted degree, and the second
    aggregates the messages. A node's row is its message, then the unit vector from which cosines are computed,
    then, between the two layers, its weighted degree.

    Training treats the attention coefficients as constants. After `enable_relaxation` they have a gradient.
    """

    uses_edge_weights = False
    row_per_edge = False

    def __init__(self, widths: list[int], dropout: float, threshold: float) -> None:
        super().__init__()
        self.depth = _LAYERS_PER_CONVOLUTION * (len(widths) - 1)
        self.widths = widths
        self.threshold = threshold
        self.weights = create_glorot_weights(widths)
        self.biases = torch.nn.ParameterList(torch.zeros(width) for width in widths[1:])
        self.standardizer = Standardizer(widths[0])
        # These only track the running mean of each hidden layer. Their output is not used.
        self.hidden_statistics = torch.nn.ModuleList(
            torch.nn.BatchNorm1d(width, affine=False) for width in widths[1:-1]
        )
        self.dropout = Dropout(dropout)
        self._is_relaxed = False

    def enable_relaxation(self) -> None:
        """Differentiate through the attention from now on, with a sigmoid for the threshold. No output changes."""
        self._is_relaxed = True

    def compute_edge_log_weights(self, x: torch.Tensor, edge_index: torch.Tensor) -> torch.Tensor:
        """Return the first convolution's log attention for the features `x` and each column of `edge_index`.

        The threshold is relaxed to a sigmoid, so the result is finite and has a gradient also for a dropped edge.
        """
        sources, targets = edge_index
        cosines = compute_differentiable_dots(functional.normalize(self.standardizer(x)), sources, targets)
        shares = _normalize_by_target(cosines * (cosines >= self.threshold), targets, len(x))
        return shares + relax_cosine_threshold(cosines, self.threshold)

    def transform_input(self, x: torch.Tensor) -> torch.Tensor:
        """Return the first convolution's message and unit vector for each row of the features `x`."""
        messages = x @ self.weights[0]
        unit_vectors = functional.normalize(self.standardizer(self._detach_unless_relaxed(x)))
        return torch.cat([messages, unit_vectors], dim=1)

    def layer(self, index: int, h: torch.Tensor, block: Block) -> torch.Tensor:
        """Return the output of layer `index` for each target of `block`, given a row of `h` per source."""
        convolution_index, phase = divmod(index, _LAYERS_PER_CONVOLUTION)
        input_width = self.widths[convolution_index]
        message_width = self.widths[convolution_index + 1]
        unit_vectors = self._detach_unless_relaxed(h[:, message_width : message_width + input_width])
        edge_weights, loop_weights = self._compute_attention(unit_vectors, block)
        if phase == 0:
            degrees = loop_weights + block.sum_by_target(edge_weights)
            return torch.cat([h[: block.target_count], degrees[:, None]], dim=1)

        sources, targets = block.edge_index
        messages = h[:, :message_width]
        scales = self._detach_unless_relaxed(h[:, -1]).rsqrt()
        output = block.spread(messages, edge_weights * scales[sources] * scales[targets])
        output = output + self.biases[convolution_index]
        output = (
            output
            + (loop_weights * scales[: block.target_count] ** 2)[:, None] * messages[: block.target_count]
        )
        if index == self.depth - 1:
            return output
        return self._transform_hidden(convolution_index, output.relu())

    def _transform_hidden(self, convolution_index: int, activations: torch.Tensor) -> torch.Tensor:
        """Return the messages and unit vectors for the convolution after `convolution_index`."""
        statistics = self.hidden_statistics[convolution_index]
        # Batch normalization rejects a single row in training mode.
        if self.training and len(activations) > 1:
            statistics(activations.detach())
        centred = self._detach_unless_relaxed(activations) - statistics.get_buffer("running_mean")
        unit_vectors = functional.normalize(centred)
        messages = self.dropout(activations) @ self.weights[convolution_index + 1]
        return torch.cat([messages, unit_vectors], dim=1)

    def _compute_attention(
        self, unit_vectors: torch.Tensor, block: Block
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the weight of each edge of `block`, and the weight of each target's self-loop."""
        sources, targets = block.edge_index
        cosines = compute_differentiable_dots(unit_vectors, sources, targets)
        keep_mask = (cosines >= self.threshold).float()
        if self._is_relaxed:
            keep_mask = attach_gradient(keep_mask, relax_cosine_threshold(cosines, self.threshold).exp())
        edge_weights = (
            _normalize_by_target(cosines * keep_mask, targets, block.target_count).exp() * keep_mask
        )
        loop_weights = (1 / (block.sum_by_target(keep_mask) + 1)).exp()
        return edge_weights, loop_weights

    def _detach_unless_relaxed(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor if self._is_relaxed else tensor.detach()


def _normalize_by_target(cosines: torch.Tensor, targets: torch.Tensor, target_count: int) -> torch.Tensor:
    """Divide the non-negative `cosines` by their sum at each edge's entry of `targets`. A sum of 0 gives 0."""
    cosine_sums = cosines.new_zeros(target_count).index_add(0, targets, cosines)
    # A small positive divisor would give the edges of a node without retained edges a huge gradient.
    divisors = torch.where(cosine_sums > 0, cosine_sums, 1)
    return cosines / divisors[targets]
