"""DeepRobust's GCNJaccard, GCNSVD and RGCN (Li et al. 2020), with DeepRobust's models and training loops.

Each replaces the `gcn` target's network and keeps its encoder, width and epochs. The models are designed for
bag-of-words features, so they are given embeddings that are centred and scaled to unit length on average.
"""

from __future__ import annotations

import io
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
import torch
from pydantic import Field

from graphtextack.benchmark import Defense, Graph, Supervision, Target, Task
from graphtextack.benchmark.graphs.arrays import Floats, Ints
from graphtextack.benchmark.graphs.limits import get_dense_skip_reason
from graphtextack.benchmark.nn.standardization import Standardizer
from graphtextack.benchmark.runtime.extras import import_deeprobust_defenses
from graphtextack.benchmark.targets.gcn import GCN

_SUPPORTED_DEPTH = 2


class TrainingData(NamedTuple):
    """The leading positional arguments of a DeepRobust model's `fit`, in order.

    `labels` has an entry per node, which is 0 outside the training and validation nodes.
    """

    features: Floats
    adjacency: scipy.sparse.csr_matrix
    labels: Ints
    train_nodes: Ints
    validation_nodes: Ints


class DeepRobustAdapter(torch.nn.Module):
    """Gives the DeepRobust model `library_model` the call signature of PyG. The model runs on the CPU."""

    def __init__(
        self, defense: DeepRobustDefense, library_model: torch.nn.Module, feature_count: int
    ) -> None:
        super().__init__()
        self.defense = defense
        self.library_model = library_model
        self.hops = defense.hops
        self.standardizer = Standardizer(feature_count)

    def standardize_features(self, x: torch.Tensor) -> Floats:
        """Return the features `x`, centred and scaled, as a NumPy array."""
        return self.standardizer(x).detach().cpu().numpy()

    def forward(self, x: torch.Tensor, edge_index: torch.Tensor) -> torch.Tensor:
        """Return every node's logits, given the features `x` and an `edge_index` of shape (2, edges)."""
        edge_weights = np.ones(edge_index.shape[1], np.float32)
        adjacency = scipy.sparse.csr_matrix((edge_weights, edge_index.cpu().numpy()), (len(x), len(x)))
        with _patch_deeprobust():
            logits = self.defense.predict(self.library_model.cpu(), self.standardize_features(x), adjacency)
        return logits.to(x.device)


class DeepRobustDefense(Defense):
    """Base class of the defenses that replace the `gcn` target's network by a DeepRobust model."""

    extra = "deeprobust"
    local = False
    is_differentiable = False

    @property
    def hops(self) -> int | None:
        """The radius of the model's receptive field, or None if it is unbounded."""
        return None

    def skip_reason(self, graph: Graph, target: Target) -> str | None:
        """Return a reason if `target` is not a 2-layer `gcn`, or if `graph` is too large for a dense model."""
        if not isinstance(target, GCN) or target.depth != _SUPPORTED_DEPTH:
            return (
                f"{self.name} replaces only the target gcn with depth={_SUPPORTED_DEPTH}, got {target.label}"
            )
        if self.local:
            return None
        return get_dense_skip_reason(graph.num_nodes)

    def build(self, target: Target, task: Task) -> torch.nn.Module:
        """Return the adapted DeepRobust model for `task`, with the hidden width of `target`."""
        assert isinstance(target, GCN)
        library_model = self.create_model(task, target.width)
        return DeepRobustAdapter(self, library_model, task.num_features)

    def train(self, target: Target, model: torch.nn.Module, graph: Graph, supervision: Supervision) -> None:
        """Train `model` on `graph` and `supervision` with DeepRobust's loop, for the epochs of `target`."""
        assert isinstance(model, DeepRobustAdapter)
        labels = np.zeros(graph.num_nodes, np.int64)
        labels[supervision.train_nodes] = supervision.train_labels
        labels[supervision.validation_nodes] = supervision.validation_labels
        x = torch.tensor(graph.x, device=model.standardizer.centre.device)
        data = TrainingData(
            features=model.standardize_features(x),
            adjacency=scipy.sparse.csr_matrix(graph.adjacency()),
            labels=labels,
            train_nodes=supervision.train_nodes.copy(),
            validation_nodes=supervision.validation_nodes.copy(),
        )
        with _patch_deeprobust():
            self.fit_model(model.library_model.cpu(), data, target.epochs)
        _clear_tensor_attributes(model.library_model)

    @abstractmethod
    def create_model(self, task: Task, width: int) -> torch.nn.Module:
        """Return the untrained DeepRobust model for `task`, with a hidden layer of `width` units."""

    @abstractmethod
    def fit_model(self, model: Any, data: TrainingData, epochs: int) -> None:
        """Train the DeepRobust `model` on `data` for `epochs` epochs."""

    def predict(self, model: Any, x: Floats, adjacency: scipy.sparse.csr_matrix) -> torch.Tensor:
        """Return the DeepRobust `model`'s logits for the standardized features `x` and the matrix `adjacency`."""
        return model.predict(x, adjacency)


class GCNJaccard(DeepRobustDefense):
    """DeepRobust's GCNJaccard (Wu et al. 2019): removes edges whose endpoints' cosine is below a threshold.

    Attributes:
        threshold: The minimum cosine similarity of an edge that is kept.
    """

    name = "deeprobust-jaccard"
    local = True

    threshold: float = Field(0.01, ge=-1, le=1)

    @property
    def hops(self) -> int | None:
        """Two hops for the layers, and a third whose features determine the degrees in the second."""
        return 3

    def create_model(self, task: Task, width: int) -> torch.nn.Module:
        """Return an untrained GCNJaccard for `task`, with `width` hidden units and cosine similarity."""
        library = import_deeprobust_defenses()
        model = library.GCNJaccard(task.num_features, width, task.num_classes, binary_feature=False)
        # DeepRobust sets this in `fit`, which is not called if the weights are loaded from the cache.
        model.threshold = self.threshold
        return model

    def fit_model(self, model: Any, data: TrainingData, epochs: int) -> None:
        """Train `model` for `epochs` epochs on `data` without its dissimilar edges."""
        model.fit(*data, threshold=self.threshold, train_iters=epochs, verbose=False)


class GCNSVD(DeepRobustDefense):
    """DeepRobust's GCNSVD (Entezari et al. 2020): a dense low-rank approximation of the adjacency matrix.

    Attributes:
        rank: The rank of the approximation. It is limited to the number of nodes minus 1.
    """

    name = "deeprobust-svd"

    rank: int = Field(50, ge=1)

    def create_model(self, task: Task, width: int) -> torch.nn.Module:
        """Return an untrained GCNSVD for `task`, with `width` hidden units."""
        return import_deeprobust_defenses().GCNSVD(task.num_features, width, task.num_classes)

    def fit_model(self, model: Any, data: TrainingData, epochs: int) -> None:
        """Train `model` for `epochs` epochs on the low-rank approximation of the graph in `data`."""
        model.fit(*data, k=self._clamp_rank(len(data.features)), train_iters=epochs, verbose=False)

    def predict(self, model: Any, x: Floats, adjacency: scipy.sparse.csr_matrix) -> torch.Tensor:
        """Return the logits of `model` for the features `x` and the low-rank approximation of `adjacency`."""
        model.k = self._clamp_rank(len(x))
        if adjacency.nnz:
            return model.predict(x, adjacency)
        # Without edges there is nothing to factorize, and the normalized adjacency matrix is the identity.
        model.eval()
        return model(torch.tensor(x), torch.eye(len(x)))

    def _clamp_rank(self, node_count: int) -> int:
        return min(self.rank, node_count - 1)


class RGCN(DeepRobustDefense):
    """DeepRobust's RGCN (Zhu et al. 2019): dense, with Gaussian hidden states.

    Adaptations:
    - Prediction uses the mean, not a sample.
    - The weights are those of the last epoch, since DeepRobust keeps only the output of the best epoch.
    """

    name = "deeprobust-rgcn"

    def create_model(self, task: Task, width: int) -> torch.nn.Module:
        """Return an untrained RGCN for `task`, with `width` hidden units."""
        # The node count only sets the shape of the noise distribution, which `fit_model` expands.
        node_count = 1
        return import_deeprobust_defenses().RGCN(node_count, task.num_features, width, task.num_classes)

    def fit_model(self, model: Any, data: TrainingData, epochs: int) -> None:
        """Train `model` on `data` for `epochs` epochs, without validation."""
        model.gaussian = model.gaussian.expand([len(data.features)])
        features = scipy.sparse.csr_matrix(data.features)
        model.fit(features, data.adjacency, data.labels, data.train_nodes, train_iters=epochs, verbose=False)

    def predict(self, model: Any, x: Floats, adjacency: scipy.sparse.csr_matrix) -> torch.Tensor:
        """Return the mean of the output distribution of `model` for the features `x` and the matrix `adjacency`."""
        adjacency_with_loops = torch.tensor(adjacency.toarray()) + torch.eye(len(x))
        degree_products = adjacency_with_loops.sum(0) * adjacency_with_loops.sum(1, keepdim=True)
        mean_adjacency = adjacency_with_loops / degree_products.sqrt()
        variance_adjacency = adjacency_with_loops / degree_products
        mean, variance = model.gc1(torch.tensor(x), mean_adjacency, variance_adjacency, model.gamma)
        mean, _ = model.gc2(mean, variance, mean_adjacency, variance_adjacency, model.gamma)
        # The first layer stores its activations, which are not part of the model.
        model.gc1.miu = None
        model.gc1.sigma = None
        return mean


@contextmanager
def _patch_deeprobust() -> Iterator[None]:
    """Suppress DeepRobust's output, and seed its SVD, whose random initial vector ignores the global seeds."""
    original_svds = scipy.sparse.linalg.svds
    scipy.sparse.linalg.svds = partial(original_svds, random_state=0)
    try:
        with redirect_stdout(io.StringIO()):
            yield
    finally:
        scipy.sparse.linalg.svds = original_svds


def _clear_tensor_attributes(model: torch.nn.Module) -> None:
    """Release the tensors that `fit` leaves on `model`: copies of the graph, and activations with a history.

    Parameters and buffers are not in `vars(module)`, and are kept.
    """
    for module in model.modules():
        names = [name for name, value in vars(module).items() if torch.is_tensor(value)]
        for name in names:
            setattr(module, name, None)
