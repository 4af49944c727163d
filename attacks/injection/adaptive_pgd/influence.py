"""A linear estimate of how much a new edge moves each scored node: its weight after two GCN layers."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse

from graphtextack.attacks.injection.adaptive_pgd.layout import Layout
from graphtextack.benchmark import Graph
from graphtextack.benchmark.graphs.arrays import Ints


class InfluenceModel:
    """Estimates the entries of Â² between new nodes and `scored_nodes`, for the normalized adjacency Â of `graph`.

    Each edge is treated as the only new edge of its original endpoint.
    """

    def __init__(self, graph: Graph, scored_nodes: Ints) -> None:
        degrees = graph.degrees.astype(np.float32)
        endpoint_scale = scipy.sparse.diags_array((degrees + 2) ** -0.5)
        neighbour_scale = scipy.sparse.diags_array((degrees + 1) ** -0.5)
        second_step = endpoint_scale @ (graph.adjacency() @ neighbour_scale + endpoint_scale)
        self._through_endpoint = (endpoint_scale @ second_step).tocsr()[:, scored_nodes]
        self._through_self_loop = endpoint_scale.tocsr()[:, scored_nodes]

    @property
    def entry_count(self) -> int:
        """The number of pairs of an endpoint and a scored node that it affects."""
        return self._through_endpoint.nnz

    def compute_edge_influence(self, degree: int) -> Any:
        """Return the influence of one edge of a new node of `degree`, as a CSR array (node_count, scored_count)."""
        return (self._through_endpoint + self._through_self_loop / (degree + 1)) * (degree + 1) ** -0.5

    def compute_node_influence(self, layout: Layout) -> Any:
        """Return the influence of each new node of `layout`, as a CSR array (new_node_count, scored_count)."""
        scale = (layout.degrees[layout.owners].astype(np.float32) + 1) ** -0.5
        shape = (len(layout.neighbours), self._through_endpoint.shape[0])
        edges = (layout.owners, layout.endpoints)
        first_step = scipy.sparse.csr_array((scale, edges), shape)
        self_loop_steps = scipy.sparse.csr_array((scale**3, edges), shape)
        return first_step @ self._through_endpoint + self_loop_steps @ self._through_self_loop
