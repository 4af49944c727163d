"""The budget of an injection attack."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from graphtextack.benchmark.contracts.budget import (
    QUERIES_PER_NODE,
    Budget,
    Rate,
    compute_item_count,
    validate_text,
)
from graphtextack.benchmark.contracts.feature_space import FeatureSpace
from graphtextack.benchmark.contracts.perturbation import Injection, NewNode
from graphtextack.benchmark.graphs.arrays import Floats, Ints
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.runtime.errors import BudgetError


@dataclass(frozen=True)
class InjectionBudget(Budget):
    """The limits on an `Injection`.

    Attributes:
        degrees: One entry per new node: its maximum number of edges, all of which lead to original nodes.
            The entries may be used in any order.
        original_node_count: The number of nodes in the clean graph.
        text_length: The maximum length of a new text, in characters, or None in a graph without text.
        feature_space: The vectors that `NewNode(features=...)` may have, or None if the threat model allows none.
    """

    perturbation_type = Injection

    degrees: tuple[int, ...]
    original_node_count: int
    text_length: int | None
    feature_space: FeatureSpace | None = None

    @classmethod
    def from_rate(cls, rate: Rate, graph: Graph, train_nodes: Ints, rng: np.random.Generator) -> Self:
        """Return the budget of `rate` * num_nodes new nodes for `graph`, with degrees drawn from `rng`."""
        return cls.from_node_count(compute_item_count(rate, graph.num_nodes), graph, rng)

    @classmethod
    def from_node_count(cls, node_count: int, graph: Graph, rng: np.random.Generator) -> Self:
        """Draw `node_count` degrees with `rng` from the non-zero degrees of `graph`, with replacement."""
        nonzero_degrees = np.sort(graph.degrees[graph.degrees > 0])
        degrees = rng.choice(nonzero_degrees, node_count)
        max_text_length = None if graph.texts is None else max(map(len, graph.texts))
        return cls(tuple(degrees.tolist()), graph.num_nodes, max_text_length)

    @property
    def queries(self) -> int:
        return QUERIES_PER_NODE * len(self.degrees)

    def validate_item(self, item: Any) -> None:
        """Raise `BudgetError` unless `item` is a `NewNode` with valid neighbours and content, of any degree."""
        if type(item) is not NewNode:
            raise BudgetError(f"an item of an injection must be a NewNode, not {type(item).__name__}")
        # The neighbours are sorted.
        neighbours = item.neighbours
        last_node = self.original_node_count - 1
        if neighbours and (neighbours[0] < 0 or neighbours[-1] > last_node):
            invalid_node = neighbours[0] if neighbours[0] < 0 else neighbours[-1]
            raise BudgetError(
                f"a new node links to node {invalid_node}; it may link only to the original nodes 0 to {last_node}"
            )
        if len(set(neighbours)) < len(neighbours):
            raise BudgetError(f"the `neighbours` of a new node contain a duplicate: {neighbours!r:.80}")
        if item.features is not None:
            self._validate_vector(item.features)
        elif item.copy_of is None:
            self._validate_new_text(item.text)
        elif not 0 <= item.copy_of <= last_node:
            raise BudgetError(
                f"a new node has copy_of={item.copy_of}; the original nodes are 0 to {last_node}"
            )

    def create_tracker(self) -> Callable[[Any], None]:
        remaining_degrees = sorted(self.degrees)

        def consume_budget(item: Any) -> None:
            try:
                self.validate_item(item)
            except BudgetError as error:
                node_index = len(self.degrees) - len(remaining_degrees)
                raise BudgetError(f"new node {node_index}: {error}") from None
            if not remaining_degrees:
                raise BudgetError(f"more new nodes than the budget's {len(self.degrees)}")
            # Consuming the smallest sufficient degree accepts every list of nodes that fits in some order.
            index = bisect_left(remaining_degrees, len(item.neighbours))
            if index == len(remaining_degrees):
                raise BudgetError(
                    f"a new node has {len(item.neighbours)} edges; "
                    f"the largest degree left in the budget is {remaining_degrees[-1]}"
                )
            del remaining_degrees[index]

        return consume_budget

    def _validate_vector(self, vector: Floats) -> None:
        if self.feature_space is None:
            raise BudgetError(
                "a new node may have `features` only under the threat models `vector` and `grb`"
            )
        self.feature_space.validate_vector(vector)

    def _validate_new_text(self, text: Any) -> None:
        if self.text_length is None:
            raise BudgetError("this graph has no text, so a new node must have `copy_of` and not `text`")
        character_count = len(validate_text(text))
        if character_count > self.text_length:
            raise BudgetError(
                f"the `text` of a new node has {character_count:,} characters; the limit is "
                f"text_length={self.text_length}, the length of the data set's longest text"
            )
