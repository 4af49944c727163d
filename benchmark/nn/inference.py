"""Inference on a graph, by the fastest method that the model supports."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from graphtextack.benchmark.graphs.arrays import Floats, Ints
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.nn.functional import compute_softmax
from graphtextack.benchmark.nn.interface import compute_logits, get_interface
from graphtextack.benchmark.nn.sparse import get_device, to_tensor
from graphtextack.benchmark.runtime.errors import ConfigError

# Computes the logits, of shape (node_count, class_count), of fixed nodes of a fixed graph. Each call uses the
# model's current weights and mode, so one function serves a whole training.
LogitsFunction = Callable[[], torch.Tensor]


class NodeSubsetModel(torch.nn.Module, ABC):
    """A model that can compute the logits of a subset of the nodes without computing the others.

    Attributes:
        uses_edge_weights: Whether edge weights affect the output.
    """

    uses_edge_weights = True

    @abstractmethod
    def restrict_to_nodes(self, graph: Graph, nodes: Ints) -> LogitsFunction:
        """Return a function that equals `forward(...)[nodes]` on `graph`, under the weights and mode at its call.

        `nodes` has shape (node_count,), and its entries are distinct.
        """


def takes_edge_weights(model: torch.nn.Module) -> bool:
    """Return whether edge weights affect the output of `model`.

    This is known from the harness's probing, or from a `NodeSubsetModel`'s declaration. Otherwise it is False.
    """
    if interface := get_interface(model):
        return interface.uses_edge_weights
    return isinstance(model, NodeSubsetModel) and model.uses_edge_weights


def get_declared_hops(model: torch.nn.Module) -> int | None:
    """Return the attribute `hops` of `model`, its number of message-passing rounds, or None if it has none.

    Raises `ConfigError` if the attribute is not a non-negative integer.
    """
    hops = getattr(model, "hops", None)
    if hops is not None and (not isinstance(hops, int) or hops < 0):
        raise ConfigError(f"{type(model).__name__}.hops must be a non-negative integer, got {hops!r}")
    return hops


def create_full_pass(model: torch.nn.Module, graph: Graph) -> LogitsFunction:
    """Return a function that calls the `forward` of `model` on all of `graph`: the reference for faster methods."""
    device = get_device(model)
    x = to_tensor(graph.x, device)
    edge_index = to_tensor(graph.edge_index, device)
    edge_weight = None if graph.weights is None else to_tensor(graph.weights, device)
    return partial(compute_logits, model, x, edge_index, edge_weight)


def create_logits_function(model: torch.nn.Module, graph: Graph, nodes: Ints) -> LogitsFunction:
    """Return a differentiable function for the logits of `nodes`, of shape (node_count, class_count).

    Args:
        model: A `NodeSubsetModel` computes only what `nodes` depend on. Any other model runs a full pass.
        graph: A graph with features.
        nodes: Shape (node_count,). Distinct node indices.
    """
    if isinstance(model, NodeSubsetModel):
        return model.restrict_to_nodes(graph, nodes)
    compute_all_logits = create_full_pass(model, graph)
    node_index = to_tensor(nodes, get_device(model))
    return lambda: compute_all_logits()[node_index]


def predict_probabilities(model: torch.nn.Module, graph: Graph, nodes: Ints | None = None) -> Floats:
    """Return the class probabilities of `nodes`, of shape (node_count, class_count).

    Args:
        model: A model that is already in evaluation mode.
        graph: A graph with features.
        nodes: Shape (node_count,). Distinct node indices. None selects every node.
    """
    if nodes is None:
        nodes = np.arange(graph.num_nodes)
    with torch.no_grad():
        logits = create_logits_function(model, graph, nodes)()
        return compute_softmax(logits)
