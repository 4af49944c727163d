"""The exact local query engine for a model behind an `EdgeFilter`."""

from __future__ import annotations

import numpy as np

from graphtextack.benchmark.contracts.edge_filter import EdgeFilter
from graphtextack.benchmark.contracts.query_engine import EdgeUpdates, GraphUpdateBatch
from graphtextack.benchmark.graphs.arrays import Floats, Ints, Ragged, compute_offsets, pad_rows
from graphtextack.benchmark.graphs.dynamic_graph import AdjacencyArrays, DynamicGraph
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.graphs.similarity import NearDuplicateDetector
from graphtextack.benchmark.oracle.engines.base import LocalEngine
from graphtextack.benchmark.oracle.frontier import NO_ROW, FrontierSearch, RaggedArrays
from graphtextack.benchmark.oracle.neighbourhood import NeighbourhoodBatch
from graphtextack.benchmark.runtime.jit import compile_kernel

# A bound on the edges of one batch, which holds even if every update affects the whole graph.
_MAX_EDGES_PER_BATCH = 2**22
_MAX_CACHED_DUPLICATE_SEARCHES = 4096


class FilteredEngine:
    """A `QueryEngine` that translates each update of the unfiltered graph into one of the filtered graph.

    Args:
        edge_filter: The fitted filter.
        model_engine: The model's engine, on the filtered graph.
        graph: The unfiltered graph.
        extra_node_capacity: The maximum number of nodes that will be added.
    """

    def __init__(
        self, edge_filter: EdgeFilter, model_engine: LocalEngine, graph: Graph, extra_node_capacity: int
    ) -> None:
        self._filter = edge_filter
        self._model_engine = model_engine
        self._node_count = graph.num_nodes
        self._frontier_search = FrontierSearch(DynamicGraph(graph, extra_node_capacity))
        self.batch_size = min(model_engine.batch_size, max(1, _MAX_EDGES_PER_BATCH // graph.num_edges))

        state = edge_filter.compute_node_state(graph)
        self._descriptors = pad_rows(state.descriptors, extra_node_capacity)
        self._duplicate_counts = pad_rows(state.duplicate_counts, extra_node_capacity)
        self._summaries = pad_rows(state.summaries, extra_node_capacity)
        self._duplicate_index = None
        if edge_filter.twins is not None:
            self._duplicate_index = _DuplicateIndex(edge_filter.twins, self._descriptors)

    @property
    def probabilities(self) -> Floats:
        return self._model_engine.probabilities

    def evaluate_updates(self, updates: GraphUpdateBatch, query_nodes: Ragged) -> Floats:
        """Return a row of probabilities for each of `query_nodes`, under its entry of `updates` alone."""
        return self._model_engine.evaluate_updates(self._filter_updates(updates, commit=False), query_nodes)

    def commit(self, update: GraphUpdateBatch) -> None:
        """Apply `update`, a batch of size 1, to the unfiltered graph and to the filtered one."""
        self._model_engine.commit(self._filter_updates(update, commit=True))
        update.apply_edges(self._frontier_search.graph)
        self._node_count = max(self._node_count, int(update.updated_nodes[0]) + 1)

    def _filter_updates(self, updates: GraphUpdateBatch, *, commit: bool) -> GraphUpdateBatch:
        """Return the effect of `updates` on the filtered graph. With `commit`, store the filter's new state."""
        search = self._frontier_search
        new_descriptors = self._filter.compute_descriptors(updates.x)
        touched = search.find_touched_nodes(updates)
        frontier = updates.initial_frontier
        # The centres are the nodes whose summaries may change. Only an edge at a centre can change its weight.
        centres = search.expand_frontier(touched, frontier)
        centres, duplicate_counts = self._count_duplicates(centres, updates.updated_nodes, new_descriptors)

        batch = NeighbourhoodBatch.from_centres(search, updates, touched, centres, radius=1)
        descriptors = batch.gather_rows(search, self._descriptors, frontier, new_descriptors)
        sources, targets = batch.edge_index
        centre_summaries = self._filter.compute_summaries(descriptors, sources, targets, duplicate_counts)
        summaries = np.concatenate([centre_summaries, self._summaries[batch.outer_nodes.values]])
        edge_updates = self._compute_edge_updates(batch, descriptors, summaries)

        if commit:
            self._descriptors[updates.updated_nodes] = new_descriptors
            self._duplicate_counts[centres.values] = duplicate_counts
            self._summaries[centres.values] = centre_summaries
            if self._duplicate_index is not None:
                self._duplicate_index.update_codes(updates.updated_nodes, new_descriptors)
        return GraphUpdateBatch(updates.updated_nodes, updates.x, edge_updates)

    def _compute_edge_updates(
        self, batch: NeighbourhoodBatch, descriptors: Floats, summaries: Floats
    ) -> EdgeUpdates:
        """Return the edges of `batch` whose filtered weight differs from that in the committed graph."""
        sources, targets = batch.edge_index
        # An edge between two centres occurs in both directions. Outer nodes have higher rows than centres.
        is_canonical = sources > targets
        sources = sources[is_canonical]
        targets = targets[is_canonical]
        nodes = batch.nodes
        us = nodes[sources]
        vs = nodes[targets]

        new_weights = self._filter.compute_edge_weights(descriptors, summaries, sources, targets)
        new_weights = new_weights.astype(np.float32)
        old_weights = _get_edge_weights(self._model_engine.graph.rows, us, vs)
        changed = np.flatnonzero(new_weights != old_weights)
        update_indices = batch.centres.item_indices[targets[changed]]
        offsets = compute_offsets(np.bincount(update_indices, minlength=len(batch.centres)))
        return EdgeUpdates(offsets, us[changed], vs[changed], old_weights[changed], new_weights[changed])

    def _count_duplicates(
        self, centres: Ragged, updated_nodes: Ints, new_descriptors: Floats
    ) -> tuple[Ragged, Ints]:
        """Extend `centres` by the nodes that gain or lose one of `updated_nodes` as a near duplicate.

        Returns the extended centres, and the number of near duplicates of each after its update.
        """
        index = self._duplicate_index
        if index is None:
            return centres, self._duplicate_counts[centres.values]
        node_count = self._node_count
        gained = Ragged.from_items(index.find_duplicates(row, node_count) for row in new_descriptors)
        no_nodes = updated_nodes[:0]
        lost = Ragged.from_items(
            index.find_duplicates(self._descriptors[node], node_count) if node < node_count else no_nodes
            for node in updated_nodes
        )
        offsets, nodes, duplicate_counts = _merge_duplicate_counts(
            (centres.offsets, centres.values),
            (gained.offsets, gained.values),
            (lost.offsets, lost.values),
            self._duplicate_counts,
            self._frontier_search.node_to_row,
        )
        return Ragged(offsets, nodes), duplicate_counts


class _DuplicateIndex:
    """A cached search by `detector` among the rows of `descriptors`, which the engine updates in place."""

    def __init__(self, detector: NearDuplicateDetector, descriptors: Floats) -> None:
        self._detector = detector
        self._descriptors = descriptors
        self._codes = detector.compute_hash_codes(descriptors)
        self._cache: dict[bytes, Ints] = {}

    def find_duplicates(self, descriptor: Floats, node_count: int) -> Ints:
        """Return those of the first `node_count` nodes that are near duplicates of `descriptor`."""
        key = descriptor.tobytes()
        if key not in self._cache:
            if len(self._cache) > _MAX_CACHED_DUPLICATE_SEARCHES:
                self._cache.clear()
            nodes = self._detector.find_near_duplicates(
                self._descriptors[:node_count], self._codes[:node_count], descriptor
            )
            # The result is a view of an array with `node_count` entries, which the cache must not retain.
            self._cache[key] = nodes.copy()
        return self._cache[key]

    def update_codes(self, nodes: Ints, descriptors: Floats) -> None:
        """Store the hash codes of the new `descriptors` of `nodes`, and clear the cache."""
        self._codes[nodes] = self._detector.compute_hash_codes(descriptors)
        self._cache.clear()


@compile_kernel
def _merge_duplicate_counts(
    centres: RaggedArrays, gained: RaggedArrays, lost: RaggedArrays, stored_counts: Ints, node_to_row: Ints
) -> tuple[Ints, Ints, Ints]:
    """Return the offsets, nodes and new duplicate counts of the union of `centres`, `gained` and `lost`.

    `gained` has the near duplicates of each updated node after its update, and `lost` has those before it.
    """
    centre_offsets, centre_nodes = centres
    _, gained_nodes = gained
    _, lost_nodes = lost
    offsets = np.zeros(len(centre_offsets), np.int64)
    nodes = np.empty(len(centre_nodes) + len(gained_nodes) + len(lost_nodes), np.int64)
    duplicate_counts = np.empty(len(nodes), np.int64)
    node_count = 0
    for update in range(len(offsets) - 1):
        updated_node = centre_nodes[centre_offsets[update]]
        for (group_offsets, group_nodes), increment in ((centres, 0), (gained, 1), (lost, -1)):
            for node in group_nodes[group_offsets[update] : group_offsets[update + 1]]:
                if node_to_row[node] < 0:
                    nodes[node_count] = node
                    duplicate_counts[node_count] = stored_counts[node]
                    node_to_row[node] = node_count
                    node_count += 1
                if node != updated_node:
                    duplicate_counts[node_to_row[node]] += increment
                    duplicate_counts[node_to_row[updated_node]] += increment
        offsets[update + 1] = node_count
        for node in nodes[offsets[update] : node_count]:
            node_to_row[node] = NO_ROW
    return offsets, nodes[:node_count], duplicate_counts[:node_count]


@compile_kernel
def _get_edge_weights(adjacency: AdjacencyArrays, us: Ints, vs: Ints) -> Floats:
    """Return the weight of each edge (us[i], vs[i]) in `adjacency`, or 0 if it is absent."""
    row_starts, row_sizes, neighbours, weights = adjacency
    edge_weights = np.zeros(len(us), np.float32)
    for edge in range(len(us)):
        node = us[edge]
        neighbour = vs[edge]
        # Scan the shorter of the two rows.
        if row_sizes[neighbour] <= row_sizes[node]:
            node, neighbour = neighbour, node
        for edge_offset in range(row_starts[node], row_starts[node] + row_sizes[node]):
            if neighbours[edge_offset] == neighbour:
                edge_weights[edge] = weights[edge_offset]
    return edge_weights
