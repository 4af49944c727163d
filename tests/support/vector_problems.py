"""Inputs and reference computations for the tests of the attacks that optimise feature vectors."""

import numpy as np
import torch

from factories import create_test_context, create_view_and_budget
from graphtextack.attacks.common.vector_problem import VectorProblem
from graphtextack.attacks.injection.pgd import PGD
from graphtextack.benchmark.conformance.synthetic_graph import create_synthetic_columns


def create_vector_inputs(node_count=12, degree=4):
    """Return a view of a synthetic graph without text, and a budget of `node_count` vectors with `degree` edges."""
    context = create_test_context(create_synthetic_columns(300))
    threat_model = f"vector:node_count={node_count},degree={degree}"
    return create_view_and_budget(context, PGD(), threat_model=threat_model)


def create_problem(view, budget):
    """Return the problem that `run_seeded_attack` solves for `view` and `budget`."""
    torch.manual_seed(0)
    return VectorProblem.from_view(view, budget)


def run_seeded_attack(attack, view, budget):
    """Return the neighbour lists and the vectors that `attack` chooses for `view` and `budget`."""
    torch.manual_seed(0)
    nodes = attack.run(view, budget, np.random.default_rng(0)).nodes
    return [node.neighbours for node in nodes], torch.tensor(np.array([node.features for node in nodes]))


def compute_reference_logits(surrogate, neighbour_lists, vectors, new_edge_weights=None):
    """Return the logits of all nodes from the plain forward pass of `surrogate`.

    New node i has the features `vectors[i]` and the edges `neighbour_lists[i]`. `new_edge_weights` has an entry
    for each of those edges, in order, and defaults to 1.
    """
    graph = surrogate.graph
    pairs = [(graph.num_nodes + index, node) for index, nodes in enumerate(neighbour_lists) for node in nodes]
    new_edges = torch.tensor(pairs).T
    if new_edge_weights is None:
        new_edge_weights = torch.ones(len(pairs))
    edge_index = torch.cat([torch.tensor(graph.edge_index), new_edges, new_edges.flip(0)], dim=1)
    edge_weights = torch.cat([torch.ones(2 * graph.num_edges), new_edge_weights, new_edge_weights])
    return surrogate.model(torch.cat([torch.tensor(graph.x), vectors]), edge_index, edge_weights)


def compute_reference_cross_entropies(problem, neighbour_lists, vectors, new_edge_weights=None):
    """Return the cross-entropy of each scored node of `problem` under `compute_reference_logits`."""
    logits = compute_reference_logits(problem.surrogate, neighbour_lists, vectors, new_edge_weights)
    scored_nodes = problem.scored_nodes.tolist()
    labels = torch.tensor(problem.surrogate.labels[scored_nodes])
    return torch.nn.functional.cross_entropy(logits[scored_nodes], labels, reduction="none")
