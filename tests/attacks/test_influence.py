import networkx as nx
import numpy as np
import pytest
from hypothesis import given

from factories import generate_graphs
from graphtextack.attacks.influence import IncrementalPageRank
from graphtextack.benchmark import Graph
from graphtextack.benchmark.datasets.citeseer import CiteSeer
from graphtextack.benchmark.datasets.cora import Cora
from measure.reference import to_networkx


def compare_with_networkx(graph, commit_count, check_count):
    """Commit random nodes, and return PageRank's relative error at `check_count` evenly spaced commits.

    Each check also asserts that the two-hop neighbourhood equals networkx's.
    """
    rng = np.random.default_rng(0)
    influence = IncrementalPageRank(graph, commit_count)
    reference_graph = to_networkx(graph)
    relative_errors = []
    for commit_index in range(commit_count):
        degree = int(rng.choice(graph.degrees))
        # The second of two candidates is checked, to show that the first leaves no state behind.
        neighbours = np.stack([rng.permutation(graph.num_nodes)[:degree] for _ in range(2)])
        new_node = graph.num_nodes + commit_index
        reference_graph.add_node(new_node)
        reference_graph.add_edges_from((new_node, neighbour) for neighbour in neighbours[1].tolist())
        if commit_index % (commit_count // check_count) == 0:
            expected_rank = nx.pagerank(reference_graph, tol=1e-11, max_iter=500)[new_node] * (new_node + 1)
            relative_errors.append(abs(influence.compute_pagerank(neighbours)[1] / expected_rank - 1))
            expected_nodes = set(nx.single_source_shortest_path_length(reference_graph, new_node, 2))
            expected_nodes.remove(new_node)
            assert sorted(influence.find_neighbourhoods(neighbours)[1].tolist()) == sorted(expected_nodes)
        influence.commit(neighbours[1].tolist())
    return np.array(relative_errors)


@given(generate_graphs())
def test_pagerank_on_random_graphs_is_within_one_percent_of_networkx(graph):
    assert compare_with_networkx(graph, commit_count=30, check_count=10).mean() < 0.01


@pytest.mark.parametrize("dataset", [Cora, CiteSeer])
def test_pagerank_after_many_commits_does_not_accumulate_error(real_data, dataset):
    relative_errors = compare_with_networkx(dataset().load().graph, commit_count=2000, check_count=40)
    assert relative_errors[:10].mean() < 0.01
    assert relative_errors[-10:].mean() < 0.01
    assert relative_errors.max() < 0.03


@pytest.mark.parametrize("neighbour", [-1, 3])
def test_influence_with_out_of_range_neighbour_raises(neighbour):
    influence = IncrementalPageRank(Graph.from_edges(3, [(0, 1), (1, 2)]), 1)
    for method in (influence.compute_pagerank, influence.find_neighbourhoods):
        with pytest.raises(ValueError, match=f"neighbours must be from 0 to 2, got values from {neighbour}"):
            method(np.array([[neighbour]]))


def test_commit_beyond_capacity_raises():
    influence = IncrementalPageRank(Graph.from_edges(3, [(0, 1), (1, 2)]), 0)
    influence.commit([0])
    with pytest.raises(ValueError, match="extra_node_capacity is exhausted: the graph has 4 nodes"):
        influence.commit([0])
