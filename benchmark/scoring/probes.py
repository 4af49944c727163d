"""Measurements of a clean victim, from which `store/diagnostics.py` decides whether a result is suspect."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import torch

from graphtextack.benchmark.contracts.setting import EVASION, SettingName
from graphtextack.benchmark.contracts.victim import DifferentiableVictim, Victim
from graphtextack.benchmark.graphs.arrays import Ints
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.nn.sparse import to_tensor
from graphtextack.benchmark.runtime.seeding import Stream, create_rng, list_refit_streams
from graphtextack.benchmark.scoring.context import EvaluationContext
from graphtextack.benchmark.store.record import Probes

_MAX_PROBE_NODE_COUNT = 32
# A probe node resembles its neighbour, so that a filter keeps its edge, but is no duplicate of it.
_NEIGHBOUR_FEATURE_WEIGHT = 0.8


def probe_victim(
    context: EvaluationContext, settings: Iterable[SettingName], *, is_white_box: bool
) -> Probes:
    """Probe a clean victim of `context` that scoring `settings` has fitted.

    If `is_white_box`, the attack has used the gradient of the attacked victim, which is then probed too.
    """
    uses_attacked_victim = is_white_box or EVASION.name in settings
    stream = Stream.ATTACKED_VICTIM if uses_attacked_victim else list_refit_streams(1)[0]
    victim = context.get_clean_victim(stream)
    graph = context.graph
    nodes = context.split.test_nodes
    rng = create_rng(context.seed, Stream.PROBES)
    edge_sensitivity = measure_edge_sensitivity(victim, graph, nodes, rng)
    zero_gradient_share = None
    if is_white_box and isinstance(victim, DifferentiableVictim):
        module = victim.create_differentiable_module()
        zero_gradient_share = measure_zero_gradient_share(module, graph, nodes, context.resources.device, rng)
    return Probes(edge_sensitivity=edge_sensitivity, zero_gradient_share=zero_gradient_share)


def measure_edge_sensitivity(victim: Victim, graph: Graph, nodes: Ints, rng: np.random.Generator) -> float:
    """Return the largest change in a probability of `victim` for `nodes` if `rng` rewires all edges of `graph`."""
    # Removing the edges instead would give the victim an empty edge list, which not every model accepts.
    rewired_graph = graph.with_edges(rng.permutation(graph.num_nodes)[graph.edges])
    changes = victim.predict_probabilities(rewired_graph, nodes) - victim.predict_probabilities(graph, nodes)
    return float(np.abs(np.nan_to_num(changes, nan=1)).max())


def measure_zero_gradient_share(
    module: torch.nn.Module, graph: Graph, nodes: Ints, device: str, rng: np.random.Generator
) -> float:
    """Return the share of probe nodes for whose features their neighbours' margins have no usable gradient.

    Args:
        module: The differentiable form of a victim, on `device`.
        graph: The clean graph, with features.
        nodes: The nodes from which each probe node's one neighbour is drawn.
        device: The torch device.
        rng: Draws the neighbours and the features.
    """
    neighbours = rng.permutation(nodes)[:_MAX_PROBE_NODE_COUNT]
    probed_graph = _append_probe_nodes(graph, neighbours, rng)
    x = to_tensor(probed_graph.x, device).requires_grad_()
    with torch.enable_grad():
        logits = module(x, to_tensor(probed_graph.edge_index, device))
        if not logits.requires_grad:
            return 1.0
        top_logits = logits[to_tensor(neighbours, device)].topk(2).values
        margins = top_logits[:, 0] - top_logits[:, 1]
        (gradient,) = torch.autograd.grad(margins.sum(), x, materialize_grads=True)
    probe_gradient = gradient[graph.num_nodes :]
    is_usable = probe_gradient.isfinite().all(dim=1) & probe_gradient.ne(0).any(dim=1)
    return 1 - float(is_usable.float().mean())


def _append_probe_nodes(graph: Graph, neighbours: Ints, rng: np.random.Generator) -> Graph:
    other_nodes = rng.integers(graph.num_nodes, size=len(neighbours))
    features = _NEIGHBOUR_FEATURE_WEIGHT * graph.x[neighbours]
    features += (1 - _NEIGHBOUR_FEATURE_WEIGHT) * graph.x[other_nodes]
    probe_nodes = graph.num_nodes + np.arange(len(neighbours))
    return graph.append_nodes(features, np.stack([probe_nodes, neighbours], axis=1))
