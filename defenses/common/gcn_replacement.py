"""Base classes for the defenses that replace the network of the `gcn` target."""

from __future__ import annotations

from abc import abstractmethod
from itertools import pairwise

import torch

from graphtextack.benchmark import Block, Defense, Graph, LayeredModel, Target, Task
from graphtextack.benchmark.targets.gcn import GCN


class GCNReplacementDefense(Defense):
    """Replaces the `gcn` target's network, and keeps its encoder, layer widths and training hyperparameters."""

    def skip_reason(self, graph: Graph, target: Target) -> str | None:
        """Return a reason unless `target` is `gcn`. Any `graph` is accepted."""
        if isinstance(target, GCN):
            return None
        return f"{self.name} replaces the network of the target gcn only, got {target.name}"

    def build(self, target: Target, task: Task) -> torch.nn.Module:
        """Return the replacement network, with the layer widths that `target` has for `task`."""
        assert isinstance(target, GCN)
        return self.create_network(target.get_layer_widths(task), self.get_dropout_rate(target))

    def get_dropout_rate(self, target: GCN) -> float:
        """Return the replacement network's dropout rate, which by default is that of `target`."""
        return target.dropout

    @abstractmethod
    def create_network(self, widths: list[int], dropout: float) -> torch.nn.Module:
        """Return an untrained network with the rate `dropout` and the layer `widths`, from input to output."""


class DegreeNormalizedModel(LayeredModel):
    """A network whose convolutions need the degrees of their source nodes.

    Layer 0 appends each node's weighted degree to its row. Each later layer is a convolution, and passes that
    column on to the next.
    """

    row_per_edge = False

    def __init__(self, convolution_count: int) -> None:
        super().__init__()
        self.depth = convolution_count + 1

    def layer(self, index: int, h: torch.Tensor, block: Block) -> torch.Tensor:
        """Return the output of layer `index` for each target of `block`, given a row of `h` per source."""
        if index == 0:
            return torch.cat([h[: block.target_count], 1 + block.sum_by_target(block.weight)[:, None]], dim=1)
        degrees = h[:, -1].detach()
        output = self.apply_convolution(index - 1, h[:, :-1], degrees, block.with_self_loops)
        if index == self.depth - 1:
            return output
        return torch.cat([output, degrees[: block.target_count, None]], dim=1)

    @abstractmethod
    def apply_convolution(
        self, index: int, h: torch.Tensor, degrees: torch.Tensor, block: Block
    ) -> torch.Tensor:
        """Return the output of one convolution, with a row per target of `block`.

        Args:
            index: The index of the convolution, from 0.
            h: The input, of shape (sources, width).
            degrees: The weighted degrees, of shape (sources,). They include the self-loop.
            block: The edges into the targets, with a self-loop for each target.
        """


def create_glorot_weights(widths: list[int]) -> torch.nn.ParameterList:
    """Return a weight matrix with Glorot uniform initialization for each consecutive pair of `widths`."""
    return torch.nn.ParameterList(
        torch.nn.init.xavier_uniform_(torch.empty(input_width, output_width))
        for input_width, output_width in pairwise(widths)
    )
