"""A layered model that is built from PyTorch Geometric's layers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import torch

from graphtextack.benchmark.nn.dropout import Dropout
from graphtextack.benchmark.nn.message_passing import Block, LayeredModel


class PygStack(LayeredModel):
    """A sequence of PyG layers that accept a pair of source and target features. Edge weights are ignored."""

    uses_edge_weights = False

    def __init__(self, convs: Iterable[torch.nn.Module], activation: torch.nn.Module, dropout: float) -> None:
        """Stack the layers `convs`, with `activation` and dropout at the rate `dropout` after all but the last."""
        super().__init__()
        self.convs = torch.nn.ModuleList(convs)
        self.hidden_transform = torch.nn.Sequential(activation, Dropout(dropout))
        self.depth = len(self.convs)

    def layer(self, index: int, h: torch.Tensor, block: Block) -> torch.Tensor:
        """Apply layer `index` to the source states `h` along the edges of `block`."""
        h = self.apply_convolution(self.convs[index], h, block)
        return h if index == self.depth - 1 else self.hidden_transform(h)

    def apply_convolution(self, conv: Any, h: torch.Tensor, block: Block) -> torch.Tensor:
        """Return the output of the PyG layer `conv` for the targets of `block`, given the source states `h`."""
        return conv((h, h[: block.target_count]), block.edge_index)
