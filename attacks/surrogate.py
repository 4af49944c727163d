"""Surrogate models, which an attacker trains on the training labels to approximate the victim."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from graphtextack.benchmark import Graph, View
from graphtextack.benchmark.graphs.arrays import Floats, Ints
from graphtextack.benchmark.nn.convolutional import ConvolutionalModel
from graphtextack.benchmark.nn.gcn import GCNModel
from graphtextack.benchmark.nn.inference import predict_probabilities
from graphtextack.benchmark.nn.optimizer import Adam
from graphtextack.benchmark.nn.sparse import to_tensor

# The attacker has no validation labels for early stopping, so the number of epochs is fixed.
_EPOCH_COUNT = 200
_LEARNING_RATE = 0.01
_WEIGHT_DECAY = 5e-4
_GCN_DROPOUT = 0.5
_LINEAR_HIDDEN_WIDTH = 16
# Limits the memory of the score matrix in `find_best_nodes`.
_MAX_SCORES_PER_BATCH = 2**24


@dataclass(frozen=True)
class Surrogate:
    """A model that the attacker has trained.

    Attributes:
        model: The frozen model, in evaluation mode.
        graph: The clean graph, with the model's input features and without texts.
        labels: For each node, its label if it is a training node, and otherwise the predicted class.
    """

    model: ConvolutionalModel
    graph: Graph
    labels: Ints

    @classmethod
    def fit_linear(cls, view: View) -> Surrogate:
        """Train and return the linear model Â²XW, with 16 hidden units, on the embeddings of `view`.

        The model has no bias, so the embeddings are centred.
        """
        features = center_features(view.embeddings)
        model = ConvolutionalModel([features.shape[1], _LINEAR_HIDDEN_WIDTH, view.num_classes])
        return cls.fit(view, model, features)

    @classmethod
    def fit_gcn(cls, view: View, features: Floats, hidden_widths: tuple[int, ...] = (64,)) -> Surrogate:
        """Train and return a GCN with `hidden_widths` on the graph of `view`, with `features` as its input."""
        model = GCNModel([features.shape[1], *hidden_widths, view.num_classes], _GCN_DROPOUT)
        return cls.fit(view, model, features)

    @classmethod
    def fit(cls, view: View, model: ConvolutionalModel, features: Floats) -> Surrogate:
        """Train `model` in place for 200 epochs, and return it as a surrogate.

        Args:
            view: Supplies the edges, the training labels and the device.
            model: An untrained model.
            features: The model's input, of shape (nodes, features).
        """
        graph = view.graph.without_texts().with_features(features)
        compute_train_logits = model.to(view.device).restrict_to_nodes(graph, view.train_nodes)
        optimizer = Adam(model.parameters(), _LEARNING_RATE, _WEIGHT_DECAY)
        train_labels = to_tensor(view.train_labels, view.device)
        for _ in range(_EPOCH_COUNT):
            loss = torch.nn.functional.cross_entropy(compute_train_logits(), train_labels)
            optimizer.apply_gradient_step(loss)

        model.eval().requires_grad_(False)
        labels = predict_probabilities(model, graph).argmax(1)
        labels[view.train_nodes] = view.train_labels
        return cls(model, graph, labels)

    @cached_property
    def node_logits(self) -> Floats:
        """XW of a linear surrogate: each node's logits before propagation, of shape (nodes, classes)."""
        return self.graph.x @ torch.linalg.multi_dot(list(self.model.weights)).cpu().numpy()


def center_features(features: Floats) -> Floats:
    """Return a copy of `features`, of shape (nodes, features), in which each column has a mean of zero."""
    return features - features.mean(0)


def find_best_nodes(features: Floats, query_vectors: Floats, *, nearest: bool) -> Ints:
    """Return, for each row of `query_vectors`, the index of the best-matching row of `features`.

    The best match has the smallest Euclidean distance if `nearest` is true, and otherwise the largest dot product.
    """
    # Minimising |q - f|² over f is the same as maximising q·f - |f|²/2.
    norm_penalties = (features * features).sum(1) / 2 if nearest else 0
    batch_size = max(1, _MAX_SCORES_PER_BATCH // len(features))
    best_nodes = [
        (query_vectors[start : start + batch_size] @ features.T - norm_penalties).argmax(1)
        for start in range(0, len(query_vectors), batch_size)
    ]
    return np.concatenate(best_nodes)
