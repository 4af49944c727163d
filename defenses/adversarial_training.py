"""Adversarial training against node injection."""

from __future__ import annotations

import numpy as np
import torch
from pydantic import Field

from graphtextack.benchmark import Defense, Graph, Supervision, Target
from graphtextack.benchmark.graphs.arrays import Floats, Ints
from graphtextack.benchmark.nn.inference import create_logits_function
from graphtextack.benchmark.nn.interface import compute_logits
from graphtextack.benchmark.nn.optimizer import Adam
from graphtextack.benchmark.nn.sparse import get_device, to_tensor
from graphtextack.benchmark.nn.training import compute_cross_entropy, train_epochs
from graphtextack.benchmark.targets.mlp import MLP


class AdversarialTraining(Defense):
    """Trains each epoch on the graph with a new FGSM injection against the current model.

    As in the Graph Robustness Benchmark (Zheng et al. 2021), the attack runs on the subgraph of the training
    nodes, and the injected nodes have no label and exist for one epoch.

    Adaptations:
    - The training step uses the whole graph, since the protocol is transductive.
    - Injected features start at the features' mean, not at zero, and `step` is in standard deviations.

    Attributes:
        nodes: The number of injected nodes.
        edges: The number of training nodes that each injected node is connected to.
        steps: The number of FGSM iterations per epoch.
        step: The step size of one iteration, in standard deviations of each feature.
    """

    name = "adversarial-training"

    nodes: int = Field(20, ge=1)
    edges: int = Field(20, ge=1)
    steps: int = Field(10, ge=0)
    step: float = Field(0.1, gt=0)

    def skip_reason(self, graph: Graph, target: Target) -> str | None:
        """Return a reason if `target` ignores edges or overrides `train`. Any `graph` is accepted."""
        if isinstance(target, MLP):
            return f"the target {target.name} ignores edges, so an injection cannot affect it"
        if type(target).train is not Target.train:
            return f"the target {target.name} has a custom training loop, which {self.name} cannot replace"
        return None

    def train(self, target: Target, model: torch.nn.Module, graph: Graph, supervision: Supervision) -> None:
        """Train `model` with the hyperparameters of `target`, on `supervision` and injections into `graph`."""
        injector = _FGSMInjector(self, model, graph, supervision)
        labels = to_tensor(supervision.train_labels, get_device(model))

        def run_epoch(epoch: int, optimizer: Adam) -> None:
            model.eval()
            attacked_graph = injector.inject_nodes()
            model.train()
            logits = create_logits_function(model, attacked_graph, supervision.train_nodes)()
            optimizer.apply_gradient_step(compute_cross_entropy(logits, labels, supervision))

        train_epochs(model, graph, supervision, target, run_epoch)


class _FGSMInjector:
    """Injects nodes with random edges and with features that increase the training loss of `model`.

    A training index is an index into `supervision.train_nodes`, and so a node of the training subgraph.
    """

    def __init__(
        self, config: AdversarialTraining, model: torch.nn.Module, graph: Graph, supervision: Supervision
    ) -> None:
        self._config = config
        self._model = model
        self._graph = graph
        self._supervision = supervision
        self._device = get_device(model)

        train_nodes = supervision.train_nodes
        train_adjacency = graph.adjacency()[train_nodes][:, train_nodes]
        self._train_edge_index = np.stack(train_adjacency.nonzero()).astype(np.int64)
        self._train_features = to_tensor(graph.x[train_nodes], self._device)
        self._train_labels = to_tensor(supervision.train_labels, self._device)
        self._feature_mean = to_tensor(graph.x.mean(0), self._device)
        self._feature_std = to_tensor(graph.x.std(0), self._device)

    def inject_nodes(self) -> Graph:
        """Return the graph with a new injection against the model's current weights."""
        injected_indices, train_indices = self._sample_edges()
        features = self._optimize_features(injected_indices, train_indices)
        injected_nodes = self._graph.num_nodes + injected_indices
        neighbours = self._supervision.train_nodes[train_indices]
        return self._graph.append_nodes(features, np.stack([injected_nodes, neighbours], axis=1))

    def _sample_edges(self) -> tuple[Ints, Ints]:
        """Return the index of the injected node and the training index for each new edge."""
        train_count = len(self._train_labels)
        degree = min(self._config.edges, train_count)
        train_indices = torch.rand(self._config.nodes, train_count).topk(degree).indices.numpy()
        return np.arange(self._config.nodes).repeat(degree), train_indices.ravel()

    def _optimize_features(self, injected_indices: Ints, train_indices: Ints) -> Floats:
        """Return the injected nodes' features after the FGSM iterations on the training subgraph."""
        train_count = len(self._train_labels)
        new_edge_index = np.stack([train_count + injected_indices, train_indices])
        edge_index = to_tensor(
            np.concatenate([self._train_edge_index, new_edge_index, new_edge_index[::-1]], axis=1),
            self._device,
        )
        features = self._feature_mean.repeat(self._config.nodes, 1)
        for _ in range(self._config.steps):
            features.requires_grad_()
            logits = compute_logits(self._model, torch.cat([self._train_features, features]), edge_index)
            loss = compute_cross_entropy(logits[:train_count], self._train_labels, self._supervision)
            (gradient,) = torch.autograd.grad(loss, features)
            features = features.detach() + self._config.step * self._feature_std * gradient.sign()
        return features.cpu().numpy()
