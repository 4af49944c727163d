import numpy as np
import pytest

from graphtextack.attacks.injection.adaptive_pgd.influence import InfluenceModel
from graphtextack.attacks.injection.adaptive_pgd.layout import Layout
from graphtextack.benchmark import Graph
from graphtextack.benchmark.nn.sparse import normalize_adjacency


def test_influence_of_non_adjacent_endpoints_equals_squared_normalized_adjacency():
    graph = Graph.from_edges(7, [(0, 1), (1, 2), (1, 3), (3, 4), (4, 5)], features=np.ones((7, 1)))
    scored_nodes = np.array([5, 0, 1, 3, 6])
    layout = Layout((np.array([1, 4, 6]),), np.array([0]))
    adjacency = normalize_adjacency(graph.append_nodes(np.ones((1, 1)), layout.create_edges(7)))
    expected = (adjacency @ adjacency).toarray()[7, scored_nodes]
    model = InfluenceModel(graph, scored_nodes)

    assert model.compute_node_influence(layout).toarray()[0] == pytest.approx(expected)
    assert model.compute_edge_influence(3)[layout.endpoints].sum(0) == pytest.approx(expected)
