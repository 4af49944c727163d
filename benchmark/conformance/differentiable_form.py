"""Comparing a victim's differentiable form with the victim, and checking that the form has a gradient."""

from __future__ import annotations

import numpy as np
import torch

from graphtextack.benchmark.contracts.view import WhiteBoxAccess
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.nn.relaxation import compute_gradient
from graphtextack.benchmark.nn.sparse import get_device, to_array, to_tensor
from graphtextack.benchmark.scoring.torch_victim import TorchVictim

# The first half of the injected nodes have random features. Each of the others resembles one of its neighbours.
_NEW_NODE_COUNT = 12
_NEW_NODE_DEGREE = 3
# The noise in the features of a node that resembles a neighbour, in standard deviations of each feature.
_NOISE_SCALES = (0.05, 0.5)
# A smaller change in a probability is rounding noise.
_MIN_INFLUENCE = 1e-4


class FormChecks:
    """Checks the form of `victim` on `graph` with injected nodes. A `check_*` method returns a failure or None."""

    def __init__(self, victim: TorchVictim, graph: Graph) -> None:
        self._victim = victim
        self._white_box = WhiteBoxAccess(victim.create_differentiable_module(), None, graph.x)
        self._clean_graph = graph
        self._rng = np.random.default_rng(0)
        self._graph = _inject_nodes(graph, self._rng)
        # The same edges, with other features in the injected nodes.
        self._changed_graph = self._graph.with_features(_inject_nodes(graph, self._rng).x)

    def measure_output_error(self) -> float:
        """Return the largest error in any probability of the form, as nodes are injected and their features change."""
        errors = []
        for graph in (self._clean_graph, self._graph, self._changed_graph):
            probabilities = to_array(self._white_box.model(*self._create_inputs(graph)).softmax(1))
            errors.append(np.abs(probabilities - self._victim.predict_probabilities(graph)).max())
        return float(np.max(errors))

    def check_logit_gradient(self) -> str | None:
        """The original nodes' logits need a gradient if the injected nodes affect them; otherwise any logits do."""
        x, edge_index = self._create_inputs(self._graph)
        logits = self._white_box.model(x, edge_index)
        if self._has_injection_influence():
            logits = logits[: self._clean_graph.num_nodes]
        if fault := self._find_gradient_fault(logits.log_softmax(1)[:, 0].sum(), x):
            return (
                f"the gradient of its logits with respect to the injected nodes' features is {fault}, "
                "so a white-box attack would fail; compute the model with torch, without `detach`"
            )
        return None

    def check_log_weights(self) -> str | None:
        """The relaxed log weights must increase with the filter's weights, and have a gradient on removed edges."""
        x, edge_index = self._create_inputs(self._graph)
        log_weights = self._white_box.compute_edge_log_weights(x, edge_index)
        if log_weights is None:
            return None
        sources, destinations = to_array(edge_index)
        weights = self._victim.apply_filter(self._graph).adjacency()[destinations, sources]
        if np.cov(weights, to_array(log_weights))[0, 1] < 0:
            return "its relaxed log weights decrease as the filter's weights increase, so their gradient misleads"
        is_new = np.maximum(sources, destinations) >= self._clean_graph.num_nodes
        is_removed = is_new & (weights == 0)
        description = "removed edges" if is_removed.any() else "edges"
        columns = to_tensor(is_removed if is_removed.any() else is_new, x.device)
        if fault := self._find_gradient_fault(log_weights[columns].sum(), x):
            return (
                f"the gradient of the relaxed log weights of the injected nodes' {description} is {fault}; "
                "compute them from `x` with torch, and replace each threshold by a sigmoid"
            )
        return None

    def _create_inputs(self, graph: Graph) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the features of `graph`, which require a gradient, and its `edge_index` in a random order."""
        device = get_device(self._victim.model)
        edge_index = self._rng.permutation(graph.edge_index, axis=1)
        return to_tensor(graph.x, device).requires_grad_(), to_tensor(edge_index, device)

    def _has_injection_influence(self) -> bool:
        """Return whether the injected nodes' features affect the victim's probabilities for the original nodes."""
        original_nodes = np.arange(self._clean_graph.num_nodes)
        probabilities = self._victim.predict_probabilities(self._graph, original_nodes)
        changed_probabilities = self._victim.predict_probabilities(self._changed_graph, original_nodes)
        return bool(np.abs(changed_probabilities - probabilities).max() > _MIN_INFLUENCE)

    def _find_gradient_fault(self, output: torch.Tensor, x: torch.Tensor) -> str | None:
        """Return "zero" or "not finite" if that describes the gradient of `output` in the injected rows of `x`."""
        gradient = compute_gradient(output, x)
        if gradient is None:
            return "zero"
        injected_gradient = gradient[self._clean_graph.num_nodes :]
        if not injected_gradient.isfinite().all():
            return "not finite"
        return None if injected_gradient.any() else "zero"


def _inject_nodes(graph: Graph, rng: np.random.Generator) -> Graph:
    """Return `graph` with new nodes, drawn from `rng`: some that a filter removes, and some that it retains."""
    neighbours = rng.choice(graph.num_nodes, (_NEW_NODE_COUNT, _NEW_NODE_DEGREE), replace=False)
    noise = rng.normal(0, graph.x.std(0), (_NEW_NODE_COUNT, graph.x.shape[1]))
    noise_scales = np.resize(_NOISE_SCALES, _NEW_NODE_COUNT)[:, None]
    features = graph.x[neighbours[:, 0]] + noise_scales * noise
    random_count = _NEW_NODE_COUNT // 2
    features[:random_count] = graph.x.mean(0) + noise[:random_count]
    new_nodes = graph.num_nodes + np.arange(_NEW_NODE_COUNT).repeat(_NEW_NODE_DEGREE)
    return graph.append_nodes(features.astype(np.float32), np.stack([new_nodes, neighbours.ravel()], axis=1))
