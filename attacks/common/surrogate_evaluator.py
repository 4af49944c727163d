"""Evaluation of candidate nodes on a surrogate, with the incremental engine that the oracle uses."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from graphtextack.attacks.influence import IncrementalPageRank
from graphtextack.attacks.surrogate import Surrogate
from graphtextack.benchmark import View
from graphtextack.benchmark.contracts.query_engine import GraphUpdateBatch
from graphtextack.benchmark.graphs.arrays import Bools, Floats, Ints, Ragged
from graphtextack.benchmark.oracle.engines.gcn import IncrementalGCNEngine
from graphtextack.benchmark.runtime.jit import compile_kernel

# Maps the neighbours of candidate nodes, of shape (candidates, degree), to one value per candidate.
FitnessFunction = Callable[[Ints], Floats]

# A new node affects a node at three hops only by changing a degree, and the effect is divided by the degree of
# the node at two hops. It is ignored if that degree is larger than this.
MAX_THIRD_HOP_DEGREE = 10
_MAX_CANDIDATES_PER_BATCH = 2048
_MAX_EDGES_PER_BATCH = 4096


class ErrorIncrease(NamedTuple):
    """The effect of each candidate on the scored nodes.

    Attributes:
        error_counts: The net increase in the number of misclassified nodes.
        probability_drops: The total decrease in the probability of the nodes' labels.
    """

    error_counts: Floats
    probability_drops: Floats


class SurrogateEvaluator:
    """Measures how a new node changes a surrogate's errors, with the surrogate's clean predictions as labels.

    It evaluates the scored nodes within two hops of the new node, and those at three hops that are adjacent to
    a node at two hops with a degree of at most `MAX_THIRD_HOP_DEGREE`. Each of these predictions is exact.

    Args:
        view: Supplies the graph and the scored nodes.
        surrogate: The model to evaluate.
        extra_node_capacity: The number of nodes that will be committed.
    """

    def __init__(self, view: View, surrogate: Surrogate, extra_node_capacity: int) -> None:
        self._engine = IncrementalGCNEngine(surrogate.model, surrogate.graph, extra_node_capacity + 1)
        self._influence = IncrementalPageRank(view.graph, extra_node_capacity)
        self._features = surrogate.graph.x
        self._labels = surrogate.labels
        self._next_node = view.graph.num_nodes
        self._is_scored = np.zeros(view.graph.num_nodes + extra_node_capacity, bool)
        self._is_scored[view.scored_nodes] = True

    def compute_error_increase(self, neighbours: Ints, copy_of: int) -> ErrorIncrease:
        """Return the effect of each candidate node, relative to the graph with the committed nodes.

        Args:
            neighbours: The candidates' neighbours, of shape (candidates, degree).
            copy_of: The node whose features all candidates copy.
        """
        candidate_count, degree = neighbours.shape
        batch_size = max(1, min(_MAX_CANDIDATES_PER_BATCH, _MAX_EDGES_PER_BATCH // degree))
        error_counts = np.empty(candidate_count)
        probability_drops = np.empty(candidate_count)
        for start in range(0, candidate_count, batch_size):
            batch = slice(start, start + batch_size)
            error_counts[batch], probability_drops[batch] = self._evaluate_batch(neighbours[batch], copy_of)
        return ErrorIncrease(error_counts, probability_drops)

    def commit(self, neighbours: Ints, copy_of: int) -> None:
        """Add a node with edges to `neighbours` and the features of the node `copy_of`."""
        self._engine.commit(self._create_updates(neighbours[None], copy_of))
        self._influence.commit(neighbours.tolist())
        self._next_node += 1

    def _evaluate_batch(self, neighbours: Ints, copy_of: int) -> tuple[Floats, Floats]:
        affected_nodes = self._influence.find_neighbourhoods(
            neighbours, MAX_THIRD_HOP_DEGREE, self._is_scored
        )
        updates = self._create_updates(neighbours, copy_of)
        new_probabilities = self._engine.evaluate_updates(updates, affected_nodes)
        return _compare_predictions(
            affected_nodes.offsets,
            affected_nodes.values,
            self._engine.probabilities,
            new_probabilities,
            self._labels,
        )

    def _create_updates(self, neighbours: Ints, copy_of: int) -> GraphUpdateBatch:
        candidate_count, degree = neighbours.shape
        new_nodes = np.full(candidate_count, self._next_node)
        features = self._features[copy_of][None].repeat(candidate_count, axis=0)
        links = Ragged(np.arange(candidate_count + 1) * degree, neighbours.reshape(-1))
        return GraphUpdateBatch.from_links(new_nodes, features, links)


@compile_kernel
def _compare_predictions(
    offsets: Ints, nodes: Ints, old_probabilities: Floats, new_probabilities: Floats, labels: Ints
) -> tuple[Floats, Floats]:
    """Return the fields of `ErrorIncrease`.

    Candidate i affects `nodes[offsets[i]:offsets[i + 1]]`. `old_probabilities` has a row for each node of the
    graph, and `new_probabilities` has one for each entry of `nodes`.
    """
    candidate_count = len(offsets) - 1
    error_counts = np.zeros(candidate_count)
    probability_drops = np.zeros(candidate_count)
    for candidate in range(candidate_count):
        for row in range(offsets[candidate], offsets[candidate + 1]):
            node = nodes[row]
            label = labels[node]
            was_misclassified = False
            is_misclassified = False
            for other_class in range(new_probabilities.shape[1]):
                was_misclassified |= old_probabilities[node, other_class] > old_probabilities[node, label]
                is_misclassified |= new_probabilities[row, other_class] > new_probabilities[row, label]
            error_counts[candidate] += int(is_misclassified) - int(was_misclassified)
            probability_drops[candidate] += old_probabilities[node, label] - new_probabilities[row, label]
    return error_counts, probability_drops


def mark_first_occurrences(matrix: Ints) -> Bools:
    """Return a mask of the entries of `matrix` that differ from all earlier entries in their row."""
    order = np.argsort(matrix, axis=1, kind="stable")
    sorted_rows = np.take_along_axis(matrix, order, axis=1)
    is_first = np.ones(matrix.shape, bool)
    np.put_along_axis(is_first, order[:, 1:], np.diff(sorted_rows, axis=1) != 0, axis=1)
    return is_first
