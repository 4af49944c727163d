"""One-for-All's network."""

from __future__ import annotations

import math
from collections.abc import Callable
from enum import IntEnum

import numpy as np
import torch

from graphtextack.benchmark.graphs.arrays import Floats, Ints
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.nn.dropout import Dropout
from graphtextack.benchmark.nn.inference import LogitsFunction, NodeSubsetModel
from graphtextack.benchmark.nn.sparse import get_device, to_tensor
from graphtextack.benchmark.nn.standardization import Standardizer
from graphtextack.benchmark.targets.ofa.layer import (
    CLASS_NODE_HOP,
    EdgeEmbeddings,
    NodeStates,
    RelationalLayer,
)
from graphtextack.benchmark.targets.ofa.subgraphs import HOPS, SubgraphBatch, SubgraphSampler

ROOTS_PER_BATCH = 256

# The standard deviations to which the prompt embeddings are scaled: those of the classes, and the others.
_CLASS_PROMPT_STD = 3.0
_STRUCTURE_PROMPT_STD = 0.3
_MIN_STD = 1e-12


class PromptRow(IntEnum):
    """The rows of the matrix of prompt embeddings. There is one row per class from `FIRST_CLASS` on."""

    GRAPH_EDGE = 0
    PROMPT_EDGE = 1
    PROMPT_NODE = 2
    FIRST_CLASS = 3


class OneForAllModel(NodeSubsetModel):
    """Classifies each node by message passing on its prompt graph, and by scoring that graph's class nodes."""

    uses_edge_weights = False
    hops = HOPS
    prompts: torch.Tensor

    def __init__(
        self,
        prompts: Floats,
        *,
        width: int,
        depth: int,
        dropout: float,
        use_jumping_knowledge: bool,
        max_nodes_per_hop: int,
    ) -> None:
        """Create the layers.

        Args:
            prompts: Shape (3 + class_count, feature_count). The embeddings that `PromptRow` indexes.
            width: The size of the hidden states.
            depth: The number of message-passing layers.
            dropout: The dropout rate of the scoring head.
            use_jumping_knowledge: Whether the head reads an attention-weighted sum of all layers' class states,
                instead of the last layer's.
            max_nodes_per_hop: The maximum number of nodes that a hop adds to a subgraph.
        """
        super().__init__()
        feature_count = prompts.shape[1]
        self.use_jumping_knowledge = use_jumping_knowledge
        self.max_nodes_per_hop = max_nodes_per_hop
        self.register_buffer("prompts", torch.tensor(prompts))
        _standardize_in_place(self.prompts[: PromptRow.FIRST_CLASS], _STRUCTURE_PROMPT_STD)
        _standardize_in_place(self.prompts[PromptRow.FIRST_CLASS :], _CLASS_PROMPT_STD)
        self.standardizer = Standardizer(feature_count, row_norm=feature_count**0.5)
        # Node features and prompt embeddings share this projection.
        self.projection = torch.nn.Linear(feature_count, width)
        self.layers = torch.nn.ModuleList(
            RelationalLayer(width, is_hidden=index < depth - 1) for index in range(depth)
        )
        self.head = _build_head(width, dropout)

    def forward(self, x: torch.Tensor, edge_index: torch.Tensor) -> torch.Tensor:
        """Return logits of shape (node_count, class_count), computing every subgraph row in every layer.

        `x` has shape (node_count, feature_count), and `edge_index` has shape (2, edge_count).
        """
        graph = Graph.from_edges(len(x), edge_index.T.cpu().numpy(), features=x.detach().cpu().numpy())
        sampler = self.create_sampler(graph)
        logits = []
        for roots in split_into_batches(np.arange(len(x)), ROOTS_PER_BATCH):
            batch = sampler.sample_batch(roots)
            inputs = self.project_features(x[batch.unique_nodes])
            logits.append(self.score_classes(inputs, batch, prune_rows=False))
        return torch.cat(logits)

    def restrict_to_nodes(self, graph: Graph, nodes: Ints) -> LogitsFunction:
        """Return a function that computes the logits of `nodes` from their subgraphs in `graph`."""
        sampler = self.create_sampler(graph)
        device = get_device(self)

        def compute_logits() -> torch.Tensor:
            logits = []
            for roots in split_into_batches(nodes, ROOTS_PER_BATCH):
                batch = sampler.sample_batch(roots)
                inputs = self.project_features(to_tensor(graph.x[batch.unique_nodes], device))
                logits.append(self.score_classes(inputs, batch, prune_rows=not self.training))
            return torch.cat(logits)

        return compute_logits

    def create_sampler(self, graph: Graph) -> SubgraphSampler:
        """Return a sampler of this model's subgraphs in `graph`."""
        return SubgraphSampler(graph, self.max_nodes_per_hop, get_device(self))

    def project_features(
        self, x: torch.Tensor, add_noise: Callable[[torch.Tensor], torch.Tensor] | None = None
    ) -> torch.Tensor:
        """Standardize `x`, of shape (node_count, feature_count), and project it to shape (node_count, width).

        `add_noise` is applied between the two steps.
        """
        x = self.standardizer(x)
        if add_noise is not None:
            x = add_noise(x)
        return self.projection(x)

    def score_classes(self, inputs: torch.Tensor, batch: SubgraphBatch, *, prune_rows: bool) -> torch.Tensor:
        """Return logits of shape (root_count, class_count).

        Args:
            inputs: Shape (node_count, width). The projected features of `batch.unique_nodes`.
            batch: The subgraphs.
            prune_rows: Whether to skip the rows that cannot reach a class node in the remaining layers. This is
                exact only in evaluation mode: in training, every row affects the batch statistics.
        """
        embeddings = self.projection(self.prompts)
        edges = EdgeEmbeddings(embeddings[PromptRow.GRAPH_EDGE], embeddings[PromptRow.PROMPT_EDGE])
        states = NodeStates(
            prompts=embeddings[PromptRow.PROMPT_NODE].expand(batch.root_count, -1),
            classes=embeddings[PromptRow.FIRST_CLASS :].expand(batch.root_count, -1, -1),
            nodes=inputs,
            node_index=batch.node_index,
        )
        class_states_by_layer = []
        for index, layer in enumerate(self.layers):
            remaining_layer_count = len(self.layers) - index - 1
            # A row at hop k needs k layers to reach the root, and two more to reach the class nodes.
            max_hop = CLASS_NODE_HOP + remaining_layer_count if prune_rows else HOPS
            states = layer(states, edges, batch, max_hop)
            class_states_by_layer.append(states.classes)
        class_states = states.classes
        if self.use_jumping_knowledge:
            class_states = _attend_over_layers(
                torch.stack(class_states_by_layer), embeddings[PromptRow.FIRST_CLASS :]
            )
        return self.head(class_states.flatten(0, 1)).view(batch.root_count, -1)

    @torch.no_grad()
    def calibrate_batch_norm(self, inputs: torch.Tensor, batch: SubgraphBatch) -> None:
        """Set the running statistics of batch normalization to those of `batch` without dropout.

        `inputs` is as for `score_classes`. The model is left in training mode.
        """
        self.eval()
        for module in self.modules():
            if isinstance(module, torch.nn.BatchNorm1d):
                module.train()
                module.momentum = 1.0
        self.score_classes(inputs, batch, prune_rows=False)
        self.train()


def split_into_batches(indices: Ints, max_batch_size: int) -> list[Ints]:
    """Split `indices` into the fewest batches of at most `max_batch_size`, with nearly equal sizes."""
    return np.array_split(indices, math.ceil(len(indices) / max_batch_size))


def _standardize_in_place(rows: torch.Tensor, std: float) -> None:
    """Centre `rows`, and scale them so that their entries have the standard deviation `std`."""
    rows -= rows.mean(0)
    rows *= std / rows.std().clamp(min=_MIN_STD)


def _build_head(width: int, dropout: float) -> torch.nn.Sequential:
    """Return the MLP that maps the state of a class node to its logit."""
    head = torch.nn.Sequential()
    for input_width, output_width in ((width, 2 * width), (2 * width, width)):
        head.append(torch.nn.Linear(input_width, output_width))
        head.append(torch.nn.BatchNorm1d(output_width))
        head.append(torch.nn.ReLU())
        head.append(Dropout(dropout))
    head.append(torch.nn.Linear(width, 1))
    return head


def _attend_over_layers(class_states: torch.Tensor, queries: torch.Tensor) -> torch.Tensor:
    """Combine `class_states`, of shape (depth, root_count, class_count, width), over its first axis.

    The weights are the scaled dot-product attention of `queries`, of shape (class_count, width).
    """
    width = class_states.shape[-1]
    attention = ((class_states * queries).sum(-1) / width**0.5).softmax(0)
    return (attention[..., None] * class_states).sum(0)
