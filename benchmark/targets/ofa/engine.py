"""One-for-All's exact query engine, which recomputes the subgraphs that an update affects."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing

import numpy as np
import torch

from graphtextack.benchmark.contracts.query_engine import GraphUpdateBatch
from graphtextack.benchmark.graphs.arrays import Floats, Ints, Ragged, pad_rows
from graphtextack.benchmark.graphs.dynamic_graph import AdjacencyArrays
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.nn.inference import predict_probabilities
from graphtextack.benchmark.nn.sparse import to_tensor
from graphtextack.benchmark.oracle.engines.base import LocalEngine
from graphtextack.benchmark.oracle.engines.factory import create_local_engine
from graphtextack.benchmark.oracle.neighbourhood import iterate_applied_updates
from graphtextack.benchmark.targets.ofa.model import ROOTS_PER_BATCH, OneForAllModel
from graphtextack.benchmark.targets.ofa.subgraphs import (
    HOPS,
    Hashes,
    SubgraphBatch,
    SubgraphSample,
    hash_features,
    sample_subgraphs,
)


class OneForAllEngine(LocalEngine):
    """Answers queries to a `OneForAllModel` from the stored feature hash and projected features of each node."""

    @torch.no_grad()
    def __init__(self, model: OneForAllModel, graph: Graph, extra_node_capacity: int) -> None:
        """Evaluate `model` on `graph`, to which at most `extra_node_capacity` nodes will be added."""
        super().__init__(model, graph, extra_node_capacity)
        self._model = model
        self._feature_hashes = pad_rows(hash_features(graph.x), extra_node_capacity)
        inputs = model.project_features(to_tensor(graph.x, self._device)).cpu().numpy()
        self._inputs = pad_rows(inputs, extra_node_capacity)
        self.probabilities = pad_rows(predict_probabilities(model, graph), extra_node_capacity)

    def _propagate_updates(
        self, updates: GraphUpdateBatch, query_nodes: Ragged | None, *, commit: bool
    ) -> tuple[Ragged, torch.Tensor]:
        touched_nodes = self._frontier_search.find_touched_nodes(updates)
        roots = self._find_affected_roots(updates, touched_nodes, query_nodes)
        updated_hashes = hash_features(updates.x)
        updated_inputs = self._model.project_features(self._to_tensor(updates.x)).cpu().numpy()
        sample_groups = self._iterate_sample_groups(updates, touched_nodes, roots, updated_hashes)
        # The generator holds an update in the graph while it is suspended. Closing it undoes that after an error.
        with closing(sample_groups):
            logits = [self._score_samples(samples, updated_inputs) for samples in sample_groups]
        if commit:
            self._feature_hashes[updates.updated_nodes] = updated_hashes
            self._inputs[updates.updated_nodes] = updated_inputs
        return roots, torch.cat(logits)

    def _find_affected_roots(
        self, updates: GraphUpdateBatch, touched_nodes: Ragged, query_nodes: Ragged | None
    ) -> Ragged:
        """Return, for each update, the nodes whose subgraphs it may change, pruned toward `query_nodes`."""
        offsets, us, vs, _, _ = updates.edge_updates
        edge_owners = updates.updated_nodes.repeat(np.diff(offsets))
        # A subgraph has an edge only if it has both ends, so a search from the updated node covers the edges at it.
        are_all_edges_at_updated_node = ((us == edge_owners) | (vs == edge_owners)).all()
        roots = updates.initial_frontier if are_all_edges_at_updated_node else touched_nodes
        for remaining_hops in reversed(range(HOPS)):
            roots = self._frontier_search.expand_frontier(touched_nodes, roots, query_nodes, remaining_hops)
        return roots

    def _iterate_sample_groups(
        self, updates: GraphUpdateBatch, touched_nodes: Ragged, roots: Ragged, updated_hashes: Hashes
    ) -> Generator[list[SubgraphSample], None, None]:
        """Yield the subgraphs of `roots`, each under its update, in groups of about `ROOTS_PER_BATCH` roots."""
        samples = []
        root_count = 0
        for index, adjacency in enumerate(
            iterate_applied_updates(self._frontier_search, updates, touched_nodes)
        ):
            update_roots = roots[index]
            for start in range(0, len(update_roots), ROOTS_PER_BATCH):
                batch_roots = update_roots[start : start + ROOTS_PER_BATCH]
                updated_node = updates.updated_nodes[index]
                sample = self._sample_with_hash(adjacency, batch_roots, updated_node, updated_hashes[index])
                # Each update gives its updated node different features, so that node is renumbered to -1 - index.
                samples.append(
                    sample._replace(nodes=np.where(sample.nodes == updated_node, -1 - index, sample.nodes))
                )
                root_count += len(batch_roots)
                if root_count >= ROOTS_PER_BATCH:
                    yield samples
                    samples = []
                    root_count = 0
        if samples:
            yield samples

    def _sample_with_hash(
        self, adjacency: AdjacencyArrays, roots: Ints, updated_node: int, updated_hash: np.uint64
    ) -> SubgraphSample:
        """Sample the subgraphs of `roots` as if the features of `updated_node` had the hash `updated_hash`."""
        committed_hash = self._feature_hashes[updated_node]
        self._feature_hashes[updated_node] = updated_hash
        sample = sample_subgraphs(
            adjacency,
            self._feature_hashes,
            roots,
            self._model.max_nodes_per_hop,
            self._frontier_search.node_to_row,
        )
        self._feature_hashes[updated_node] = committed_hash
        return sample

    def _score_samples(self, samples: list[SubgraphSample], updated_inputs: Floats) -> torch.Tensor:
        """Return the logits of the roots of `samples`. Node -1 - i has the input `updated_inputs[i]`."""
        batch = SubgraphBatch.from_samples(samples, self._device)
        # The nodes are sorted, so the renumbered updated nodes come first.
        nodes = batch.unique_nodes
        update_indices = -1 - nodes[nodes < 0]
        inputs = np.concatenate([updated_inputs[update_indices], self._inputs[nodes[nodes >= 0]]])
        return self._model.score_classes(self._to_tensor(inputs), batch, prune_rows=True)


create_local_engine.register(OneForAllModel, OneForAllEngine)
