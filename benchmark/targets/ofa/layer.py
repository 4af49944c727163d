"""One-for-All's message-passing layer on a batch of prompt graphs.

A prompt graph is a root's subgraph, one prompt node (the authors' "NOI" node) and one node per class. The
prompt node is linked to the root and to every class node.
"""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

import torch

from graphtextack.benchmark.targets.ofa.subgraphs import HOPS, SubgraphBatch

# Hops are counted from the root, away from the class nodes. The nodes on their side have negative hops.
_PROMPT_NODE_HOP = -1
CLASS_NODE_HOP = -2


class EdgeType(IntEnum):
    """The relations of a prompt graph. Each has a weight matrix in every layer."""

    GRAPH = 0
    ROOT_TO_PROMPT = 1
    PROMPT_TO_ROOT = 2
    PROMPT_TO_CLASS = 3
    CLASS_TO_PROMPT = 4


class EdgeEmbeddings(NamedTuple):
    """The embeddings, of shape (width,), of an edge of the graph and of an edge at the prompt node."""

    graph: torch.Tensor
    prompt: torch.Tensor


class NodeStates(NamedTuple):
    """The hidden states of a batch of prompt graphs.

    Attributes:
        classes: Shape (root_count, class_count, width).
        prompts: Shape (root_count, width).
        nodes: Shape (row_count, width), for the first rows of the batch, unless `node_index` is set.
        node_index: Set only before the first layer, where a node has the same state in all subgraphs. `nodes`
            then has one row per distinct node, and `nodes[node_index]` gives the rows of the batch.
    """

    classes: torch.Tensor
    prompts: torch.Tensor
    nodes: torch.Tensor
    node_index: torch.Tensor | None = None


class RelationalLayer(torch.nn.Module):
    """A relational convolution, followed by batch normalization and, in a hidden layer, ReLU.

    The convolution is h_i' = h_i W + b + sum over edge types r of mean over j in N_r(i) of ReLU(h_j + e_r) W_r.
    """

    def __init__(self, width: int, *, is_hidden: bool) -> None:
        """Create a layer whose input and output have the size `width`. With `is_hidden`, it ends in a ReLU."""
        super().__init__()
        self.is_hidden = is_hidden
        self.self_linear = torch.nn.Linear(width, width)
        self.edge_linears = torch.nn.ModuleList(torch.nn.Linear(width, width, bias=False) for _ in EdgeType)
        self.norm = torch.nn.BatchNorm1d(width)
        for linear in (self.self_linear, *self.edge_linears):
            torch.nn.init.xavier_uniform_(linear.get_parameter("weight"))
        torch.nn.init.zeros_(self.self_linear.bias)

    def forward(
        self, states: NodeStates, edges: EdgeEmbeddings, batch: SubgraphBatch, max_hop: int
    ) -> NodeStates:
        """Return the states after this layer.

        Args:
            states: The states before this layer.
            edges: The edge embeddings.
            batch: The subgraphs.
            max_hop: Only subgraph rows within this many hops of their root are computed. At -1, none is; below
                that, the states of the prompt nodes are not valid either.
        """
        root_count = batch.root_count
        row_count = batch.row_counts[min(max_hop, HOPS)] if max_hop >= 0 else 0
        prompt_messages = (states.prompts + edges.prompt).relu()
        class_rows = self._convolve_classes(states, prompt_messages).flatten(0, 1)
        prompt_rows = self._convolve_prompts(states, edges, include_roots=max_hop >= _PROMPT_NODE_HOP)
        row_groups = [class_rows, prompt_rows]
        if row_count:
            node_rows = self._convolve_subgraphs(states, edges, batch, row_count)
            root_rows = node_rows[:root_count] + self.edge_linears[EdgeType.PROMPT_TO_ROOT](prompt_messages)
            row_groups += [root_rows, node_rows[root_count:]]

        # All kinds of node share the statistics of one batch normalization.
        h = self.norm(torch.cat(row_groups))
        if self.is_hidden:
            h = h.relu_()
        classes, prompts, nodes = h.split([len(class_rows), root_count, row_count])
        return NodeStates(classes.view(states.classes.shape), prompts, nodes)

    def _convolve_classes(self, states: NodeStates, prompt_messages: torch.Tensor) -> torch.Tensor:
        self_term = self.self_linear(states.classes)
        return self_term + self.edge_linears[EdgeType.PROMPT_TO_CLASS](prompt_messages)[:, None]

    def _convolve_prompts(
        self, states: NodeStates, edges: EdgeEmbeddings, *, include_roots: bool
    ) -> torch.Tensor:
        self_term = self.self_linear(states.prompts)
        class_messages = (states.classes + edges.prompt).relu()
        output = self_term + self.edge_linears[EdgeType.CLASS_TO_PROMPT](class_messages.mean(1))
        if not include_roots:
            return output
        root_count = len(states.prompts)
        root_index = slice(root_count) if states.node_index is None else states.node_index[:root_count]
        root_messages = (states.nodes[root_index] + edges.prompt).relu()
        return output + self.edge_linears[EdgeType.ROOT_TO_PROMPT](root_messages)

    def _convolve_subgraphs(
        self, states: NodeStates, edges: EdgeEmbeddings, batch: SubgraphBatch, row_count: int
    ) -> torch.Tensor:
        """Return the first `row_count` rows of the convolution over the graph's edges."""
        messages = (states.nodes + edges.graph).relu()
        mean_matrix = batch.mean_matrix.select_first_rows(row_count)
        graph_linear = self.edge_linears[EdgeType.GRAPH]
        if states.node_index is None:
            return self.self_linear(states.nodes[:row_count]) + graph_linear(mean_matrix @ messages)
        # The linear maps are applied once per distinct node, before the expansion to rows.
        self_term = self.self_linear(states.nodes)[states.node_index[:row_count]]
        return self_term + mean_matrix @ graph_linear(messages)[states.node_index]
