"""The base class of message-passing networks in which each layer aggregates over one hop."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.functional import embedding_bag

from graphtextack.benchmark.graphs.arrays import Ints
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.nn.inference import LogitsFunction, NodeSubsetModel
from graphtextack.benchmark.nn.sparse import compute_receptive_field, get_device, to_tensor

# Limits the memory of a layer that allocates a row per edge.
_MAX_EDGES_PER_BLOCK = 2**18


@dataclass(frozen=True, eq=False)
class Block:
    """The bipartite graph of one layer: all edges from its source nodes into its target nodes.

    Both are numbered by their rows in the layer's input, and the targets are the first rows.

    Attributes:
        edge_index: Shape (2, edge_count). The source and the target of each edge, sorted by target.
        weight: Shape (edge_count,). The weight of each edge.
        target_count: The number of target nodes.
    """

    edge_index: torch.Tensor
    weight: torch.Tensor
    target_count: int

    @classmethod
    def from_matrix(cls, matrix: Any, device: torch.device) -> Block:
        """Return the block, on `device`, of a CSR `matrix` from `compute_receptive_field`. Its rows are targets."""
        target_count = matrix.shape[0]
        edge_targets = np.arange(target_count).repeat(np.diff(matrix.indptr))
        edge_index = np.stack([matrix.indices, edge_targets]).astype(np.int64)
        return cls(to_tensor(edge_index, device), to_tensor(matrix.data, device), target_count)

    @classmethod
    def from_edges(cls, edge_index: torch.Tensor, weight: torch.Tensor, target_count: int) -> Block:
        """Return the block of edges in any order.

        Args:
            edge_index: Shape (2, edge_count). The source and the target of each edge.
            weight: Shape (edge_count,).
            target_count: The number of target nodes.
        """
        order = edge_index[1].argsort(stable=True)
        return cls(edge_index[:, order], weight[order], target_count)

    @cached_property
    def edge_offsets(self) -> torch.Tensor:
        """The index of each target's first edge, of shape (target_count,)."""
        in_degrees = self.edge_index[1].bincount(minlength=self.target_count)
        return in_degrees.cumsum(0) - in_degrees

    @cached_property
    def with_self_loops(self) -> Block:
        """This block with a self-loop of weight 1 at each target."""
        loops = torch.arange(self.target_count, device=self.weight.device).expand(2, -1)
        weight = torch.cat([self.weight, self.weight.new_ones(self.target_count)])
        return Block.from_edges(torch.cat([self.edge_index, loops], dim=1), weight, self.target_count)

    def spread(self, h: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        """Return the weighted sum of each target's source rows, of shape (target_count, width).

        This is a sparse matrix product: it allocates no row per edge, and is differentiable in both arguments.

        Args:
            h: Shape (source_count, width).
            weights: Shape (edge_count,), aligned with `edge_index`.
        """
        return embedding_bag(
            self.edge_index[0], h.contiguous(), self.edge_offsets, mode="sum", per_sample_weights=weights
        )

    def sum_by_target(self, values: torch.Tensor) -> torch.Tensor:
        """Sum `values`, of shape (edge_count, ...), by target. The result has shape (target_count, ...)."""
        totals = values.new_zeros((self.target_count, *values.shape[1:]))
        return totals.index_add(0, self.edge_index[1], values)


class _Chunk(NamedTuple):
    """The block of some of a layer's targets, and the rows of the layer's input that it reads (None for all)."""

    source_rows: torch.Tensor | None
    block: Block


class LayeredModel(NodeSubsetModel):
    """A message-passing network whose layers a subclass defines. It computes

        h = transform_input(x)
        for index in range(depth):
            h = layer(index, h, block)
        logits = transform_output(h)

    `transform_input` and `transform_output` must process every row independently. The full forward pass,
    training on the receptive field of the training nodes, and the oracle's local queries are all derived from
    these steps.

    Attributes:
        depth: The number of layers. A subclass must set it.
        row_per_edge: Whether `layer` allocates a row per edge, as PyG's layers do. If so, a large block is split
            by target into chunks, and `layer` is called for each.
    """

    depth: int
    row_per_edge = True

    @property
    def hops(self) -> int:
        """The number of message-passing rounds."""
        return self.depth

    def transform_input(self, x: torch.Tensor) -> torch.Tensor:
        """Map the features `x`, of shape (row_count, feature_count), to the input of the first layer."""
        return x

    @abstractmethod
    def layer(self, index: int, h: torch.Tensor, block: Block) -> torch.Tensor:
        """Apply one layer, and return the targets' new states, of shape (target_count, output_width).

        Args:
            index: The index of the layer, from 0.
            h: Shape (source_count, input_width). The sources' states, of which the first are the targets'.
            block: The edges from the sources into the targets.
        """

    def transform_output(self, h: torch.Tensor) -> torch.Tensor:
        """Map the last layer's output `h` to logits of shape (row_count, class_count)."""
        return h

    def forward(
        self, x: torch.Tensor, edge_index: torch.Tensor, edge_weight: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Return logits of shape (node_count, class_count).

        Args:
            x: Shape (node_count, feature_count).
            edge_index: Shape (2, edge_count). Sources and destinations.
            edge_weight: Shape (edge_count,). None gives every edge the weight 1.
        """
        if edge_weight is None:
            edge_weight = x.new_ones(edge_index.shape[1])
        h = self.transform_input(x)
        block = Block.from_edges(edge_index, edge_weight, len(x))
        for index in range(self.depth):
            h = self.layer(index, h, block)
        return self.transform_output(h)

    def restrict_to_nodes(self, graph: Graph, nodes: Ints) -> LogitsFunction:
        """Return a function that computes the logits of `nodes` from their receptive field in `graph`."""
        x, chunks_by_layer = self._prepare_inputs(graph, nodes)

        def compute_logits() -> torch.Tensor:
            h = self.transform_input(x)
            for index, chunks in enumerate(chunks_by_layer):
                h = self._apply_layer(index, h, chunks)
            return self.transform_output(h)

        return compute_logits

    def iterate_states(self, graph: Graph) -> Iterator[torch.Tensor]:
        """Yield the states of all nodes of `graph` before each layer and after the last: `depth` + 1 matrices."""
        x, chunks_by_layer = self._prepare_inputs(graph, np.arange(graph.num_nodes))
        h = self.transform_input(x)
        yield h
        for index, chunks in enumerate(chunks_by_layer):
            h = self._apply_layer(index, h, chunks)
            yield h

    def _prepare_inputs(self, graph: Graph, nodes: Ints) -> tuple[torch.Tensor, list[list[_Chunk]]]:
        """Return the features of the receptive field of `nodes`, and the chunks of each layer."""
        device = get_device(self)
        input_nodes, submatrices = compute_receptive_field(graph.adjacency(), nodes, self.depth)
        max_edge_count = _MAX_EDGES_PER_BLOCK if self.row_per_edge else len(graph.indices)
        chunks_by_layer = [_split_into_chunks(matrix, max_edge_count, device) for matrix in submatrices]
        return to_tensor(graph.x[input_nodes], device), chunks_by_layer

    def _apply_layer(self, index: int, h: torch.Tensor, chunks: list[_Chunk]) -> torch.Tensor:
        outputs = []
        for chunk in chunks:
            source_states = h if chunk.source_rows is None else h[chunk.source_rows]
            outputs.append(self.layer(index, source_states, chunk.block))
        return torch.cat(outputs) if len(outputs) > 1 else outputs[0]


def _split_into_chunks(matrix: Any, max_edge_count: int, device: torch.device) -> list[_Chunk]:
    """Split a layer's CSR `matrix` between rows into chunks of about `max_edge_count` edges."""
    if matrix.nnz <= max_edge_count:
        return [_Chunk(None, Block.from_matrix(matrix, device))]
    boundaries = np.unique(np.searchsorted(matrix.indptr, range(max_edge_count, matrix.nnz, max_edge_count)))
    chunks = []
    for target_rows in np.split(np.arange(matrix.shape[0]), boundaries):
        if len(target_rows):
            source_rows, (submatrix,) = compute_receptive_field(matrix, target_rows, 1)
            chunks.append(_Chunk(to_tensor(source_rows, device), Block.from_matrix(submatrix, device)))
    return chunks
