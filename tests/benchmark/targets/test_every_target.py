import numpy as np
import pytest
import torch
from hypothesis import given, settings

from assertions import assert_oracle_is_exact
from factories import SyntheticDataset, build_random_model, create_test_context, generate_graphs
from graphtextack.benchmark import run
from graphtextack.benchmark.nn import message_passing
from graphtextack.benchmark.nn.inference import create_full_pass, predict_probabilities
from graphtextack.benchmark.oracle.engines.full_graph import FullGraphEngine
from graphtextack.benchmark.registry.registry import ComponentRegistries
from graphtextack.benchmark.scoring.torch_victim import TorchVictim
from graphtextack.benchmark.targets.gcn_tuned import RECIPES

TARGET_NAMES = list(ComponentRegistries().targets.entries)
VARIANTS = [
    *((f"{name}:width=8", "toy") for name in TARGET_NAMES),
    *(("gcn-tuned:width=8", dataset) for dataset in RECIPES),
    *((f"{name}:width=8,depth={depth}", "toy") for name in ("sage", "gat") for depth in (1, 3)),
    *(
        (f"ofa:width=8,{options}", "toy")
        for options in ("per_hop=3", "depth=7,jump=true", "depth=2", "depth=3")
    ),
]


@pytest.mark.parametrize(("target", "dataset"), VARIANTS)
@given(generate_graphs())
@settings(max_examples=6)
def test_target_has_exact_local_engine(target, dataset, graph):
    victim = TorchVictim(build_random_model(target, dataset=dataset))
    assert not isinstance(victim.create_query_engine(graph, 1), FullGraphEngine)
    assert_oracle_is_exact(victim, graph)
    assert_oracle_is_exact(victim, graph, use_text_edits=True)


@pytest.mark.parametrize("name", TARGET_NAMES)
def test_target_on_text_graph_completes_attacked_run(name, tiny_encoder):
    target = f"{name}:width=16,epochs=100,learning_rate=0.01,encoder={tiny_encoder}"
    if name == "ofa":
        target += ",input_dropout=0.2"
    options = {"attack": "graphtextack:generations=2", "setting": "evasion", "seeds": 1, "progress": False}
    (row,) = run(SyntheticDataset(text=True), target=target, **options).itertuples()
    assert row.status == "ok"
    assert row.nodes_added == 8
    assert row.clean_accuracy > 70


def compute_pyg_logits(model, graph):
    """Call the two PyG layers of `model` directly on the whole graph."""
    edge_index = torch.tensor(graph.edge_index)
    h = model.convs[0](torch.tensor(graph.x), edge_index)
    return model.convs[1](model.hidden_transform(h), edge_index)


@pytest.mark.parametrize("name", ["sage", "gat"])
def test_pyg_stack_full_pass_matches_pyg(name):
    model = build_random_model(f"{name}:width=8", features=12)
    graph = create_test_context().graph
    torch.testing.assert_close(create_full_pass(model, graph)(), compute_pyg_logits(model, graph))


@pytest.mark.parametrize(("name", "is_chunked"), [("sage", False), ("gat", True)])
def test_pyg_stack_with_small_block_limit_matches_pyg(name, is_chunked, monkeypatch):
    model = build_random_model(f"{name}:width=8", features=12)
    graph = create_test_context().graph
    nodes = np.arange(149, 0, -2)
    expected = compute_pyg_logits(model, graph).softmax(1)[nodes]
    monkeypatch.setattr(message_passing, "_MAX_EDGES_PER_BLOCK", 20)
    chunk_outputs = []
    model.hidden_transform.register_forward_hook(lambda module, inputs, output: chunk_outputs.append(output))
    np.testing.assert_allclose(predict_probabilities(model, graph, nodes), expected, atol=1e-5)
    assert (len(chunk_outputs) > 1) == is_chunked
