"""The labels that training may read."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from graphtextack.benchmark.graphs.arrays import Ints
    from graphtextack.benchmark.graphs.graph import Graph


@dataclass(frozen=True)
class Supervision:
    """The labels that training may read. It holds no test label.

    Attributes:
        train_nodes: Shape (train_count,). Node indices.
        train_labels: Shape (train_count,). The class of each of `train_nodes`, from 0 to `num_classes` - 1.
        validation_nodes: Shape (validation_count,). Node indices, for model selection.
        validation_labels: Shape (validation_count,). The class of each of `validation_nodes`.
        num_classes: The number of classes in the data set.
        validation_graph: In inductive training, the graph to validate on. It has the training graph's nodes, and
            also the edges of the validation nodes. None means the training graph.
    """

    train_nodes: Ints
    train_labels: Ints
    validation_nodes: Ints
    validation_labels: Ints
    num_classes: int
    validation_graph: Graph | None = None
