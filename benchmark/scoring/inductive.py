"""The inputs of inductive training, which contain no test node."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from graphtextack.benchmark.graphs.arrays import freeze_array
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.graphs.supervision import Supervision


def create_inductive_inputs(graph: Graph, supervision: Supervision) -> tuple[Graph, Supervision]:
    """Return the graph and the supervision for training on `graph` with `supervision` inductively.

    The graph has the training and validation nodes, and only the edges between training nodes. The
    supervision's `validation_graph` has the same nodes and all edges between them.
    """
    nodes = np.union1d(supervision.train_nodes, supervision.validation_nodes)
    train_nodes = freeze_array(np.searchsorted(nodes, supervision.train_nodes))
    validation_nodes = freeze_array(np.searchsorted(nodes, supervision.validation_nodes))
    induced_edges = graph.edges[np.isin(graph.edges, nodes).all(axis=1)]
    validation_graph = Graph.from_edges(
        len(nodes),
        np.searchsorted(nodes, induced_edges),
        texts=None if graph.texts is None else [graph.texts[node] for node in nodes.tolist()],
        features=graph.x[nodes],
    )
    is_train_edge = np.isin(validation_graph.edges, train_nodes).all(axis=1)
    return validation_graph.with_edges(validation_graph.edges[is_train_edge]), replace(
        supervision,
        train_nodes=train_nodes,
        validation_nodes=validation_nodes,
        validation_graph=validation_graph,
    )
