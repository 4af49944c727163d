"""The MLP target: a baseline that is independent of the edges."""

from __future__ import annotations

from itertools import pairwise

import torch

from graphtextack.benchmark.contracts.target import Task
from graphtextack.benchmark.nn.convolutional import ConvolutionalModel
from graphtextack.benchmark.nn.dropout import Dropout
from graphtextack.benchmark.targets.gcn import StackedTarget


class MLPModel(ConvolutionalModel):
    """A multilayer perceptron, as a `ConvolutionalModel` of depth 0, so that it uses the same query engine."""

    def __init__(self, widths: list[int], dropout: float) -> None:
        """Create a linear layer for each pair of consecutive `widths`, with ReLU and `dropout` between them."""
        super().__init__([])
        self.layers = torch.nn.Sequential()
        for input_width, output_width in pairwise(widths):
            if len(self.layers):
                self.layers.append(torch.nn.ReLU())
                self.layers.append(Dropout(dropout))
            linear = torch.nn.Linear(input_width, output_width)
            torch.nn.init.xavier_uniform_(linear.weight)
            torch.nn.init.zeros_(linear.bias)
            self.layers.append(linear)

    def transform_output(self, h: torch.Tensor) -> torch.Tensor:
        """Apply all layers to the features `h`."""
        return self.layers(h)


class MLP(StackedTarget):
    """The `gcn` target without edges: the baseline that a defended GNN must exceed to benefit from the graph."""

    name = "mlp"

    def build(self, task: Task) -> torch.nn.Module:
        """Return an untrained `MLPModel` for `task`."""
        return MLPModel(self.get_layer_widths(task), self.dropout)
