"""The defense contract."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from graphtextack.benchmark.contracts.component import Component
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.runtime.errors import ConfigError

if TYPE_CHECKING:
    import numpy as np
    import torch

    from graphtextack.benchmark.contracts.target import Target, Task
    from graphtextack.benchmark.graphs.supervision import Supervision


# The registry name of the undefended victim.
NO_DEFENSE = "none"


class RelaxedGraph(NamedTuple):
    """A smooth approximation of a filter's output. Only its gradient reaches the victim's logits.

    Attributes:
        x: The output features. With None, the backward pass treats a change of the features as the identity.
        log_weights: The logarithm of the weight of each input edge, of shape (edge_count,). It must be finite,
            also for a removed edge. None if the weights do not depend on the features.
    """

    x: torch.Tensor | None = None
    log_weights: torch.Tensor | None = None


class GraphFilter(ABC):
    """A fitted transformation of the model's input graph.

    It may store parameters and global statistics, but no data about individual nodes or edges. Each query
    through it costs a full pass, unless it is an `EdgeFilter`.
    """

    @abstractmethod
    def apply(self, graph: Graph) -> Graph:
        """Return a graph with the nodes of `graph`, in the same order, and any edges, weights or features.

        `graph` has features and no texts, and must not be modified.
        """

    def relax_graph(self, x: torch.Tensor, us: torch.Tensor, vs: torch.Tensor) -> RelaxedGraph:
        """Return a smooth approximation of `apply`, computed with torch, for white-box attacks. It is optional.

        Without it the victim's differentiable form is straight-through: the filter's output graph is a constant.
        An `EdgeFilter` overrides `relax_weights` instead.

        Args:
            x: The features, of shape (node_count, num_features).
            us: One endpoint of each edge, of shape (edge_count,). Each edge occurs in one direction.
            vs: The other endpoint, likewise.
        """
        return RelaxedGraph()


def apply_graph_filter(graph_filter: GraphFilter, graph: Graph) -> Graph:
    """Return the output of `graph_filter` for `graph`. Raises `ConfigError` unless it has the same nodes."""
    filtered_graph = graph_filter.apply(graph.without_texts())
    if not isinstance(filtered_graph, Graph) or filtered_graph.num_nodes != graph.num_nodes:
        raise ConfigError(
            f"{type(graph_filter).__name__}.apply must return a Graph with the same {graph.num_nodes} nodes"
        )
    return filtered_graph


class Defense(Component):
    """The base class of defenses.

    Set `name`, and override any of `fit` (to filter the graph), `build` (to change the model) and `train` (to
    change the training). A defense cannot identify the scored nodes or the injected ones, whose indices are
    interleaved at random with those of the original nodes.

    Attributes:
        local: False if one new node can change predictions anywhere in the graph, so that each query would
            cost a full pass. Attacks are then replayed from the undefended victim.
        is_differentiable: False if the model from `build` has no gradient with respect to the features.
            Adaptive gradient attacks are then skipped. A filter needs no gradient.
    """

    kind = "defense"
    local: ClassVar[bool] = True
    is_differentiable: ClassVar[bool] = True

    def skip_reason(self, graph: Graph, target: Target) -> str | None:
        """Return the reason why the defense cannot be applied to `target` on `graph`, or None if it can.

        This is called while the grid is planned, before any encoding or training.
        """
        return None

    def fit(self, graph: Graph, supervision: Supervision, rng: np.random.Generator) -> GraphFilter | None:
        """Return a filter that is applied to every input graph of the model, or None for no filter.

        Args:
            graph: The victim's training graph, with features and without texts. It may be perturbed.
            supervision: The training and validation nodes, with their labels.
            rng: The generator from which all randomness must be drawn.
        """
        return None

    def build(self, target: Target, task: Task) -> torch.nn.Module:
        """Return a new, untrained model for `task`. The default is the model of `target`."""
        return target.build(task)

    def train(self, target: Target, model: torch.nn.Module, graph: Graph, supervision: Supervision) -> None:
        """Train `model` in place. The global generators of torch and NumPy are seeded.

        Args:
            target: The target, whose training is the default.
            model: The result of `build`, on the run's device.
            graph: The training graph after the filter, with features and without texts.
            supervision: The training and validation nodes, with their labels.
        """
        target.train(model, graph, supervision)
