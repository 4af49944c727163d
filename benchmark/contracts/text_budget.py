"""The budget of a text attack."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from rapidfuzz.distance import Levenshtein

from graphtextack.benchmark.contracts.budget import (
    CHARACTER_SHARE,
    QUERIES_PER_TEXT,
    WORD_SHARE,
    Budget,
    Rate,
    compute_item_count,
    validate_text,
)
from graphtextack.benchmark.contracts.perturbation import TextEdit, TextEdits, count_changed_words
from graphtextack.benchmark.graphs.arrays import Ints
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.runtime.errors import BudgetError

# Keeps a product such as 0.35 * 180, which is 62.999... in floating point, from being rounded down.
_ROUNDING_TOLERANCE = 1e-9
# One word can be arbitrarily long if its separators are not spaces, so the word limit also bounds the length.
_MAX_LENGTH_RATIO = 2


@dataclass(frozen=True)
class TextBudget(Budget):
    """The limits on `TextEdits`: one edit per node, within 20% of its words or 35% of its characters.

    Attributes:
        nodes: The nodes whose texts may be edited, in ascending order.
        texts: The original text of every node in the graph.
    """

    perturbation_type = TextEdits

    nodes: tuple[int, ...]
    texts: tuple[str, ...] = field(repr=False)

    @classmethod
    def from_rate(cls, rate: Rate, graph: Graph, train_nodes: Ints, rng: np.random.Generator) -> Self:
        """Select `train_nodes`, all nodes of `graph`, or the fraction `rate` of them drawn with `rng`."""
        nodes = train_nodes if rate == "train" else rng.permutation(graph.num_nodes)
        if not isinstance(rate, str):
            nodes = nodes[: compute_item_count(rate, graph.num_nodes)]
        return cls(tuple(np.sort(nodes).tolist()), graph.texts or ())

    @property
    def queries(self) -> int:
        return QUERIES_PER_TEXT * len(self.nodes)

    @cached_property
    def _editable_nodes(self) -> frozenset[int]:
        return frozenset(self.nodes)

    def get_word_limit(self, node: int) -> int:
        """Return the maximum edit distance, in words, for the text of `node`."""
        return int(WORD_SHARE * len(self.texts[node].split()) + _ROUNDING_TOLERANCE)

    def get_character_limit(self, node: int) -> int:
        """Return the maximum edit distance, in characters, for the text of `node`."""
        return int(CHARACTER_SHARE * len(self.texts[node]) + _ROUNDING_TOLERANCE)

    def allows(self, edit: TextEdit) -> bool:
        """Return whether `edit` is within the character limit or the word limit, by Levenshtein distance.

        An edit that is only within the word limit may at most double the text's length.
        """
        original = self.texts[edit.node]
        character_limit = self.get_character_limit(edit.node)
        if Levenshtein.distance(original, edit.text, score_cutoff=character_limit) <= character_limit:
            return True
        is_within_word_limit = count_changed_words(original, edit.text) <= self.get_word_limit(edit.node)
        return is_within_word_limit and len(edit.text) <= _MAX_LENGTH_RATIO * len(original)

    def validate_item(self, item: Any) -> None:
        """Raise `BudgetError` unless `item` is a `TextEdit` of one of `nodes`.

        Its size is not checked: a query may use any text, and only a commit must satisfy `allows`.
        """
        if type(item) is not TextEdit:
            raise BudgetError(f"an item of TextEdits must be a TextEdit, not {type(item).__name__}")
        if item.node not in self._editable_nodes:
            raise BudgetError(f"node {item.node} is not among the {len(self.nodes)} nodes in `budget.nodes`")
        validate_text(item.text)

    def create_tracker(self) -> Callable[[Any], None]:
        edited_nodes: set[int] = set()

        def consume_budget(item: Any) -> None:
            self.validate_item(item)
            if item.node in edited_nodes:
                raise BudgetError(f"node {item.node} is edited twice")
            if not self.allows(item):
                raise BudgetError(
                    f"the edit of node {item.node} is too large: it may change {self.get_character_limit(item.node)} "
                    f"characters, or {self.get_word_limit(item.node)} words while at most doubling the length"
                )
            edited_nodes.add(item.node)

        return consume_budget
