"""The differentiable form of a victim whose defense has a filter."""

from __future__ import annotations

import torch

from graphtextack.benchmark.contracts.defense import GraphFilter
from graphtextack.benchmark.nn.convolutional import ConvolutionalModel
from graphtextack.benchmark.nn.inference import takes_edge_weights
from graphtextack.benchmark.nn.interface import Interface, compute_logits, set_interface
from graphtextack.benchmark.runtime.errors import ConfigError
from graphtextack.benchmark.scoring.differentiable_filter import create_differentiable_filter


class FilteredModel(torch.nn.Module):
    """`graph_filter`, then `model`. The logits are the victim's, and the gradient passes through the filter.

    Attributes:
        is_straight_through: Whether the filter has no relaxation, so that its output graph is a constant.
    """

    def __init__(self, model: torch.nn.Module, graph_filter: GraphFilter) -> None:
        super().__init__()
        self.model = model
        self._filter = create_differentiable_filter(graph_filter)
        self.is_straight_through = self._filter.is_straight_through
        # In any other model, an edge of weight 0 may still count, for example in a mean over the neighbours.
        self._ignores_zero_weights = type(model).forward is ConvolutionalModel.forward
        self.train(model.training)
        set_interface(self, Interface(uses_edge_weights=takes_edge_weights(model)))

    def forward(
        self, x: torch.Tensor, edge_index: torch.Tensor, edge_weight: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Return logits of shape (node_count, class_count).

        Args:
            x: Shape (node_count, feature_count).
            edge_index: Shape (2, 2 * edge_count). Both directions of each edge, in any order.
            edge_weight: Shape (2 * edge_count,). It multiplies the filter's weights, and the filter does not
                receive it.
        """
        output = self._filter.filter_tensors(x, edge_index)
        weights = output.weights
        if edge_weight is not None:
            if not takes_edge_weights(self.model):
                raise ConfigError(f"edge_weight must be None, because {type(self.model).__name__} ignores it")
            added_count = len(weights) - len(edge_weight)
            weights = weights * torch.nn.functional.pad(edge_weight, (0, added_count), value=1)
        if self._ignores_zero_weights:
            return compute_logits(self.model, output.x, output.edge_index, weights)
        is_retained = output.weights > 0
        is_weighted = output.is_weighted or edge_weight is not None
        retained_weights = weights[is_retained] if is_weighted else None
        return compute_logits(self.model, output.x, output.edge_index[:, is_retained], retained_weights)

    def compute_edge_log_weights(self, x: torch.Tensor, edge_index: torch.Tensor) -> torch.Tensor | None:
        """Return the filter's relaxed log weight for `x` of each column of `edge_index`, or None if it has none."""
        return self._filter.compute_edge_log_weights(x, edge_index)
