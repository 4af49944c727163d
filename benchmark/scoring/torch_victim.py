"""The victim that the default training produces."""

from __future__ import annotations

import copy
from dataclasses import dataclass

import torch

from graphtextack.benchmark.contracts.defense import GraphFilter, apply_graph_filter
from graphtextack.benchmark.contracts.edge_filter import EdgeFilter
from graphtextack.benchmark.contracts.query_engine import QueryEngine
from graphtextack.benchmark.contracts.victim import Victim
from graphtextack.benchmark.graphs.arrays import Floats, Ints
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.nn.inference import predict_probabilities, takes_edge_weights
from graphtextack.benchmark.nn.interface import adapt_model
from graphtextack.benchmark.oracle.engines.factory import create_local_engine
from graphtextack.benchmark.oracle.engines.filtered import FilteredEngine
from graphtextack.benchmark.oracle.engines.full_graph import FullGraphEngine
from graphtextack.benchmark.runtime.errors import ConfigError
from graphtextack.benchmark.scoring.filtered_model import FilteredModel


@dataclass(frozen=True)
class TorchVictim:
    """A trained torch `model`, preceded by its defense's `graph_filter` if there is one."""

    model: torch.nn.Module
    graph_filter: GraphFilter | None = None

    def predict_probabilities(self, graph: Graph, nodes: Ints | None = None) -> Floats:
        """Return the class probabilities of `nodes`, by default all nodes, in `graph` after the filter."""
        return predict_probabilities(self.model, self.apply_filter(graph), nodes)

    def create_query_engine(self, graph: Graph, extra_node_capacity: int) -> QueryEngine:
        """Return the fastest exact engine on `graph`, to which at most `extra_node_capacity` nodes are added."""
        engine: QueryEngine | None = None
        if self.graph_filter is None:
            engine = create_local_engine(self.model, graph, extra_node_capacity)
        elif isinstance(self.graph_filter, EdgeFilter):
            model_engine = create_local_engine(self.model, self.apply_filter(graph), extra_node_capacity)
            if model_engine is not None:
                engine = FilteredEngine(self.graph_filter, model_engine, graph, extra_node_capacity)
        return engine or FullGraphEngine(self.predict_probabilities, graph)

    def create_differentiable_module(self) -> torch.nn.Module:
        """Return a copy of the filter and the model, whose logits are exact and whose gradient is smooth.

        If the model has the method `enable_relaxation`, it is called on the copy.
        """
        model = copy.deepcopy(self.model)
        if enable_relaxation := getattr(model, "enable_relaxation", None):
            enable_relaxation()
        if self.graph_filter is None:
            return adapt_model(model)
        return FilteredModel(model, copy.deepcopy(self.graph_filter))

    def apply_filter(self, graph: Graph) -> Graph:
        """Return the model's input for `graph`. The filter gets the edges and the features, without the texts."""
        if self.graph_filter is None:
            return graph
        filtered_graph = apply_graph_filter(self.graph_filter, graph)
        if filtered_graph.weights is not None and not takes_edge_weights(self.model):
            raise ConfigError(
                f"the defense weights edges, but {type(self.model).__name__} takes no `edge_weight`, or ignores it"
            )
        return filtered_graph


def require_torch_victim(victim: Victim) -> TorchVictim:
    """Return `victim` for code that inspects its model or filter. Raises `ConfigError` if it has neither."""
    if not isinstance(victim, TorchVictim):
        raise ConfigError(f"the target's victim must have a torch module, got a {type(victim).__name__}")
    return victim
