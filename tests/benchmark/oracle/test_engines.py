"""Each query engine must return the probabilities of a full forward pass."""

import pytest
import torch
from hypothesis import given, settings

from assertions import assert_oracle_is_exact
from factories import create_test_context, generate_graphs, randomize_parameters
from graphtextack.benchmark.nn.gcn import GCNModel
from graphtextack.benchmark.oracle.engines.full_graph import FullGraphEngine
from graphtextack.benchmark.oracle.engines.gcn import IncrementalGCNEngine
from graphtextack.benchmark.scoring.torch_victim import TorchVictim
from graphtextack.benchmark.targets.mlp import MLPModel
from measure.reference import PygGCN

parametrize_candidate_kind = pytest.mark.parametrize(
    "use_text_edits", [False, True], ids=["injections", "text edits"]
)


def create_gcn(depth, width=8):
    torch.manual_seed(depth)
    hidden_widths = [width] * (depth - 1)
    return randomize_parameters(GCNModel([6, *hidden_widths, 4], 0.5))


@parametrize_candidate_kind
@pytest.mark.parametrize(("depth", "width"), [(1, 8), (2, 8), (3, 8), (3, 3), (4, 8)])
@given(generate_graphs())
def test_gcn_engine_equals_pyg_full_pass(depth, width, use_text_edits, graph):
    model = create_gcn(depth, width)
    victim = TorchVictim(model)
    assert isinstance(victim.create_query_engine(graph, 1), IncrementalGCNEngine)
    assert_oracle_is_exact(
        victim, graph, commit_count=30, reference=PygGCN.from_gcn_model(model), use_text_edits=use_text_edits
    )


@pytest.mark.parametrize("depth", [1, 2, 3])
@given(generate_graphs())
@settings(max_examples=2)
def test_gcn_engine_after_2000_commits_equals_pyg_full_pass(depth, graph):
    model = create_gcn(depth)
    assert_oracle_is_exact(
        TorchVictim(model), graph, commit_count=2000, reference=PygGCN.from_gcn_model(model)
    )


@parametrize_candidate_kind
@given(generate_graphs())
@settings(max_examples=5)
def test_model_without_declared_hops_gets_exact_full_graph_engine(use_text_edits, graph):
    victim = TorchVictim(PygGCN.from_gcn_model(create_gcn(2)))
    assert isinstance(victim.create_query_engine(graph, 1), FullGraphEngine)
    assert_oracle_is_exact(victim, graph, use_text_edits=use_text_edits)


@parametrize_candidate_kind
@given(generate_graphs())
@settings(max_examples=5)
def test_mlp_engine_equals_full_pass(use_text_edits, graph):
    victim = TorchVictim(randomize_parameters(MLPModel([6, 8, 4], 0.5)))
    assert_oracle_is_exact(victim, graph, use_text_edits=use_text_edits)


def test_exactness_assertion_with_different_reference_model_fails():
    graph = create_test_context().graph
    model = randomize_parameters(GCNModel([12, 8, 3], 0.5), 0)
    different_model = randomize_parameters(GCNModel([12, 8, 3], 0.5), 1)
    with pytest.raises(AssertionError):
        assert_oracle_is_exact(TorchVictim(model), graph, reference=different_model)
