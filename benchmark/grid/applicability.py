"""The rules that determine, before any run starts, which runs and settings apply to a cell."""

from __future__ import annotations

import copy
from collections.abc import Sequence

from graphtextack.benchmark.contracts.attack import Attack
from graphtextack.benchmark.contracts.budget import Rate
from graphtextack.benchmark.contracts.dataset import LabelledGraph
from graphtextack.benchmark.contracts.defense import NO_DEFENSE, Defense
from graphtextack.benchmark.contracts.setting import SETTINGS, SettingName
from graphtextack.benchmark.contracts.target import Target
from graphtextack.benchmark.contracts.threat_model import STANDARD_LABEL, ThreatModel
from graphtextack.benchmark.contracts.victim import Capability
from graphtextack.benchmark.runtime.extras import describe_missing_extra


def is_attacked_directly(defense: Defense, attack: Attack) -> bool:
    """Return whether `attack` is executed against a victim with `defense`, in addition to being replayed.

    Every defense is scored on a replay: the perturbation that the attack made against the undefended victim.
    Every defense also faces the adaptive attacks directly, and a local one the query attacks.
    """
    return attack.is_adaptive or (defense.local and "queries" in attack.access)


def select_settings(
    settings: Sequence[SettingName], target: Target, attack: Attack, threat_model: ThreatModel
) -> tuple[SettingName, ...]:
    """Return the entries of `settings` in which `attack` on `target` can be scored under `threat_model`."""
    return tuple(
        name for name in settings if _find_setting_skip_reason(name, target, attack, threat_model) is None
    )


def find_skip_reason(
    data: LabelledGraph,
    target: Target,
    defense: Defense,
    attack: Attack,
    rate: Rate,
    settings: Sequence[SettingName],
    threat_model: ThreatModel,
) -> str | None:
    """Return why `attack` on `target` with `defense` cannot run on `data` under `threat_model`, or None if it can.

    `rate` is the cell's budget. The cell can run if at least one of `settings` applies to it.
    """
    if isinstance(rate, str) and attack.family != "text":
        return f"the budget `{rate}` is for text attacks"
    if reason := _find_threat_model_skip_reason(threat_model, data, attack):
        return reason
    if not select_settings(settings, target, attack, threat_model):
        return _find_setting_skip_reason(settings[0], target, attack, threat_model)
    for component in (attack, defense, target):
        if reason := describe_missing_extra(component.extra):
            return reason
    if reason := _find_missing_capability(target, defense, attack):
        return reason
    return _find_component_skip_reason(data, target, defense, attack)


def _find_threat_model_skip_reason(
    threat_model: ThreatModel, data: LabelledGraph, attack: Attack
) -> str | None:
    if attack.family != "injection" and threat_model.label != STANDARD_LABEL:
        return f"the threat model {threat_model.label} is for attacks that add nodes"
    if attack.needs_vectors and not threat_model.allows_vectors:
        return (
            f"the attack {attack.name} optimises feature vectors; it needs the threat model `vector` or `grb`"
        )
    return threat_model.find_skip_reason(data.graph)


def _find_setting_skip_reason(
    name: SettingName, target: Target, attack: Attack, threat_model: ThreatModel
) -> str | None:
    setting = SETTINGS[name]
    if setting.retrains and threat_model.is_inductive:
        return f"the threat model {threat_model.name} has only the setting evasion, not {name}"
    if setting.labels_new_nodes and attack.family != "injection":
        return f"the setting {name} is for attacks that add nodes"
    if setting.retrains and Capability.RETRAINING not in target.capabilities:
        return f"the setting {name} needs retraining, which the target {target.name} does not support"
    return None


def _find_missing_capability(target: Target, defense: Defense, attack: Attack) -> str | None:
    if defense.name != NO_DEFENSE and Capability.RETRAINING not in target.capabilities:
        return f"the defense {defense.name} needs retraining, which the target {target.name} does not support"
    for capability in (Capability.GRADIENTS, Capability.EMBEDDINGS):
        if capability in attack.access and capability not in target.capabilities:
            return f"the attack {attack.name} needs {capability}, which the target {target.name} does not provide"
    if attack.is_adaptive and "gradients" in attack.access and not defense.is_differentiable:
        return f"the attack {attack.name} needs gradients, which the defense {defense.name} does not provide"
    return None


def _find_component_skip_reason(
    data: LabelledGraph, target: Target, defense: Defense, attack: Attack
) -> str | None:
    graph = data.graph
    if defense.is_user_code or attack.is_user_code:
        # Every run on the data set is derived from `data.graph`, so user code must not be able to mutate it.
        graph = copy.deepcopy(graph)
    return defense.skip_reason(graph, target) or attack.skip_reason(graph, target)
