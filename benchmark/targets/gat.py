"""The graph attention target."""

from __future__ import annotations

from itertools import pairwise
from typing import Self

import torch
from pydantic import Field, model_validator

from graphtextack.benchmark.contracts.target import Task
from graphtextack.benchmark.nn.pyg_stack import PygStack
from graphtextack.benchmark.targets.gcn import StackedTarget


class GAT(StackedTarget):
    """A graph attention network (Veličković et al. 2018) from PyG's `GATConv`.

    A hidden layer concatenates `heads` heads of size `width` / `heads`. The last layer has one head.
    """

    name = "gat"

    heads: int = Field(8, ge=1)

    @model_validator(mode="after")
    def _check_head_count(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width={self.width} must be a multiple of heads={self.heads}")
        return self

    def build(self, task: Task) -> torch.nn.Module:
        """Return an untrained GAT for `task`."""
        from torch_geometric.nn import GATConv

        *hidden_shapes, output_shape = pairwise(self.get_layer_widths(task))
        convs = [
            GATConv(input_width, output_width // self.heads, self.heads)
            for input_width, output_width in hidden_shapes
        ]
        convs.append(GATConv(*output_shape))
        return PygStack(convs, torch.nn.ELU(), self.dropout)
