from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from torch_geometric.nn import GCN, GIN, GCNConv

from assertions import assert_oracle_is_exact
from factories import (
    SyntheticDataset,
    create_path_graph,
    create_test_context,
    generate_graphs,
    randomize_parameters,
)
from graphtextack.benchmark import HarnessError, from_module, run
from graphtextack.benchmark.oracle.engines.subgraph import SubgraphEngine
from graphtextack.benchmark.registry.registry import ComponentRegistries
from graphtextack.benchmark.scoring.torch_victim import TorchVictim
from graphtextack.benchmark.targets.torch_module import ModuleTarget

RUN_OPTIONS = {
    "attack": "graphtextack:generations=2",
    "budget": 0.02,
    "seeds": 1,
    "refits": 1,
    "progress": False,
}
PLUGIN_SOURCE = """
from torch_geometric.nn import GCN
from graphtextack.benchmark import Target

class PluginTarget(Target):
    name = "from-plugin"
    epochs: int = 30

    def build(self, task):
        model = GCN(-1, 8, 2, task.num_classes)
        model.hops = 2
        return model
"""


def create_victim(model, hops):
    model.hops = hops
    return TorchVictim(randomize_parameters(model))


def run_target(target, **options):
    return run(SyntheticDataset, target=target, **RUN_OPTIONS | options)


@pytest.mark.parametrize(
    ("model_class", "depth", "tolerance"), [(GCN, 1, 1e-5), (GCN, 2, 1e-5), (GCN, 3, 1e-5), (GIN, 2, 1e-4)]
)
@given(generate_graphs())
@settings(max_examples=6)
def test_module_with_declared_hops_has_exact_subgraph_engine(model_class, depth, tolerance, graph):
    torch.manual_seed(0)
    victim = create_victim(model_class(6, 8, depth, 4), hops=depth)
    assert isinstance(victim.create_query_engine(graph, 1), SubgraphEngine)
    assert_oracle_is_exact(victim, graph, tolerance=tolerance)
    assert_oracle_is_exact(victim, graph, use_text_edits=True, tolerance=tolerance)


@pytest.mark.parametrize(("model_class", "depth"), [(GCN, 2), (GCN, 3), (GIN, 2)])
def test_module_with_too_few_declared_hops_raises(model_class, depth):
    torch.manual_seed(0)
    victim = create_victim(model_class(6, 4, depth, 4, act="tanh"), hops=depth - 1)
    with pytest.raises(HarnessError, match=f"declares hops={depth - 1}"):
        victim.create_query_engine(create_path_graph(30), 1)


def test_run_trains_every_kind_of_user_target():
    Path("model.py").write_text(PLUGIN_SOURCE)
    module = GCN(12, 8, 2, 3)
    initial_parameters = [parameter.clone() for parameter in module.parameters()]
    factory_target = from_module(
        lambda feature_count, class_count: GCN(feature_count, 8, 2, class_count), "factory", hops=2, epochs=30
    )
    runs = run_target(["from-plugin", factory_target, module], plugin="model.py")
    assert set(runs.target) == {"from-plugin", "factory:epochs=30,hops=2", "GCN"}
    assert runs.clean_accuracy.min() > 70
    assert all(map(torch.equal, initial_parameters, module.parameters()))


def test_module_with_new_weights_is_run_again_with_equal_accuracy():
    module = GCNConv(12, 3)

    def run_with_random_weights():
        torch.nn.init.normal_(module.lin.weight, std=100)
        return run_target(from_module(module, epochs=20))

    first_runs = run_with_random_weights()
    second_runs = run_with_random_weights()
    assert first_runs.accuracy.equals(second_runs.accuracy)
    # A reused run would have the stored time.
    assert not first_runs.attack_seconds.equals(second_runs.attack_seconds)


def test_from_module_with_unresettable_parameter_raises():
    model = torch.nn.Module()
    model.memory = torch.nn.Parameter(torch.zeros(3))
    with pytest.raises(HarnessError, match=r"Module\.memory cannot be reset"):
        from_module(model)


def test_module_target_is_not_registered():
    assert ModuleTarget.name not in ComponentRegistries().targets.entries


def test_module_with_wrong_logit_count_fails_with_both_counts():
    assert "gives 5 logits per node for 3 classes" in run_target(GCNConv(12, 5)).reason.item()


def test_module_with_wrong_row_count_fails_with_its_shape():
    class PoolsNodes(GCNConv):
        def forward(self, x, edge_index):
            return super().forward(x, edge_index).mean(0, keepdim=True)

    assert "one row of logits per node, got shape (1, 3)" in run_target(PoolsNodes(12, 3)).reason.item()


def test_cached_pyg_layer_scores_like_uncached_layer():
    options = {"attack": ["random", "add-edges"], "budget": 0.5}
    cached_runs = run_target(from_module(GCNConv(12, 3, cached=True), epochs=30), **options)
    uncached_runs = run_target(from_module(GCNConv(12, 3, cached=False), epochs=30), **options)
    assert cached_runs.accuracy.equals(uncached_runs.accuracy)
    assert uncached_runs["drop"].max() > 0


def test_module_that_is_random_in_evaluation_mode_fails():
    class NondeterministicModel(GCNConv):
        def forward(self, x, edge_index):
            return super().forward(torch.nn.functional.dropout(x), edge_index)

    reason = run_target(NondeterministicModel(12, 3)).reason.item()
    assert "NondeterministicModel is random in evaluation mode" in reason


def test_subgraph_engine_with_weighting_filter_is_exact():
    target = from_module(GCN(12, 8, 2, 3), hops=2, epochs=10)
    context = create_test_context(target=target, defense="sentinel:prior=1")
    victim = context.get_clean_victim()
    assert victim.apply_filter(context.graph).weights.std() > 0.01
    assert_oracle_is_exact(victim, context.graph)
