"""A plugin with fast components for tests of the ensemble and the diagnostics."""

import torch

from graphtextack.benchmark import Defense, GraphFilter, Injection, InjectionAttack, NewNode
from graphtextack.benchmark.registry.ensemble import Condition

MEMBERS = {
    "margin:aim=predictions": Condition.NONE,
    "margin": Condition.REFITTING,
    "random": Condition.NONE,
    "idle-white-box": Condition.GRADIENTS,
}


class IdleWhiteBoxAttack(InjectionAttack):
    """Requests the white box, and adds a node without edges."""

    name = "idle-white-box"
    access = ("gradients",)
    is_adaptive = True

    def run(self, view, budget, rng):
        assert view.white_box.model is not None
        return Injection([NewNode([], copy_of=0)])


class IdentityFilter(GraphFilter):
    def apply(self, graph):
        return graph


class NonLocalDefense(Defense):
    """Has a filter without a differentiable form."""

    name = "non-local"
    local = False

    def fit(self, graph, supervision, rng):
        return IdentityFilter()


class EdgeRemovingFilter(GraphFilter):
    def apply(self, graph):
        return graph.with_edges([])


class EdgeRemovingDefense(Defense):
    name = "no-edges"

    def fit(self, graph, supervision, rng):
        return EdgeRemovingFilter()


class QuantizingModel(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, x, edge_index):
        return self.model(torch.round(16 * x) / 16, edge_index)


class QuantizingDefense(Defense):
    """Masks the gradient, and hardly changes the predictions."""

    name = "quantizing"

    def build(self, target, task):
        return QuantizingModel(target.build(task))
