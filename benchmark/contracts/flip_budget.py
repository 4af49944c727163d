"""The budget of a structure attack."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from graphtextack.benchmark.contracts.budget import Budget, Rate, compute_item_count
from graphtextack.benchmark.contracts.perturbation import EdgeFlips
from graphtextack.benchmark.graphs.arrays import Ints
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.runtime.errors import BudgetError


@dataclass(frozen=True)
class FlipBudget(Budget):
    """The limits on `EdgeFlips`.

    Attributes:
        flips: The maximum number of node pairs whose edge is added or removed.
        original_node_count: The number of nodes in the clean graph.
    """

    perturbation_type = EdgeFlips

    flips: int
    original_node_count: int

    @classmethod
    def from_rate(cls, rate: Rate, graph: Graph, train_nodes: Ints, rng: np.random.Generator) -> Self:
        """Return the budget of `rate` * num_edges flips in `graph`."""
        return cls(compute_item_count(rate, graph.num_edges), graph.num_nodes)

    def validate_item(self, item: Any) -> None:
        """Raise `BudgetError` unless `item` is a tuple (u, v) of original nodes with u < v."""
        is_pair = isinstance(item, tuple) and len(item) == 2
        if not (is_pair and 0 <= item[0] < item[1] < self.original_node_count):
            raise BudgetError(
                f"a flip must be two different nodes from 0 to {self.original_node_count - 1}, got {item!r:.80}"
            )

    def create_tracker(self) -> Callable[[Any], None]:
        flipped_pairs: set[tuple[int, int]] = set()

        def consume_budget(item: Any) -> None:
            self.validate_item(item)
            if item in flipped_pairs:
                raise BudgetError(f"the pair {item} is flipped twice")
            if len(flipped_pairs) == self.flips:
                raise BudgetError(f"more flips than the budget's {self.flips}")
            flipped_pairs.add(item)

        return consume_budget
