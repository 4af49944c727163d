"""The oracle: it validates, counts and caches an attack's queries, and records its commits."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, chain, pairwise

import numpy as np
from numpy.typing import ArrayLike

from graphtextack.benchmark.contracts.budget import Budget
from graphtextack.benchmark.contracts.injection_budget import InjectionBudget
from graphtextack.benchmark.contracts.perturbation import (
    Candidate,
    EncodeFunction,
    NewNode,
    TextEdit,
    compute_candidate_features,
)
from graphtextack.benchmark.contracts.query_engine import GraphUpdateBatch, QueryEngine
from graphtextack.benchmark.graphs.arrays import Floats, Ints, Ragged, freeze_array
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.runtime.errors import BudgetError

NEW = -1
"""In the `nodes` of a query, the node that the candidate adds."""

_MAX_CACHED_BYTES = 2**28
_MAX_CACHED_TEXTS = 2**15
_MAX_ROWS_PER_BATCH = 2**16
_BYTES_PER_NODE = np.dtype(np.int64).itemsize

# The identity of a query: its candidate (None for the committed graph) and its node indices as bytes.
_QueryKey = tuple[Candidate | None, bytes]
_ALL_NODES_KEY: _QueryKey = (None, b"all")


class QueryBudgetExhausted(BaseException):
    """Ends an attack that exceeds its query budget. `except Exception` in the attack does not catch it."""


class Oracle:
    """Returns the victim's class probabilities for the committed graph with one candidate applied.

    The committed graph is the clean graph after all commits so far. One query is one candidate with a list of
    nodes. A query that repeats one since the last commit is not counted. A call that needs more queries than
    remain ends the attack, whose perturbation is then its commits.

    Args:
        create_engine: Returns the query engine, given the maximum number of nodes that will be added.
        graph: The clean graph, with features.
        encode: Returns the features of candidates' texts.
        budget: The limits on candidates, commits and the number of queries.
    """

    def __init__(
        self,
        create_engine: Callable[[int], QueryEngine],
        graph: Graph,
        encode: EncodeFunction,
        budget: Budget,
    ) -> None:
        self._is_injection = isinstance(budget, InjectionBudget)
        # A candidate needs a row even after the last commit.
        extra_node_capacity = len(budget.degrees) + 1 if isinstance(budget, InjectionBudget) else 0
        self._engine = create_engine(extra_node_capacity)
        self._features = graph.x
        self._encode = encode
        self._text_features: dict[str, Floats] = {}

        self._budget = budget
        self._consume_budget = budget.create_tracker()
        self._commits: list[Candidate] = []
        self._query_count = 0
        self._prediction_count = 0

        # Hashes and not keys, which would retain much of the memory of the results evicted from the cache.
        self._counted_hashes: set[int] = set()
        self._cached_results: dict[_QueryKey, Floats] = {}
        self._cached_bytes = 0

    @property
    def queries(self) -> int:
        """The number of queries counted so far."""
        return self._query_count

    @property
    def remaining(self) -> int:
        """The number of queries that the budget still allows."""
        return self._budget.queries - self._query_count

    @property
    def predictions_returned(self) -> int:
        """The total number of probability rows in all counted queries."""
        return self._prediction_count

    @property
    def commits(self) -> tuple[Candidate, ...]:
        """The committed candidates, in order."""
        return tuple(self._commits)

    @property
    def num_nodes(self) -> int:
        """The number of nodes in the committed graph. Committed nodes follow the original ones, in order."""
        if self._is_injection:
            return len(self._features) + len(self._commits)
        return len(self._features)

    def predictions(self, nodes: ArrayLike | None = None) -> Floats:
        """Return class probabilities in the committed graph, without a candidate. This counts as one query.

        Args:
            nodes: Node indices from 0 to `num_nodes` - 1. The default is all nodes.

        Returns:
            A new array of shape (len(nodes), num_classes).

        Raises:
            BudgetError: If `nodes` has anything but indices of the committed graph.
        """
        if nodes is None:
            self._count_queries([_ALL_NODES_KEY], [self.num_nodes])
            return self._engine.probabilities[: self.num_nodes].copy()
        indices = self._resolve_nodes(np.asarray(nodes).reshape(-1), allow_new=False)
        self._count_queries([(None, indices.tobytes())], [len(indices)])
        return self._engine.probabilities[indices]

    def query(self, candidates: Sequence[Candidate], nodes: Ragged | Iterable[ArrayLike]) -> Ragged:
        """Return class probabilities under each of `candidates`, applied alone to the committed graph.

        Args:
            candidates: `NewNode` objects in an injection attack, `TextEdit` objects in a text attack. Each
                counts as one query.
            nodes: One list of node indices per candidate. In an injection attack, it may include `NEW`.

        Returns:
            A `Ragged` whose item i is read-only and has shape (len(nodes[i]), num_classes). Its `values`
            are all of these rows, concatenated.

        Raises:
            BudgetError: If a candidate or a node index is invalid, or the two lengths differ.
        """
        if not isinstance(nodes, Ragged):
            nodes = Ragged.from_items(map(np.ravel, nodes))
        offsets = _validate_offsets(nodes, len(candidates))
        if not candidates:
            return Ragged(nodes.offsets, self._engine.probabilities[:0])
        indices = self._resolve_nodes(nodes.values, allow_new=self._is_injection)
        query_nodes = Ragged(np.array(offsets), indices)
        keys = self._create_keys(candidates, indices, offsets)

        if self._cached_bytes > _MAX_CACHED_BYTES:
            self._clear_cache()
        uncached = {key: index for index, key in enumerate(keys) if key not in self._cached_results}
        row_counts = [offsets[index + 1] - offsets[index] for index in uncached.values()]
        self._count_queries(uncached, row_counts)

        fits_one_batch = len(keys) <= self._engine.batch_size and len(indices) <= _MAX_ROWS_PER_BATCH
        if fits_one_batch and len(uncached) == len(keys):
            return self._evaluate_batch(keys, candidates, query_nodes)
        if uncached:
            self._evaluate_in_batches(list(uncached.values()), max(row_counts), keys, candidates, query_nodes)
        return Ragged(query_nodes.offsets, self._read_cache(keys))

    def commit(self, candidate: Candidate) -> None:
        """Apply `candidate` to the committed graph permanently. This does not count as a query.

        The attack's perturbation must include every commit.

        Raises:
            BudgetError: If `candidate` is invalid or exceeds the remaining budget.
        """
        self._consume_budget(candidate)
        self._engine.commit(self._create_updates([candidate]))
        self._commits.append(candidate)
        self._counted_hashes.clear()
        self._clear_cache()

    def _resolve_nodes(self, nodes: Ints, *, allow_new: bool) -> Ints:
        """Validate `nodes`, and return an int64 copy in which `NEW` is replaced by the next node index."""
        if not len(nodes):
            return nodes.astype(np.int64)
        if nodes.dtype.kind not in "iu" or nodes.ndim != 1:
            raise BudgetError(
                "the `nodes` of a query must be flat lists of integer indices, "
                f"got dtype {nodes.dtype} and shape {nodes.shape}"
            )
        indices = nodes.astype(np.int64)
        min_index = indices.min()
        max_index = indices.max()
        node_count = self.num_nodes
        min_valid_index = NEW if allow_new else 0
        if min_index < min_valid_index or max_index >= node_count:
            invalid_index = max_index if max_index >= node_count else min_index
            raise BudgetError(
                f"the `nodes` of a query include node {invalid_index}; "
                f"the committed graph has nodes 0 to {node_count - 1}"
            )
        if min_index == NEW:
            indices[indices == NEW] = node_count
        return indices

    def _create_keys(
        self, candidates: Sequence[Candidate], indices: Ints, offsets: list[int]
    ) -> list[_QueryKey]:
        """Validate `candidates`, and return the key of each with its slice of `indices`."""
        index_bytes = indices.tobytes()
        keys: list[_QueryKey] = []
        for candidate, (start, end) in zip(candidates, pairwise(offsets), strict=True):
            self._budget.validate_item(candidate)
            keys.append((candidate, index_bytes[_BYTES_PER_NODE * start : _BYTES_PER_NODE * end]))
        return keys

    def _count_queries(self, keys: Iterable[_QueryKey], row_counts: list[int]) -> None:
        """Count those of `keys` that are new since the last commit, or raise if too few queries remain."""
        new_row_counts = {
            key_hash: row_count
            for key_hash, row_count in zip(map(hash, keys), row_counts, strict=True)
            if key_hash not in self._counted_hashes
        }
        if len(new_row_counts) > self.remaining:
            raise QueryBudgetExhausted
        self._counted_hashes.update(new_row_counts)
        self._query_count += len(new_row_counts)
        self._prediction_count += sum(new_row_counts.values())

    def _evaluate_in_batches(
        self,
        query_indices: list[int],
        max_row_count: int,
        keys: list[_QueryKey],
        candidates: Sequence[Candidate],
        query_nodes: Ragged,
    ) -> None:
        """Evaluate and cache the queries at `query_indices`, each of which has at most `max_row_count` nodes."""
        max_batch_size = _MAX_ROWS_PER_BATCH // max(1, max_row_count)
        batch_size = max(1, min(self._engine.batch_size, max_batch_size))
        offsets = query_nodes.offsets.tolist()
        for start in range(0, len(query_indices), batch_size):
            batch = query_indices[start : start + batch_size]
            self._evaluate_batch(
                [keys[index] for index in batch],
                [candidates[index] for index in batch],
                Ragged.from_items(query_nodes.values[offsets[index] : offsets[index + 1]] for index in batch),
            )

    def _evaluate_batch(
        self, keys: list[_QueryKey], candidates: Sequence[Candidate], query_nodes: Ragged
    ) -> Ragged:
        """Return the probabilities of `query_nodes` under `candidates`, and cache them under `keys`."""
        probabilities = self._engine.evaluate_updates(self._create_updates(candidates), query_nodes)
        results = Ragged(query_nodes.offsets, freeze_array(probabilities))
        self._cached_results.update(zip(keys, results, strict=True))
        self._cached_bytes += probabilities.nbytes + query_nodes.values.nbytes
        return results

    def _read_cache(self, keys: list[_QueryKey]) -> Floats:
        return freeze_array(np.concatenate([self._cached_results[key] for key in keys]))

    def _clear_cache(self) -> None:
        self._cached_results.clear()
        self._cached_bytes = 0

    def _create_updates(self, candidates: Sequence[Candidate]) -> GraphUpdateBatch:
        new_node = self.num_nodes
        updated_nodes = [
            candidate.node if isinstance(candidate, TextEdit) else new_node for candidate in candidates
        ]
        neighbour_lists = [
            candidate.neighbours if isinstance(candidate, NewNode) else () for candidate in candidates
        ]
        offsets = np.array([0, *accumulate(map(len, neighbour_lists))])
        neighbours = np.array(list(chain.from_iterable(neighbour_lists)), np.int64)
        features = compute_candidate_features(candidates, self._features, self._encode_texts)
        return GraphUpdateBatch.from_links(np.array(updated_nodes), features, Ragged(offsets, neighbours))

    def _encode_texts(self, texts: Sequence[str]) -> Floats:
        """Return the features of `texts`. They are cached, since attacks query one text with many edge sets."""
        if len(self._text_features) > _MAX_CACHED_TEXTS:
            self._text_features.clear()
        new_texts = [text for text in dict.fromkeys(texts) if text not in self._text_features]
        if new_texts:
            self._text_features.update(zip(new_texts, self._encode(new_texts), strict=True))
        return np.stack([self._text_features[text] for text in texts])


def _validate_offsets(nodes: Ragged, candidate_count: int) -> list[int]:
    """Return the offsets of `nodes`, if they divide its values into `candidate_count` lists."""
    offsets: list[int] = nodes.offsets.tolist()
    if len(offsets) != candidate_count + 1:
        raise BudgetError(
            "a query needs one list in `nodes` per candidate, "
            f"got {len(offsets) - 1} lists for {candidate_count} candidates"
        )
    if offsets[0] != 0 or offsets[-1] != len(nodes.values) or offsets != sorted(offsets):
        raise BudgetError(
            "a query needs one list in `nodes` per candidate, so `nodes.offsets` must ascend from 0 to "
            f"{len(nodes.values)}, got {offsets!r:.80}"
        )
    return offsets
