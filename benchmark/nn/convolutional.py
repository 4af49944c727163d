"""The base class of graph convolutional networks: node-wise steps between sparse matrix products."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import scipy.sparse
import torch

from graphtextack.benchmark.graphs.arrays import Ints
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.nn.inference import LogitsFunction, NodeSubsetModel
from graphtextack.benchmark.nn.message_passing import Block
from graphtextack.benchmark.nn.sparse import (
    SparseMatrix,
    compute_receptive_field,
    get_device,
    normalize_adjacency,
    to_tensor,
)

TensorFunction = Callable[[torch.Tensor], torch.Tensor]

# Below this fraction of non-zero features, as in a bag of words, a sparse product is faster than a dense one.
_MAX_SPARSE_DENSITY = 0.1


class ConvolutionalModel(NodeSubsetModel):
    """A network of GCN layers whose node-wise steps a subclass defines. It computes

        h = transform_input(x)
        for layer in range(depth):
            h = update(layer, Â @ h @ weights[layer], h)
        logits = transform_output(h)

    where Â is the normalized adjacency matrix of Kipf and Welling 2017. In evaluation mode, each of the three
    steps must process every row independently. The full forward pass, training on the receptive field of the
    training nodes, and the oracle's incremental queries are all derived from these steps.

    Attributes:
        weights: For each layer, a matrix of shape (input_width, output_width).
        depth: The number of layers. `hops` has the same value.
        residual: Whether `update_state` reads its argument `h`. If False, that argument is arbitrary.
        has_constant_input: Whether `transform_input` is the identity, so that Â x can be computed once for
            all epochs.
        uses_batch_statistics: Whether rows affect each other in training mode, as under batch normalization,
            so that training must compute every row.
    """

    residual = False
    has_constant_input = True
    uses_batch_statistics = False

    def __init__(self, widths: list[int]) -> None:
        """Create a Glorot-initialised weight matrix for each pair of consecutive `widths`."""
        super().__init__()
        self.weights = torch.nn.ParameterList(
            torch.nn.init.xavier_uniform_(torch.empty(input_width, output_width))
            for input_width, output_width in pairwise(widths)
        )
        self.depth = len(self.weights)
        self.hops = self.depth

    def transform_input(self, x: torch.Tensor) -> torch.Tensor:
        """Map the features `x`, of shape (row_count, feature_count), to the input of the first layer."""
        return x

    def update_state(self, layer: int, aggregated: torch.Tensor, h: torch.Tensor) -> torch.Tensor:
        """Return the output of a layer, of shape (row_count, output_width), such as after bias and activation.

        Args:
            layer: The index of the layer, from 0.
            aggregated: Shape (row_count, output_width). Rows of Â h W.
            h: Shape (row_count, input_width). The same rows of the layer's input, if `residual` is True.
        """
        return aggregated

    def transform_output(self, h: torch.Tensor) -> torch.Tensor:
        """Map the last layer's output `h` to logits of shape (row_count, class_count)."""
        return h

    def forward(
        self, x: torch.Tensor, edge_index: torch.Tensor, edge_weight: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Return logits of shape (node_count, class_count), differentiable in `x` and in `edge_weight`.

        Args:
            x: Shape (node_count, feature_count).
            edge_index: Shape (2, edge_count). Sources and destinations, without self-loops.
            edge_weight: Shape (edge_count,). None gives every edge the weight 1.
        """
        if edge_weight is None:
            edge_weight = x.new_ones(edge_index.shape[1])
        block = Block.from_edges(edge_index, edge_weight, len(x))
        # Normalizing the edge weights, instead of the rows, avoids a gradient for every row of the first layer.
        degree_scale = (1 + block.sum_by_target(block.weight)).rsqrt()
        sources, destinations = block.edge_index
        loop_weights = degree_scale.square()[:, None]
        normalized_weights = block.weight * degree_scale[sources] * degree_scale[destinations]

        def aggregate_neighbours(h: torch.Tensor) -> torch.Tensor:
            return torch.addcmul(block.spread(h, normalized_weights), loop_weights, h)

        return self.apply_convolutions(x, aggregate_neighbours)

    def apply_convolutions(self, x: torch.Tensor, aggregate_neighbours: TensorFunction) -> torch.Tensor:
        """Return logits of shape (node_count, class_count) under a custom propagation matrix.

        Args:
            x: Shape (node_count, feature_count).
            aggregate_neighbours: Replaces the product h -> Â h, for h of shape (node_count, width).
        """
        h = self.transform_input(x)
        for layer, weight in enumerate(self.weights):
            h = self.update_state(layer, aggregate_neighbours(h @ weight), h)
        return self.transform_output(h)

    def restrict_to_nodes(self, graph: Graph, nodes: Ints) -> LogitsFunction:
        """Return a function that computes the logits of `nodes` from their receptive field in `graph`."""
        if not self.uses_batch_statistics:
            return self._create_receptive_field_pass(graph, nodes)
        compute_all_logits = self._create_receptive_field_pass(graph, np.arange(graph.num_nodes))
        node_index = to_tensor(nodes, get_device(self))
        return lambda: compute_all_logits()[node_index]

    def _create_receptive_field_pass(self, graph: Graph, nodes: Ints) -> LogitsFunction:
        device = get_device(self)
        input_nodes, submatrices = compute_receptive_field(normalize_adjacency(graph), nodes, self.depth)
        adjacencies = [SparseMatrix(submatrix, device) for submatrix in submatrices]
        layers = list(zip(adjacencies, self.weights, strict=True))
        x = to_tensor(graph.x[input_nodes], device)
        compute_first_product = None
        if self.has_constant_input and adjacencies:
            compute_first_product = _precompute_first_product(adjacencies[0], x)

        def compute_logits() -> torch.Tensor:
            h = self.transform_input(x)
            for layer, (adjacency, weight) in enumerate(layers):
                if layer == 0 and compute_first_product is not None:
                    aggregated = compute_first_product(weight)
                else:
                    aggregated = _multiply_in_cheaper_order(adjacency, h, weight)
                h = self.update_state(layer, aggregated, h[: len(aggregated)] if self.residual else h)
            return self.transform_output(h)

        return compute_logits


def _precompute_first_product(adjacency: SparseMatrix, x: torch.Tensor) -> TensorFunction:
    """Return the function W -> `adjacency` @ `x` @ W, for an `x` that is the same in every epoch."""
    if x.count_nonzero() < _MAX_SPARSE_DENSITY * x.numel():
        sparse_x = SparseMatrix(scipy.sparse.csr_array(x.cpu().numpy()), x.device)
        return lambda weight: adjacency @ (sparse_x @ weight)
    return (adjacency @ x).matmul


def _multiply_in_cheaper_order(
    adjacency: SparseMatrix, h: torch.Tensor, weight: torch.Tensor
) -> torch.Tensor:
    """Return `adjacency @ h @ weight`, applying first the factor that shrinks `h`."""
    output_row_count, input_row_count = adjacency.shape
    input_width, output_width = weight.shape
    if output_width < input_width and 2 * output_row_count > input_row_count:
        return adjacency @ (h @ weight)
    return (adjacency @ h) @ weight
