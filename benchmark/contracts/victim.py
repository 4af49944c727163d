"""The victim contract: a fitted classifier that the harness attacks and scores."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Protocol, runtime_checkable

if TYPE_CHECKING:
    import torch

    from graphtextack.benchmark.contracts.defense import Defense
    from graphtextack.benchmark.contracts.query_engine import QueryEngine
    from graphtextack.benchmark.contracts.target import Task
    from graphtextack.benchmark.graphs.arrays import Floats, Ints
    from graphtextack.benchmark.graphs.graph import Graph
    from graphtextack.benchmark.graphs.supervision import Supervision


class Capability(StrEnum):
    """What a target supports beyond predictions and queries. A run that needs a missing one is skipped."""

    # Fitting on a perturbed graph or with a defense: the poisoning settings, and every defense.
    RETRAINING = "retraining"
    # Attacks with the access `gradients`. The victim must be a `DifferentiableVictim`.
    GRADIENTS = "gradients"
    # Attacks with the access `embeddings`.
    EMBEDDINGS = "embeddings"


@runtime_checkable
class Victim(Protocol):
    """A fitted node classifier, with its defense if it has one."""

    def predict_probabilities(self, graph: Graph, nodes: Ints | None = None) -> Floats:
        """Return the class probabilities of `nodes` in `graph`, with shape (len(nodes), num_classes).

        `graph` has features. If `nodes` is None, the result has a row for every node.
        """

    def create_query_engine(self, graph: Graph, extra_node_capacity: int) -> QueryEngine:
        """Return an engine for queries on `graph`, to which at most `extra_node_capacity` nodes are added.

        `FullGraphEngine(self.predict_probabilities, graph)` is exact for any victim.
        """


@runtime_checkable
class DifferentiableVictim(Victim, Protocol):
    """A victim whose target has `Capability.GRADIENTS`."""

    def create_differentiable_module(self) -> torch.nn.Module:
        """Return a private copy of the victim, with its defense, whose `forward(x, edge_index)` returns logits.

        The module may have `compute_edge_log_weights` and `is_straight_through`, as in `WhiteBoxAccess`.
        """


@dataclass(frozen=True)
class FitRequest:
    """The inputs of one training.

    Attributes:
        graph: The training graph, with features. It may be perturbed.
        supervision: The training and validation nodes, with their labels.
        task: The feature width and the classes.
        defense: The run's defense.
        train_module: The default training. It fits `defense`, builds the target's torch module and trains
            it, using the weight cache where that is valid.
    """

    graph: Graph
    supervision: Supervision
    task: Task
    defense: Defense
    train_module: Callable[[], Victim]
