"""Selection of the local query engine for a model's class."""

from __future__ import annotations

from functools import singledispatch

import torch

from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.nn.convolutional import ConvolutionalModel
from graphtextack.benchmark.nn.inference import get_declared_hops
from graphtextack.benchmark.nn.message_passing import LayeredModel
from graphtextack.benchmark.oracle.engines.base import LocalEngine
from graphtextack.benchmark.oracle.engines.gcn import IncrementalGCNEngine
from graphtextack.benchmark.oracle.engines.layerwise import LayerwiseEngine
from graphtextack.benchmark.oracle.engines.subgraph import SubgraphEngine


@singledispatch
def create_local_engine(model: torch.nn.Module, graph: Graph, extra_node_capacity: int) -> LocalEngine | None:
    """Return an engine that evaluates queries to `model` on `graph` without a full pass, or None.

    At most `extra_node_capacity` nodes are added. A target registers an engine for its own model with
    `create_local_engine.register(ModelClass, EngineClass)`.
    """
    hops = get_declared_hops(model)
    if hops is None:
        return None
    return SubgraphEngine(model, hops, graph, extra_node_capacity)


create_local_engine.register(ConvolutionalModel, IncrementalGCNEngine)
create_local_engine.register(LayeredModel, LayerwiseEngine)
