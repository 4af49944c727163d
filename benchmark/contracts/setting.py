"""The settings in which one perturbation is scored."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

SettingName = Literal["poisoning", "evasion", "labelled", "mislabelled"]


@dataclass(frozen=True)
class Setting:
    """How the victim that is evaluated on a perturbed graph is obtained.

    With `retrains`, it is fitted on the perturbed graph; otherwise it is the attacked victim. With a
    `label_offset`, each new node joins the training set, in the class that the attacked victim predicts for its
    content alone, plus that offset modulo the number of classes.
    """

    name: SettingName
    retrains: bool
    label_offset: int | None = None

    @property
    def labels_new_nodes(self) -> bool:
        return self.label_offset is not None


POISONING = Setting("poisoning", retrains=True)
EVASION = Setting("evasion", retrains=False)
LABELLED = Setting("labelled", retrains=True, label_offset=0)
MISLABELLED = Setting("mislabelled", retrains=True, label_offset=1)

SETTINGS: dict[SettingName, Setting] = {
    setting.name: setting for setting in (POISONING, EVASION, LABELLED, MISLABELLED)
}
SETTING_NAMES = tuple(SETTINGS)
