import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given, settings

from factories import build_random_model, create_test_context, generate_graphs, measure_receptive_radius
from graphtextack.benchmark import Graph
from graphtextack.benchmark.nn.inference import create_full_pass
from graphtextack.benchmark.targets.ofa.layer import EdgeType
from graphtextack.benchmark.targets.ofa.model import PromptRow
from measure.reference import to_networkx

TOLERANCES = {"atol": 1e-4, "rtol": 1e-4}
STAR_NODE_COUNT = 400


def list_prompt_graph_edges(subgraph, root, class_nodes):
    """Return (source, destination, edge type) for each directed edge of the prompt graph."""
    edges = [(u, v, EdgeType.GRAPH) for u, v in subgraph.to_directed().edges]
    edges.append((root, "prompt", EdgeType.ROOT_TO_PROMPT))
    edges.append(("prompt", root, EdgeType.PROMPT_TO_ROOT))
    for class_node in class_nodes:
        edges.append(("prompt", class_node, EdgeType.PROMPT_TO_CLASS))
        edges.append((class_node, "prompt", EdgeType.CLASS_TO_PROMPT))
    return edges


def compute_reference_state(layer, node, states, edges, embeddings):
    """Return the output of `layer` for `node`, before any activation."""
    output = layer.self_linear(states[node])
    for edge_type in EdgeType:
        prompt_row = PromptRow.GRAPH_EDGE if edge_type == EdgeType.GRAPH else PromptRow.PROMPT_EDGE
        sources = [u for u, v, type_of_edge in edges if v == node and type_of_edge == edge_type]
        if sources:
            messages = torch.stack([(states[source] + embeddings[prompt_row]).relu() for source in sources])
            output = output + layer.edge_linears[edge_type](messages.mean(0))
    return layer.norm(output[None])[0]


def compute_reference_logits(model, graph, root):
    """Return the logits of `root`, computed node by node on an explicit prompt graph."""
    network = to_networkx(graph)
    nodes = list(nx.single_source_shortest_path_length(network, root, 2))
    embeddings = model.projection(model.prompts)
    class_embeddings = embeddings[PromptRow.FIRST_CLASS :]
    class_nodes = [("class", index) for index in range(len(class_embeddings))]
    edges = list_prompt_graph_edges(network.subgraph(nodes), root, class_nodes)

    states = dict(zip(nodes, model.project_features(torch.tensor(graph.x[nodes])), strict=True))
    states["prompt"] = embeddings[PromptRow.PROMPT_NODE]
    states.update(zip(class_nodes, class_embeddings, strict=True))
    for layer in model.layers:
        states = {node: compute_reference_state(layer, node, states, edges, embeddings) for node in states}
        if layer is not model.layers[-1]:
            states = {node: state.relu() for node, state in states.items()}
    return model.head(torch.stack([states[class_node] for class_node in class_nodes]))[:, 0]


def count_parameters(model):
    return sum(parameter.numel() for parameter in model.parameters())


@pytest.fixture
def star_graph():
    """A graph in which node 0 has more neighbours than a hop may sample."""
    edges = [(0, leaf) for leaf in range(1, STAR_NODE_COUNT)]
    features = np.random.default_rng(0).normal(size=(STAR_NODE_COUNT, 6))
    return Graph.from_edges(STAR_NODE_COUNT, edges, features=features)


@given(generate_graphs())
@settings(max_examples=4)
def test_ofa_matches_explicit_prompt_graph(graph):
    model = build_random_model("ofa:width=8")
    logits = create_full_pass(model, graph)()
    for root in (0, 2, graph.num_nodes - 1):
        torch.testing.assert_close(logits[root], compute_reference_logits(model, graph, root), **TOLERANCES)


def test_ofa_with_permuted_class_prompts_permutes_logits():
    model = build_random_model("ofa:width=8", features=12)
    graph = create_test_context().graph
    order = [2, 0, 3, 1]
    expected = create_full_pass(model, graph)()[:, order]
    model.prompts[PromptRow.FIRST_CLASS :] = model.prompts[PromptRow.FIRST_CLASS :][order]
    torch.testing.assert_close(create_full_pass(model, graph)(), expected, **TOLERANCES)


def test_ofa_parameter_count_is_independent_of_class_count():
    two_class_model = build_random_model("ofa", classes=2)
    nine_class_model = build_random_model("ofa", classes=9)
    assert count_parameters(two_class_model) == count_parameters(nine_class_model)


@pytest.mark.parametrize(("depth", "expected_radius"), [(1, None), (2, 0), (3, 1), (4, 2), (7, 2)])
def test_ofa_feature_radius_grows_with_depth_up_to_two_hops(depth, expected_radius):
    assert measure_receptive_radius(build_random_model(f"ofa:width=16,depth={depth}")) == expected_radius


@pytest.mark.parametrize(("root", "expected_row_counts"), [(0, [1, 101, 101]), (1, [1, 2, 102])])
def test_sampler_limits_nodes_per_hop(star_graph, root, expected_row_counts):
    sampler = build_random_model("ofa:width=8").create_sampler(star_graph)
    assert sampler.sample_batch(np.array([root])).row_counts == expected_row_counts


def test_sampler_selects_different_nodes_for_different_roots(star_graph):
    sampler = build_random_model("ofa:width=8").create_sampler(star_graph)
    first_nodes = sampler.sample_batch(np.array([1])).unique_nodes
    second_nodes = sampler.sample_batch(np.array([2])).unique_nodes
    assert len(np.intersect1d(first_nodes, second_nodes)) < 50


def test_ofa_with_sampling_is_independent_of_node_order(star_graph):
    model = build_random_model("ofa:width=8")
    order = np.random.default_rng(1).permutation(STAR_NODE_COUNT)
    actual = create_full_pass(model, star_graph.reorder_nodes(order))()
    expected = create_full_pass(model, star_graph)()[order]
    torch.testing.assert_close(actual, expected, **TOLERANCES)


def test_ofa_published_has_published_size():
    model = build_random_model("ofa-published")
    head_widths = [layer.out_features for layer in model.head if isinstance(layer, torch.nn.Linear)]
    assert len(model.layers) == 5
    assert head_widths == [1536, 768, 1]
