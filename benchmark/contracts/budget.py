"""The limits on an attack. The harness rejects a perturbation that exceeds them; it never truncates one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Literal, Self

import numpy as np

from graphtextack.benchmark.contracts.perturbation import Perturbation
from graphtextack.benchmark.graphs.arrays import Ints
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.runtime.errors import BudgetError, ConfigError

# The size of a budget: a fraction of the nodes or edges or, for a text attack, the training nodes or all nodes.
Rate = float | Literal["train", "all"]

# The number of queries per new node, and per editable text.
QUERIES_PER_NODE = 1500
QUERIES_PER_TEXT = 200
# The fraction of a text's words, and of its characters, that an edit may change.
WORD_SHARE = 0.20
CHARACTER_SHARE = 0.35


class Budget(ABC):
    """The limits on the perturbations of one attack family, which have the class `perturbation_type`."""

    perturbation_type: ClassVar[Callable[..., Perturbation]]

    @classmethod
    @abstractmethod
    def from_rate(cls, rate: Rate, graph: Graph, train_nodes: Ints, rng: np.random.Generator) -> Self:
        """Return the budget of size `rate` for `graph` with `train_nodes`, drawing its random parts from `rng`."""

    @property
    def queries(self) -> int:
        """The maximum number of distinct queries in the whole attack."""
        return 0

    @abstractmethod
    def validate_item(self, item: Any) -> None:
        """Raise `BudgetError` unless `item`, one new node, flip or text edit, is valid by itself."""

    @abstractmethod
    def create_tracker(self) -> Callable[[Any], None]:
        """Return a function that consumes the budget for one item, or raises `BudgetError` if it does not fit."""

    def validate_perturbation(self, perturbation: Perturbation) -> None:
        """Raise `BudgetError` unless `perturbation` has the right class and is within the budget."""
        if type(perturbation) is not self.perturbation_type:
            raise BudgetError(
                f"the attack must return {self.perturbation_type.__name__}, not {type(perturbation).__name__}"
            )
        consume_budget = self.create_tracker()
        for item in perturbation.items:
            consume_budget(item)


def parse_rate(value: str | float) -> Rate:
    """Return `value` as a fraction in (0, 1], "train" or "all". Raises `ConfigError` for anything else."""
    if value == "train":
        return "train"
    if value == "all":
        return "all"
    try:
        rate = float(value)
    except (TypeError, ValueError):
        rate = None
    if rate is None or not 0 < rate <= 1:
        raise ConfigError(
            f"budget {value} is out of range: it must be a fraction above 0 and at most 1, such as 0.05, "
            "or `train` or `all` for a text attack"
        )
    return rate


def compute_item_count(rate: Rate, total_count: int) -> int:
    """Return the fraction `rate` of `total_count`, rounded to an integer of at least 1."""
    return max(1, round(float(rate) * total_count))


def validate_text(text: Any) -> str:
    """Return `text`, or raise `BudgetError` if it is not a string."""
    if not isinstance(text, str):
        raise BudgetError(f"`text` must be a string, not {type(text).__name__}; the victim encodes it")
    return text
