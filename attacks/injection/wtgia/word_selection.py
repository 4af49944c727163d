"""WTGIA's greedy selection of words by the gradient of a bag-of-words surrogate."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
import scipy.sparse
import torch

from graphtextack.attacks.surrogate import Surrogate
from graphtextack.benchmark import Graph
from graphtextack.benchmark.graphs.arrays import Floats, Ints
from graphtextack.benchmark.nn.sparse import (
    SparseMatrix,
    compute_receptive_field,
    get_device,
    normalize_adjacency,
    to_tensor,
)

# The number of words that one gradient step selects, per new node of the batch.
_WORDS_PER_STEP_AND_NODE = 0.25


def select_words(
    surrogate: Surrogate, graph: Graph, new_node_count: int, target_nodes: Ints, max_word_count: int
) -> Floats:
    """Select the new nodes' words greedily, to maximise the surrogate's cross-entropy on `target_nodes`.

    Args:
        surrogate: A GCN on binary bag-of-words features.
        graph: The surrogate's graph, followed by the new nodes. It is not modified.
        new_node_count: The number of nodes at the end of `graph` that are new. Their features must be zero.
        target_nodes: The nodes to attack.
        max_word_count: The maximum number of words per new node.

    Returns:
        The new nodes' binary features, of shape (new_node_count, vocabulary size).
    """
    first_new_node = graph.num_nodes - new_node_count
    adjacency = normalize_adjacency(graph)
    # Only the target nodes that depend on a new node contribute to the gradient.
    is_affected = np.arange(graph.num_nodes) >= first_new_node
    for _ in range(surrogate.model.depth):
        is_affected = adjacency @ is_affected.astype(np.float32) > 0
    affected_targets = target_nodes[is_affected[target_nodes]]
    feature_shape = (new_node_count, graph.x.shape[1])
    if not len(affected_targets):
        return np.zeros(feature_shape, np.float32)

    compute_loss = _create_loss_function(surrogate, graph.x, adjacency, affected_targets, first_new_node)
    new_features = torch.zeros(feature_shape, device=get_device(surrogate.model), requires_grad=True)
    while True:
        (gradient,) = torch.autograd.grad(compute_loss(new_features), new_features)
        with torch.no_grad():
            rows, word_indices = _find_best_words(gradient, new_features, max_word_count)
            if not len(rows):
                return new_features.detach().cpu().numpy()
            new_features[rows, word_indices] = 1


def _create_loss_function(
    surrogate: Surrogate,
    features: Floats,
    adjacency: scipy.sparse.csr_array,
    target_nodes: Ints,
    first_new_node: int,
) -> Callable[[torch.Tensor], torch.Tensor]:
    """Return the total cross-entropy on `target_nodes` as a function of the new nodes' features.

    It computes only the receptive field of `target_nodes`. The other nodes' input to the first layer is constant.
    """
    model = surrogate.model
    device = get_device(model)
    input_nodes, (first_slice, *later_slices) = compute_receptive_field(adjacency, target_nodes, model.depth)
    input_features = to_tensor(features[input_nodes], device)
    constant_sum = SparseMatrix(first_slice, device) @ (input_features @ model.weights[0])
    new_columns = np.flatnonzero(input_nodes >= first_new_node)
    new_node_adjacency = SparseMatrix(first_slice[:, new_columns], device)
    new_rows = to_tensor(input_nodes[new_columns] - first_new_node, device)
    later_adjacencies = [SparseMatrix(matrix, device) for matrix in later_slices]
    labels = to_tensor(surrogate.labels[target_nodes], device)

    def compute_loss(new_features: torch.Tensor) -> torch.Tensor:
        new_node_sum = new_node_adjacency @ (new_features[new_rows] @ model.weights[0])
        hidden = model.update_state(0, constant_sum + new_node_sum, constant_sum)
        for layer, layer_adjacency in enumerate(later_adjacencies, 1):
            hidden = model.update_state(layer, layer_adjacency @ (hidden @ model.weights[layer]), hidden)
        return torch.nn.functional.cross_entropy(hidden, labels, reduction="sum")

    return compute_loss


def _find_best_words(
    gradient: torch.Tensor, new_features: torch.Tensor, max_word_count: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the rows and columns of the unset features with the largest positive gradient, for one step."""
    scores, word_indices = gradient.masked_fill(new_features > 0, 0).topk(max_word_count, dim=1)
    # Each row competes with only as many of its best words as it may still gain.
    remaining_word_counts = max_word_count - new_features.sum(1, keepdim=True)
    scores[torch.arange(max_word_count, device=scores.device) >= remaining_word_counts] = 0
    best = scores.flatten().topk(math.ceil(_WORDS_PER_STEP_AND_NODE * len(new_features)))
    flat_indices = best.indices[best.values > 0]
    return flat_indices // max_word_count, word_indices.flatten()[flat_indices]
