import numpy as np
import pytest
from hypothesis import given

from factories import generate_graphs
from graphtextack.benchmark import Graph


def test_from_edges_drops_self_loops_and_duplicates():
    graph = Graph.from_edges(4, [(2, 0), (0, 2), (1, 1), (0, 1), (0, 1)])
    assert graph.edges.tolist() == [[0, 1], [0, 2]]
    assert graph.degrees.tolist() == [2, 1, 1, 0]


@pytest.mark.parametrize("node", [-1, 4])
def test_from_edges_with_node_out_of_range_names_the_node(node):
    with pytest.raises(ValueError, match=f"node {node}, which is outside 0 to 3"):
        Graph.from_edges(4, [(0, 1), (2, node)])


@pytest.mark.parametrize("attribute", ["indices", "edges", "degrees", "x"])
def test_graph_array_is_read_only(attribute):
    graph = Graph.from_edges(2, [(0, 1)], features=np.zeros((2, 3), np.float32))
    with pytest.raises(ValueError, match="read-only"):
        getattr(graph, attribute)[0] = 1


def test_from_edges_leaves_input_features_writeable():
    features = np.zeros((2, 3), np.float32)
    Graph.from_edges(2, [(0, 1)], features=features)
    assert features.flags.writeable


@given(generate_graphs())
def test_reorder_nodes_permutes_adjacency_with_features(graph):
    graph = graph.with_edges(graph.edges, np.arange(graph.num_edges) + 1)
    order = np.random.default_rng(0).permutation(graph.num_nodes)
    reordered = graph.reorder_nodes(order)
    expected_adjacency = graph.adjacency().toarray()[np.ix_(order, order)]
    np.testing.assert_array_equal(reordered.adjacency().toarray(), expected_adjacency)
    np.testing.assert_array_equal(reordered.x, graph.x[order])
