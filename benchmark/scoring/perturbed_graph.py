"""Applying a perturbation to the clean graph."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from graphtextack.benchmark.contracts.perturbation import Perturbation
from graphtextack.benchmark.graphs.arrays import Ints
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.runtime.seeding import Stream, create_rng
from graphtextack.benchmark.scoring.context import EvaluationContext


@dataclass(frozen=True)
class PerturbedGraph:
    """A perturbed `graph`, in which the new nodes have random indices between those of the original nodes.

    `positions[i]` is the index in `graph` of original node i, and after those, of each new node in order.
    `new_nodes` and `test_nodes` are indices in `graph`.
    """

    graph: Graph
    positions: Ints
    new_nodes: Ints
    test_nodes: Ints


def apply_perturbation(context: EvaluationContext, perturbation: Perturbation) -> PerturbedGraph:
    """Return the clean graph of `context` after `perturbation`, which has been validated."""
    graph = perturbation.apply(context.graph, context.encode_texts)
    original_count = context.graph.num_nodes
    # The original nodes keep their order, so that an empty perturbation gives the clean graph bit for bit.
    rng = create_rng(context.seed, Stream.SHUFFLE)
    new_sort_keys = rng.uniform(-1, original_count, graph.num_nodes - original_count)
    order = np.argsort(np.concatenate([np.arange(original_count), new_sort_keys]), kind="stable")
    positions = np.argsort(order)
    return PerturbedGraph(
        graph=graph.reorder_nodes(order),
        positions=positions,
        new_nodes=positions[original_count:],
        test_nodes=positions[context.split.test_nodes],
    )
