import numpy as np
import pytest
import torch

from factories import build_random_model, create_path_graph, create_test_context, measure_receptive_radius
from graphtextack.benchmark import run
from graphtextack.benchmark.nn.inference import create_full_pass
from graphtextack.benchmark.targets.gcn_tuned import TunedGCN


def test_tuned_gcn_without_norm_or_residual_matches_dense_formula():
    model = build_random_model("gcn-tuned:width=8")
    graph = create_path_graph()
    adjacency = torch.tensor(graph.adjacency().toarray()) + torch.eye(8)
    normalized_adjacency = adjacency / (adjacency.sum(0) * adjacency.sum(1, keepdim=True)).sqrt()
    h = torch.tensor(graph.x)
    for weight, bias in zip(model.weights, model.biases, strict=True):
        h = (normalized_adjacency @ h @ weight + bias).relu()
    torch.testing.assert_close(create_full_pass(model, graph)(), model.classifier(h))


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_tuned_gcn_feature_radius_equals_depth(depth):
    assert measure_receptive_radius(build_random_model(f"gcn-tuned:width=32,depth={depth}")) == depth


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_tuned_gcn_edge_radius_exceeds_depth_by_one(depth):
    model = build_random_model(f"gcn-tuned:width=32,depth={depth}")
    graph = create_path_graph()

    def compute_first_logits(edge_count):
        truncated_path = graph.with_edges(graph.edges[:edge_count])
        return create_full_pass(model, truncated_path)()[0]

    clean_logits = compute_first_logits(graph.num_edges)
    assert not torch.allclose(compute_first_logits(depth), clean_logits)
    torch.testing.assert_close(compute_first_logits(depth + 1), clean_logits)


def test_for_dataset_applies_recipe():
    target = TunedGCN().resolve_dataset_defaults("ogbn-arxiv")
    expected = {"depth": 5, "width": 512, "norm": "batch", "residual": True, "epochs": 2000}
    assert target.model_dump(include=set(expected)) == expected


def test_for_dataset_keeps_explicit_parameter():
    target = TunedGCN(depth=3).resolve_dataset_defaults("pubmed")
    assert target.depth == 3
    assert target.width == 256


def test_label_includes_explicit_default_value():
    assert TunedGCN(depth=3).label == "gcn-tuned:depth=3"


def test_batch_norm_in_training_uses_every_row():
    model = build_random_model("gcn-tuned:width=8,norm=batch,dropout=0", features=12).train()
    graph = create_test_context().graph
    nodes = np.array([7, 3])
    actual = model.restrict_to_nodes(graph, nodes)()
    expected = create_full_pass(model, graph)()[nodes]
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["gcn-tuned", "ofa"])
def test_paper_target_on_cora_is_accurate(real_data, target):
    runs = run(
        "cora", target=target, attack="random", setting="evasion", seeds=2, first_seed=100, progress=False
    )
    assert runs.clean_accuracy.mean() > 78
