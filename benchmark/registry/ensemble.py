"""The members of `ensemble`: a fixed list of complementary attacks, after AutoAttack (Croce and Hein 2020).

`ensemble` is not an `Attack`, because an attack cannot read the scores that decide which member is the worst.
Its members are ordinary runs, which `store/ensemble.py` aggregates. `graphtextack list` imports this module,
so it must import no third-party library.
"""

from __future__ import annotations

from enum import Flag, auto

ENSEMBLE_NAME = "ensemble"
ENSEMBLE_SUMMARY = (
    "The worst case: for each seed, the lowest accuracy under the members that apply to the setting, the threat "
    "model and the victim, with their replays. It is the default if a defense is named."
)


class Condition(Flag):
    """A property of a cell that a member needs."""

    NONE = 0
    # The setting refits the victim on the perturbed graph.
    REFITTING = auto()
    TEXT = auto()
    # The threat model allows free feature vectors.
    VECTORS = auto()
    EMBEDDINGS = auto()
    GRADIENTS = auto()


# The conditions of each member, by its label.
ENSEMBLE_MEMBERS: dict[str, Condition] = {
    "margin:aim=predictions": Condition.NONE,
    "margin:text=copied,aim=predictions": Condition.TEXT,
    "margin": Condition.REFITTING,
    "margin:aim=training": Condition.REFITTING,
    "margin:text=copied": Condition.REFITTING | Condition.TEXT,
    "adaptive-pgd": Condition.EMBEDDINGS | Condition.GRADIENTS,
    "afgsm": Condition.EMBEDDINGS,
    "pso": Condition.EMBEDDINGS,
    "tdgia": Condition.EMBEDDINGS,
    "adaptive-pgd:transfer=true": Condition.VECTORS | Condition.EMBEDDINGS | Condition.GRADIENTS,
    "agia": Condition.VECTORS | Condition.EMBEDDINGS,
    "speit": Condition.VECTORS | Condition.EMBEDDINGS,
}


def select_members(conditions: Condition) -> list[str]:
    """Return the labels of the members that apply to a cell that satisfies `conditions`."""
    return [label for label, required in ENSEMBLE_MEMBERS.items() if required in conditions]
