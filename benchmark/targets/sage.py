"""The GraphSAGE target."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import torch

from graphtextack.benchmark.contracts.target import Task
from graphtextack.benchmark.nn.message_passing import Block
from graphtextack.benchmark.nn.pyg_stack import PygStack
from graphtextack.benchmark.targets.gcn import StackedTarget


class SageStack(PygStack):
    """A stack of `SAGEConv` layers whose mean aggregation is one sparse product. The result equals PyG's."""

    row_per_edge = False

    def apply_convolution(self, conv: Any, h: torch.Tensor, block: Block) -> torch.Tensor:
        """Return the output of the `SAGEConv` `conv` for the targets of `block`, given the source states `h`."""
        edge_targets = block.edge_index[1]
        target_degrees = edge_targets.bincount()[edge_targets].to(h.dtype)
        neighbour_means = block.spread(h, 1 / target_degrees)
        return conv.lin_l(neighbour_means) + conv.lin_r(h[: block.target_count])


class SAGE(StackedTarget):
    """GraphSAGE (Hamilton et al. 2017) from PyG's `SAGEConv`, with the mean over all neighbours."""

    name = "sage"

    def build(self, task: Task) -> torch.nn.Module:
        """Return an untrained GraphSAGE network for `task`."""
        from torch_geometric.nn import SAGEConv

        convs = [
            SAGEConv(input_width, output_width)
            for input_width, output_width in pairwise(self.get_layer_widths(task))
        ]
        return SageStack(convs, torch.nn.ReLU(), self.dropout)
