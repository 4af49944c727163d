"""Edge selection for `margin`. One probe query measures the gains of all edges of a new node at once."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse

from graphtextack.attacks.injection.margin.content_selection import (
    Content,
    compute_log_probabilities,
    create_node,
)
from graphtextack.benchmark import NewNode, Oracle, Ragged
from graphtextack.benchmark.graphs.arrays import Floats, Ints, compute_offsets


@dataclass(frozen=True)
class Objective:
    """A sum over nodes that the attack maximises.

    Attributes:
        compute_objective: Maps nodes and their log-probabilities to one value per node.
        credited_nodes: A (nodes, nodes) matrix. Row v has an entry for each node whose change in value is
            credited to an edge to v.
    """

    compute_objective: Callable[[Ints, Floats], Floats]
    credited_nodes: scipy.sparse.csr_array

    def measure_gains(self, oracle: Oracle, new_nodes: Sequence[NewNode], query_nodes: Ragged) -> Floats:
        """Query `oracle`, and return the change in value of each entry of `query_nodes.values`.

        Item i of `query_nodes` is evaluated with `new_nodes[i]` in the graph.
        """
        nodes = query_nodes.values
        old_log_probabilities = compute_log_probabilities(oracle.predictions(nodes))
        new_log_probabilities = compute_log_probabilities(oracle.query(new_nodes, query_nodes).values)
        old_values = self.compute_objective(nodes, old_log_probabilities)
        return self.compute_objective(nodes, new_log_probabilities) - old_values


@dataclass(frozen=True)
class InjectionCandidate:
    """A new node's `content`, and a `shortlist` of distinct possible neighbours, at least as many as its degree."""

    content: Content
    shortlist: Ints


def restrict_columns(matrix: scipy.sparse.sparray, nodes: Ints) -> scipy.sparse.csr_array:
    """Return a copy of `matrix`, of the same shape, with only the entries in the columns `nodes`."""
    column_mask = np.isin(np.arange(matrix.shape[1]), nodes)
    restricted = scipy.sparse.csr_array(matrix @ scipy.sparse.diags_array(column_mask.astype(float)))
    restricted.eliminate_zeros()
    return restricted


def select_edges(
    oracle: Oracle, objective: Objective, candidates: Sequence[InjectionCandidate], degree: int
) -> tuple[list[NewNode], Floats]:
    """Link each of `candidates` to the `degree` nodes of its shortlist that increase `objective` most.

    Returns:
        The new node for each candidate, and each new node's gain as measured by `oracle`.
    """
    edge_gains_by_candidate = _measure_edge_gains(oracle, objective, candidates, degree)
    new_nodes = []
    for candidate, edge_gains in zip(candidates, edge_gains_by_candidate, strict=True):
        best_indices = np.argsort(-edge_gains, kind="stable")[:degree]
        new_nodes.append(create_node(candidate.content, candidate.shortlist[best_indices]))
    return new_nodes, _measure_node_gains(oracle, objective, new_nodes, degree)


def _measure_edge_gains(
    oracle: Oracle, objective: Objective, candidates: Sequence[InjectionCandidate], degree: int
) -> list[Floats]:
    """Return, for each candidate, the gain of an edge to each node of its shortlist.

    Each probe has the final `degree`, because a model weights an edge by the degrees of its endpoints.
    """
    probes = []
    probe_neighbours = []
    for candidate in candidates:
        # The last probe is completed with the first nodes of the shortlist.
        probe_count = math.ceil(len(candidate.shortlist) / degree)
        neighbour_matrix = np.resize(candidate.shortlist, (probe_count, degree))
        probes += [create_node(candidate.content, neighbours) for neighbours in neighbour_matrix.tolist()]
        probe_neighbours.append(neighbour_matrix)

    credited_rows = objective.credited_nodes[np.concatenate(probe_neighbours).ravel()]
    nodes_by_edge = Ragged(credited_rows.indptr.astype(np.int64), credited_rows.indices.astype(np.int64))
    nodes_by_probe = Ragged(nodes_by_edge.offsets[::degree], nodes_by_edge.values)
    edge_gains = nodes_by_edge.sum_by_item(objective.measure_gains(oracle, probes, nodes_by_probe))

    starts = compute_offsets([neighbour_matrix.size for neighbour_matrix in probe_neighbours])[:-1]
    return [
        edge_gains[start : start + len(candidate.shortlist)]
        for candidate, start in zip(candidates, starts, strict=True)
    ]


def _measure_node_gains(
    oracle: Oracle, objective: Objective, new_nodes: list[NewNode], degree: int
) -> Floats:
    """Return the gain of each of `new_nodes`. A node that is credited to several of its edges counts once."""
    credited_rows = objective.credited_nodes[np.ravel([node.neighbours for node in new_nodes])]
    credited_by_new_node = np.split(credited_rows.indices, credited_rows.indptr[degree:-1:degree])
    query_nodes = Ragged.from_items(np.unique(nodes) for nodes in credited_by_new_node)
    return query_nodes.sum_by_item(objective.measure_gains(oracle, new_nodes, query_nodes))
