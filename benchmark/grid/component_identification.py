"""The config and the identity of each component in a plan, computed once per component."""

from __future__ import annotations

from dataclasses import dataclass

from graphtextack.benchmark.contracts.component import Component
from graphtextack.benchmark.registry.source_hash import Identity, identify_component
from graphtextack.benchmark.runtime import progress
from graphtextack.benchmark.runtime.errors import DataError
from graphtextack.benchmark.store.record import ComponentConfig


@dataclass(frozen=True)
class IdentifiedComponent:
    """A target, defense or attack. `error_message` is set if a pretrained model that it needs is unavailable."""

    component: Component
    config: ComponentConfig
    identity: Identity
    error_message: str | None


class IdentityCache:
    """Identifies each component object once, so that all of its runs have the same source hash."""

    def __init__(self) -> None:
        # The keys are `id(component)`. An entry references its component, so the id cannot be reused.
        self._entries: dict[int, IdentifiedComponent] = {}

    def get_entry(self, component: Component) -> IdentifiedComponent:
        """Return the entry of `component`, which is a target, a defense or an attack."""
        if id(component) not in self._entries:
            self._entries[id(component)] = _create_entry(component)
        return self._entries[id(component)]


def create_component_config(component: Component, source_hash: str) -> ComponentConfig:
    """Return the entry of a run's config that describes `component`, with `source_hash` as its `source`."""
    return ComponentConfig(
        name=component.name, label=component.label, parameters=component.parameters, source=source_hash
    )


def format_single_use_message(kind: str, label: str, reason: str) -> str:
    """Return the message that runs of the component of this `kind` and `label` are not reused, for `reason`."""
    return f"runs of the {kind} {label} are not reused: {reason}"


def _create_entry(component: Component) -> IdentifiedComponent:
    error_message = None
    try:
        identity = identify_component(component)
    except DataError as error:
        identity = Identity("", "")
        error_message = str(error)
    if reason := identity.find_single_use_reason():
        progress.report_note(format_single_use_message(component.kind, component.label, reason))
    config = create_component_config(component, identity.get_current_hash())
    return IdentifiedComponent(component, config, identity, error_message)
