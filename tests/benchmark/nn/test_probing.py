"""The probing and resetting of a user's model, through `from_module`."""

import pytest
import torch
from torch_geometric.nn import GAT, GCN, GIN, GCNConv, GraphSAGE

from graphtextack.benchmark import HarnessError, HarnessWarning, LayeredModel, from_module
from plugins import run_grid

SCORES = ["attack", "clean_accuracy", "accuracy", "queries"]


class StandardGCN(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first = GCNConv(12, 8)
        self.second = GCNConv(8, 3)

    def forward(self, x, edge_index, edge_weight=None):
        return self.second(self.first(x, edge_index, edge_weight).relu(), edge_index, edge_weight)


class TakesData(StandardGCN):
    def forward(self, data):
        return super().forward(data.x, data.edge_index, data.edge_weight)


class RequiresWeights(StandardGCN):
    def forward(self, x, edge_index, edge_weight):
        return super().forward(x, edge_index, edge_weight)


class TakesKeywords(StandardGCN):
    def forward(self, x, edge_index, **options):
        return super().forward(x, edge_index, options.get("edge_weight"))


class EditsInput(StandardGCN):
    def forward(self, x, edge_index, edge_weight=None):
        return super().forward(x.mul_(2) / 2, edge_index, edge_weight)


def run_model(model, hops=None, attack="random", **options):
    return run_grid(target=from_module(model, epochs=20, hops=hops), attack=attack, **options)


@pytest.mark.parametrize("model_class", [TakesData, RequiresWeights, TakesKeywords, EditsInput])
def test_calling_conventions_give_equal_scores(model_class):
    attacks = ["graphtextack:generations=2", "prbcd:epochs=3,epochs_resampling=2"]
    options = {"attack": attacks, "defense": ["none", "sentinel"], "budget": 0.02, "hops": 2}
    actual = run_model(model_class(), **options)
    expected = run_model(StandardGCN(), **options)
    assert set(actual.status) == {"ok"}
    assert actual[SCORES].equals(expected[SCORES])


def test_unsupported_signature_error_states_the_convention():
    class NeedsBatch(StandardGCN):
        def forward(self, x, edge_index, batch):
            return super().forward(x, edge_index)

    assert "fails as forward(x, edge_index)" in run_model(NeedsBatch()).reason.item()


@pytest.mark.parametrize("is_softmax_in_training", [True, False])
def test_probabilities_score_like_logits(is_softmax_in_training):
    class ReturnsProbabilities(StandardGCN):
        def forward(self, x, edge_index, edge_weight=None):
            logits = super().forward(x, edge_index, edge_weight)
            return logits if self.training and not is_softmax_in_training else logits.softmax(1)

    options = {"attack": ["margin", "prbcd:epochs=3,epochs_resampling=2"], "budget": 0.02}
    with pytest.warns(HarnessWarning, match="returns probabilities"):
        actual = run_model(ReturnsProbabilities(), **options)
    assert actual[SCORES].equals(run_model(StandardGCN(), **options)[SCORES])


class IgnoresBlockWeights(LayeredModel):
    depth = 1

    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(12, 3)

    def layer(self, index, h, block):
        return block.spread(self.linear(h), torch.ones_like(block.weight))


def create_zero_initialised_model(feature_count, class_count):
    model = StandardGCN()
    torch.nn.init.zeros_(model.second.lin.weight)
    return model


@pytest.mark.parametrize(
    ("model", "expected_status"),
    [
        (GCN(12, 8, 2, 3), "ok"),
        (create_zero_initialised_model, "ok"),
        (GraphSAGE(12, 8, 2, 3), "skipped"),
        (GAT(-1, 8, 2, 3), "skipped"),
        (GIN(12, 8, 2, 3, norm="batch_norm"), "skipped"),
        (IgnoresBlockWeights(), "skipped"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_sentinel_needs_a_model_that_uses_edge_weights(model, expected_status):
    assert run_model(model, defense=["none", "sentinel"]).status.tolist() == ["ok", expected_status]


class CachesEdges(StandardGCN):
    def __init__(self, policy, is_partial):
        super().__init__()
        self.policy = policy
        self.is_partial = is_partial
        self.edges = None
        self.node_count = None

    def forward(self, x, edge_index):
        is_stale = self.edges is None or (self.policy == "by size" and self.node_count != len(x))
        if is_stale and (self.policy != "in training" or self.training):
            self.edges = edge_index
            self.node_count = len(x)
        cached = edge_index if self.edges is None else self.edges
        return self.second(self.first(x, cached).relu(), edge_index if self.is_partial else cached)


@pytest.mark.parametrize("policy", ["first call", "by size", "in training"])
@pytest.mark.parametrize("is_partial", [False, True])
def test_model_that_caches_a_graph_is_rejected(policy, is_partial):
    assert "keeps a cached graph" in run_model(CachesEdges(policy, is_partial)).reason.item()


def test_non_finite_output_fails_the_run():
    class FailsOnLargerGraph(StandardGCN):
        def forward(self, x, edge_index):
            return super().forward(x, edge_index) * (torch.nan if len(x) > 150 else 1)

    assert "not finite" in run_model(FailsOnLargerGraph()).reason.item()


@pytest.mark.parametrize(
    "reset", [lambda value: None, lambda value: value[0].zero_(), lambda value: value.mul_(0.5)]
)
def test_incomplete_reset_is_rejected(reset):
    class Residual(StandardGCN):
        def __init__(self):
            super().__init__()
            self.residual = torch.nn.Parameter(torch.ones(12, 3))

        def reset_parameters(self):
            reset(self.residual.data)

    with pytest.raises(HarnessError, match=r"Residual\.residual cannot be reset"):
        from_module(Residual())


@pytest.mark.parametrize(("momentum", "expected_status"), [(0.1, "failed"), (0, "ok")])
def test_buffer_must_be_reset_only_if_training_updates_it(momentum, expected_status):
    class TracksMean(StandardGCN):
        def __init__(self):
            super().__init__()
            self.register_buffer("mean", torch.zeros(12))

        def forward(self, x, edge_index):
            if self.training:
                self.mean += momentum * (x.mean(0) - self.mean)
            return super().forward(x - self.mean, edge_index)

    assert run_model(TracksMean()).status.item() == expected_status


def test_factory_that_returns_one_module_is_rejected_before_training():
    model = StandardGCN()
    weight = model.first.lin.weight.clone()
    assert "shares the parameter" in run_model(lambda feature_count, class_count: model).reason.item()
    assert torch.equal(model.first.lin.weight, weight)
