"""The attack contract."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, get_args

from graphtextack.benchmark.contracts.budget import Budget
from graphtextack.benchmark.contracts.component import Component
from graphtextack.benchmark.contracts.flip_budget import FlipBudget
from graphtextack.benchmark.contracts.injection_budget import InjectionBudget
from graphtextack.benchmark.contracts.text_budget import TextBudget
from graphtextack.benchmark.runtime.errors import ConfigError
from graphtextack.benchmark.runtime.suggestions import format_unknown_name_error

if TYPE_CHECKING:
    import numpy as np

    from graphtextack.benchmark.contracts.perturbation import EdgeFlips, Injection, Perturbation, TextEdits
    from graphtextack.benchmark.contracts.setting import SettingName
    from graphtextack.benchmark.contracts.target import Target
    from graphtextack.benchmark.contracts.view import View
    from graphtextack.benchmark.graphs.graph import Graph

Access = Literal["queries", "embeddings", "gradients", "node_ids"]


class Attack(Component):
    """The base class of attacks.

    Subclass `InjectionAttack`, `StructureAttack` or `TextAttack`, set `name`, and implement `run`.

    Attributes:
        access: What the attack uses in addition to the graph and the training labels: "queries" for
            `view.oracle`, "embeddings" for `view.embeddings` and `view.embed`, "gradients" for
            `view.white_box`, and "node_ids" for `view.node_ids`. Undeclared access raises `AccessError`.
        needs_text: Whether the attack reads or writes text. It is then skipped on a graph without text.
        needs_vectors: Whether the attack returns `NewNode(features=...)` only. It is then skipped under a threat
            model that allows no vectors.
        surrogate: Whether the attack trains a surrogate on the texts. Tables then mark it as a transfer
            attack, as they do an attack with the access "embeddings" and without "queries".
        is_adaptive: Whether the attack adapts to the defense. It is then executed against every defended victim,
            in addition to being replayed, and `view.white_box.model` includes the defense.
    """

    kind = "attack"
    family: ClassVar[Literal["injection", "structure", "text"]]
    budget_type: ClassVar[type[Budget]]
    access: ClassVar[tuple[Access, ...]] = ()
    needs_text: ClassVar[bool] = False
    needs_vectors: ClassVar[bool] = False
    surrogate: ClassVar[bool] = False
    is_adaptive: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if isinstance(cls.access, str):
            raise ConfigError(
                f"{cls.__name__}.access must be a tuple, such as ({cls.access!r},), got a string"
            )
        for access in cls.access:
            if access not in get_args(Access):
                raise ConfigError(
                    f"{cls.__name__}: {format_unknown_name_error('access', access, get_args(Access))}"
                )

    def skip_reason(self, graph: Graph, target: Target) -> str | None:
        """Return the reason why the attack cannot run on `graph` against `target`, or None if it can.

        This is called while the grid is planned, before any encoding or training.
        """
        if self.needs_text and graph.texts is None:
            return "the attack reads or writes text, and this graph has feature vectors only"
        return None

    @abstractmethod
    def run(self, view: View, budget: Any, rng: np.random.Generator) -> Perturbation:
        """Return a perturbation of `view.graph`.

        Args:
            view: The clean graph, the training labels and the declared access to the victim.
            budget: The limits on the perturbation. The run fails if it exceeds them.
            rng: The generator from which all randomness must be drawn.
        """

    def select_variant(self, setting: SettingName) -> Self:
        """Return the instance of this class whose perturbation is scored in `setting`. The default is `self`.

        Each distinct variant is executed once, and its results have this attack's label. A variant must have
        the same `pretrained` models and `input_files`.
        """
        return self


class InjectionAttack(Attack):
    """An attack that adds nodes, with edges to the original nodes."""

    family = "injection"
    budget_type = InjectionBudget

    @abstractmethod
    def run(self, view: View, budget: InjectionBudget, rng: np.random.Generator) -> Injection:
        """Return new nodes for `view.graph` within `budget`, drawing all randomness from `rng`."""


class StructureAttack(Attack):
    """An attack that adds and removes edges between the original nodes."""

    family = "structure"
    budget_type = FlipBudget

    @abstractmethod
    def run(self, view: View, budget: FlipBudget, rng: np.random.Generator) -> EdgeFlips:
        """Return edge flips for `view.graph` within `budget`, drawing all randomness from `rng`."""


class TextAttack(Attack):
    """An attack that edits the texts of the original nodes."""

    family = "text"
    budget_type = TextBudget
    needs_text = True

    @abstractmethod
    def run(self, view: View, budget: TextBudget, rng: np.random.Generator) -> TextEdits:
        """Return text edits for `view.graph` within `budget`, drawing all randomness from `rng`."""
