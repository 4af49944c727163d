"""The GCN target, on which the leaderboard ranks attacks, and the base class of layered targets."""

from __future__ import annotations

import torch
from pydantic import Field

from graphtextack.benchmark.contracts.target import Target, Task
from graphtextack.benchmark.nn.gcn import GCNModel


class StackedTarget(Target):
    """A target of `depth` layers. The hidden layers have the size `width` and the dropout rate `dropout`."""

    depth: int = Field(2, ge=1, le=32)
    width: int = Field(128, ge=1, le=16384)
    dropout: float = Field(0.5, ge=0, lt=1)

    def get_layer_widths(self, task: Task) -> list[int]:
        """Return the `depth` + 1 layer widths, from the number of features of `task` to its number of classes."""
        hidden_widths = [self.width] * (self.depth - 1)
        return [task.num_features, *hidden_widths, task.num_classes]


class GCN(StackedTarget):
    """A graph convolutional network (Kipf and Welling 2017) on sentence embeddings."""

    name = "gcn"

    def build(self, task: Task) -> torch.nn.Module:
        """Return an untrained `GCNModel` for `task`."""
        return GCNModel(self.get_layer_widths(task), self.dropout)
