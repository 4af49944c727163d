"""The rules that a submitted record must satisfy to be published."""

from __future__ import annotations

import json

from graphtextack.benchmark.registry.registry import ComponentRegistries
from graphtextack.benchmark.store.record import PROTOCOL_VERSION, Record, RunConfig

FIRST_DEVELOPMENT_SEED = 100

_COMPONENT_KINDS = ("dataset", "target", "defense", "attack")
_REQUIRED_ENCODER_KEYS = ("name", "revision", "precision")
_UNREPRODUCIBLE_DATASETS = {
    "scipy-docs": "changes with the SciPy version",
    "folder": "is a local directory that other users cannot load",
}


def find_rejection_reason(record: Record, registries: ComponentRegistries) -> str | None:
    """Return why `record` may not be published, or None if it may. `registries` have the built-in components."""
    config = record.config
    if record.status != "ok":
        return f"status must be ok, got {record.status}"
    if reason := _find_invalid_field(config) or _find_unprintable_text(record):
        return reason
    # The message omits the seed, so that all such runs are counted on one line.
    if config.seed >= FIRST_DEVELOPMENT_SEED:
        return f"seed must be below {FIRST_DEVELOPMENT_SEED}; higher seeds are reserved for development"
    if config.dataset.name in _UNREPRODUCIBLE_DATASETS:
        return f"dataset {config.dataset.name} {_UNREPRODUCIBLE_DATASETS[config.dataset.name]}"
    return _find_unknown_component(config, registries)


def _find_invalid_field(config: RunConfig) -> str | None:
    """Describe a field of `config` whose value the harness cannot have produced, if there is one."""
    if config.protocol != PROTOCOL_VERSION:
        return f"protocol must be {PROTOCOL_VERSION}, got {config.protocol}"
    if not _has_valid_budget(config):
        return f"budget {config.budget} is not valid for the family {config.family}"
    if config.seed < 0:
        return f"seed must be at least 0, got {config.seed}"
    if config.refits < 1:
        return f"refits must be at least 1, got {config.refits}"
    if config.encoder is not None:
        missing_keys = [key for key in _REQUIRED_ENCODER_KEYS if key not in config.encoder]
        if missing_keys:
            return f"encoder lacks the required keys {', '.join(missing_keys)}"
    return None


def _has_valid_budget(config: RunConfig) -> bool:
    if isinstance(config.budget, str):
        return config.family == "text"
    return 0 < config.budget <= 1


def _find_unprintable_text(record: Record) -> str | None:
    # JSON escapes ASCII control characters, so the labels are also checked directly.
    labels = [getattr(record.config, kind).label for kind in _COMPONENT_KINDS]
    serialized_record = json.dumps(record.model_dump(), ensure_ascii=False)
    text = "".join([*labels, serialized_record])
    if text.isprintable():
        return None
    character = next(character for character in text if not character.isprintable())
    return f"a label or another field contains the unprintable character {character!a}"


def _find_unknown_component(config: RunConfig, registries: ComponentRegistries) -> str | None:
    for kind in _COMPONENT_KINDS:
        component = getattr(config, kind)
        entry = getattr(registries, f"{kind}s").entries.get(component.name)
        if entry is None or not entry.module.startswith("graphtextack."):
            return f"{kind} {component.name} is not built in"
        if component.label.partition(":")[0] != component.name:
            return f"{kind} label must start with the name {component.name}, got {component.label}"
    return None
