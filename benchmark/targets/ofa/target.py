"""The One-for-All targets: their prompts and training recipes."""

from __future__ import annotations

from typing import NamedTuple, Self

import torch
from pydantic import Field

import graphtextack.benchmark.targets.ofa.engine  # noqa: F401 (registers the model's query engine)
from graphtextack.benchmark.contracts.target import Target, Task
from graphtextack.benchmark.graphs.arrays import Floats
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.graphs.supervision import Supervision
from graphtextack.benchmark.nn.dropout import Dropout
from graphtextack.benchmark.nn.optimizer import Adam
from graphtextack.benchmark.nn.sparse import get_device, to_tensor
from graphtextack.benchmark.nn.training import is_validation_epoch, train_epochs
from graphtextack.benchmark.targets.ofa.model import OneForAllModel, PromptRow, split_into_batches

# The maximum number of training nodes from which the statistics of batch normalization are computed.
_CALIBRATION_NODE_COUNT = 512


class _PromptNouns(NamedTuple):
    """The terms for a node, a class and an edge in the prompts of a data set."""

    node: str
    category: str
    edge: str


_DEFAULT_NOUNS = _PromptNouns("text", "category", "link")
_CITATION_NOUNS = _PromptNouns("paper title and abstract", "literature category", "citation")
_CO_CITATION_NOUNS = _CITATION_NOUNS._replace(edge="co-citation")
_NOUNS_BY_DATASET = {
    "cora": _CO_CITATION_NOUNS,
    "citeseer": _CITATION_NOUNS,
    "pubmed": _CO_CITATION_NOUNS,
    "ogbn-arxiv": _CITATION_NOUNS,
    "wikics": _PromptNouns("wikipedia entry", "wikipedia entry category", "page link"),
    "ogbn-products": _PromptNouns("product name and description", "product category", "co-purchase"),
}


class OneForAll(Target):
    """One-for-All (Liu et al. 2024) at a reduced width, for training on a CPU.

    A node is classified in its 2-hop subgraph, joined through a prompt node to one node per class. Nodes
    and edge types are described in text and encoded by one frozen encoder. A head scores each class node,
    and is trained by binary cross-entropy; probabilities are the softmax of those scores.

    Adaptations:
    - A hop with more than `per_hop` new nodes keeps a fixed sample, chosen by hashing the nodes' content.
      The authors resample on every access, and that noise would exceed the effect of a query.
    - The width is 64. At that width the network overfits 140 labels, so it trains for longer, in smaller
      batches, with dropout on its inputs and on entire nodes. `ofa-published` has the authors' size and recipe.
    - Vectors are centred and scaled, since e5's embeddings have nearly the same direction. Batch normalization
      takes its final statistics from one pass without dropout.
    - The encoder is e5-small-v2. The authors' is `sentence-transformers/multi-qa-distilbert-cos-v1`.
    - A class is described by its name alone. In a graph without text, classes and prompts are random vectors.
    - Like every target, it keeps the weights of the best validation accuracy.
    """

    name = "ofa"

    epochs: int = Field(100, ge=1)
    learning_rate: float = Field(0.002, gt=0)
    weight_decay: float = Field(0.0, ge=0)
    depth: int = Field(5, ge=1, le=32)
    width: int = Field(64, ge=1, le=16384)
    dropout: float = Field(0.0, ge=0, lt=1)
    input_dropout: float = Field(0.8, ge=0, lt=1)
    node_dropout: float = Field(0.3, ge=0, lt=1)
    jump: bool = False
    per_hop: int = Field(100, ge=1, le=10000)
    batch_size: int = Field(40, ge=1)
    halve_every: int = Field(40, ge=1)

    def resolve_dataset_defaults(self, dataset: str) -> Self:
        """Return this target with the node prompt for the registry name `dataset` as its default prefix."""
        if self.prefix is not None:
            return self
        nouns = _NOUNS_BY_DATASET.get(dataset, _DEFAULT_NOUNS)
        return self.model_copy(update={"prefix": f"feature node. {nouns.node}: "})

    def build(self, task: Task) -> torch.nn.Module:
        """Return an untrained `OneForAllModel` for `task`."""
        return OneForAllModel(
            _create_prompt_embeddings(task),
            width=self.width,
            depth=self.depth,
            dropout=self.dropout,
            use_jumping_knowledge=self.jump,
            max_nodes_per_hop=self.per_hop,
        )

    def train(self, model: torch.nn.Module, graph: Graph, supervision: Supervision) -> None:
        """Train `model` on mini-batches of subgraphs of `graph`, with the labels in `supervision`.

        The loss is the binary cross-entropy of each class node, and the learning rate is halved every
        `halve_every` epochs.
        """
        assert isinstance(model, OneForAllModel)
        device = get_device(model)
        sampler = model.create_sampler(graph)
        train_labels = to_tensor(supervision.train_labels, device)
        one_hot_labels = torch.eye(supervision.num_classes, device=device)[train_labels]
        input_dropout = Dropout(self.input_dropout)

        def add_noise(x: torch.Tensor) -> torch.Tensor:
            x = input_dropout(x)
            node_mask = torch.rand(len(x), 1, device=device) >= self.node_dropout
            return x * node_mask

        def run_epoch(epoch: int, optimizer: Adam) -> None:
            halving_count = (epoch - 1) // self.halve_every
            optimizer.learning_rate = self.learning_rate / 2**halving_count
            order = torch.randperm(len(train_labels)).numpy()
            for indices in split_into_batches(order, self.batch_size):
                batch = sampler.sample_batch(supervision.train_nodes[indices])
                inputs = model.project_features(to_tensor(graph.x[batch.unique_nodes], device), add_noise)
                logits = model.score_classes(inputs, batch, prune_rows=False)
                loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, one_hot_labels[indices])
                optimizer.apply_gradient_step(loss)
            if is_validation_epoch(epoch, self):
                batch = sampler.sample_batch(supervision.train_nodes[order[:_CALIBRATION_NODE_COUNT]])
                inputs = model.project_features(to_tensor(graph.x[batch.unique_nodes], device))
                model.calibrate_batch_norm(inputs, batch)

        train_epochs(model, graph, supervision, self, run_epoch)


class PublishedOneForAll(OneForAll):
    """One-for-All at its published size and recipe: 5 layers of width 768. A GPU is recommended."""

    name = "ofa-published"

    epochs: int = Field(50, ge=1)
    learning_rate: float = Field(0.0001, gt=0)
    width: int = Field(768, ge=1, le=16384)
    input_dropout: float = Field(0.0, ge=0, lt=1)
    node_dropout: float = Field(0.0, ge=0, lt=1)
    batch_size: int = Field(128, ge=1)
    halve_every: int = Field(15, ge=1)


def _create_prompt_embeddings(task: Task) -> Floats:
    """Return the embeddings that `PromptRow` indexes. They are random if `task` has no text encoder."""
    if task.encode is None:
        random_vectors = torch.randn(PromptRow.FIRST_CLASS + task.num_classes, task.num_features)
        return torch.nn.functional.normalize(random_vectors).numpy()
    nouns = _NOUNS_BY_DATASET.get(task.dataset, _DEFAULT_NOUNS)
    class_prompts = [f"prompt node. {nouns.category}: {name.replace('_', ' ')}" for name in task.class_names]
    return task.encode(
        [
            f"feature edge. {nouns.edge}",
            "prompt edge.",
            f"prompt node. node classification on the {nouns.category}",
            *class_prompts,
        ]
    )
