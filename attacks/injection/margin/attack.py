"""The `margin` attack: a directed search with the same access and budget as GraphTextack."""

from __future__ import annotations

from typing import Literal, Self

import numpy as np
from pydantic import Field

from graphtextack.attacks.injection.margin.content_selection import (
    ComposedTextSelector,
    CopiedContentSelector,
)
from graphtextack.attacks.injection.margin.evasion import flip_predictions
from graphtextack.attacks.injection.margin.poisoning import poison_training_nodes
from graphtextack.attacks.injection.margin.state import MarginAttackState
from graphtextack.benchmark import Graph, Injection, InjectionAttack, InjectionBudget, Target, View


class Margin(InjectionAttack):
    """Ours: poisons training nodes with a spurious feature, and flips low-margin predictions.

    The poisoning phase links the training nodes of the largest classes to one content per class, which the victim
    assigns to another class. A refitted model then recognises those classes by that content, which is adjacent to
    no scored node. The evasion phase links a class's strongest content to the scored nodes whose margins it can
    move furthest below zero. If a defense prunes the strongest content, the probe queries select contents that
    are similar to their neighbours instead.

    Attributes:
        text: "copied" copies the content of existing nodes, and "composed" writes new texts. "auto" composes if
            the graph has texts.
        aim: "training" runs the poisoning phase, and spends the remaining budget on the evasion phase. "auto"
            skips poisoning unless probe queries show that its edges affect the victim. "predictions" always
            skips it. In the evasion setting, "auto" means "predictions".
        saturation: The intended number of new edges per poisoned training node.
        overshoot: How far below zero the evasion phase tries to move a margin, in log-probability.
    """

    name = "margin"
    access = ("queries",)

    text: Literal["auto", "copied", "composed"] = "auto"
    aim: Literal["auto", "training", "predictions"] = "auto"
    saturation: float = Field(6.0, gt=0)
    overshoot: float = Field(0.5, ge=0)

    def skip_reason(self, graph: Graph, target: Target) -> str | None:
        """Return why the attack cannot run on `graph`, or None. It supports every `target`."""
        if self.text == "composed" and not graph.texts:
            return "text=composed writes text, and this graph has none"
        return None

    def select_variant(self, setting: str) -> Self:
        """Return the attack for `setting`. Evasion refits nothing, so poisoning would waste the budget there."""
        if self.aim == "auto" and setting == "evasion":
            return self.model_copy(update={"aim": "predictions"})
        return self

    def run(self, view: View, budget: InjectionBudget, rng: np.random.Generator) -> Injection:
        """Return a node for each degree of `budget`, selected with the oracle of `view` and with `rng`."""
        content_selector: CopiedContentSelector
        if self.text != "copied" and budget.text_length:
            content_selector = ComposedTextSelector(view, rng, budget.text_length)
        else:
            content_selector = CopiedContentSelector(view, rng)
        state = MarginAttackState(view, content_selector, rng)

        # Poisoning gets the smallest degrees, whose edges have the largest normalised weights.
        degrees = sorted(budget.degrees)
        if self.aim != "predictions":
            degrees = poison_training_nodes(
                state, degrees, self.saturation, only_if_effective=self.aim == "auto"
            )
        flip_predictions(state, degrees[::-1], self.overshoot)
        return Injection(state.new_nodes)
