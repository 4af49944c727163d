"""The graph convolutional network of Kipf and Welling 2017."""

from __future__ import annotations

import torch

from graphtextack.benchmark.nn.convolutional import ConvolutionalModel
from graphtextack.benchmark.nn.dropout import Dropout


class GCNModel(ConvolutionalModel):
    """A GCN with a bias in every layer, and with ReLU and dropout after each hidden layer."""

    def __init__(self, widths: list[int], dropout: float) -> None:
        """Create the layers.

        Args:
            widths: The number of features, the width of each hidden layer, and the number of classes.
            dropout: The dropout rate of the hidden layers.
        """
        super().__init__(widths)
        self.biases = torch.nn.ParameterList(torch.zeros(width) for width in widths[1:])
        self.dropout = Dropout(dropout)

    def update_state(self, layer: int, aggregated: torch.Tensor, h: torch.Tensor) -> torch.Tensor:
        """Add the bias of `layer` to `aggregated` and, in a hidden layer, apply ReLU and dropout. `h` is unused."""
        h = aggregated + self.biases[layer]
        return h if layer == self.depth - 1 else self.dropout(h.relu_())
