"""Resolving the argument of `graphtextack check` to attacks and defenses, and checking them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from graphtextack.benchmark.conformance.attacks import check_attack
from graphtextack.benchmark.conformance.defenses import check_defense
from graphtextack.benchmark.conformance.results import CheckResult
from graphtextack.benchmark.conformance.synthetic_context import SYNTHETIC_DATASET_NAME
from graphtextack.benchmark.contracts.attack import Attack
from graphtextack.benchmark.contracts.defense import Defense
from graphtextack.benchmark.registry.registry import ComponentRegistries
from graphtextack.benchmark.registry.spec_parser import parse_spec
from graphtextack.benchmark.runtime.errors import ConfigError
from graphtextack.benchmark.runtime.extras import describe_missing_extra
from graphtextack.benchmark.runtime.suggestions import format_unknown_name_error


def check_components(
    subject: str, plugins: Sequence[str], target: str
) -> Iterator[tuple[Attack | Defense, list[CheckResult]]]:
    """Yield each attack and defense that `subject` selects, with the results of its checks.

    Args:
        subject: A specification `name:key=value,...`, or the path of a Python file to check all of its
            attacks and defenses.
        plugins: Additional plugins to load.
        target: The specification of the target for the checks.

    Raises:
        ConfigError: If `subject` selects nothing, or a component needs an extra that is not installed.
    """
    if subject.endswith(".py"):
        registries = ComponentRegistries([*plugins, subject])
        components = _create_file_components(registries, subject)
    else:
        registries = ComponentRegistries(plugins)
        components = _create_named_components(registries, subject)
    configured_target = registries.targets.create_component(target).resolve_dataset_defaults(
        SYNTHETIC_DATASET_NAME
    )
    for component in components:
        if missing_extra := describe_missing_extra(component.extra):
            raise ConfigError(f"{component.name} {missing_extra}")
        if isinstance(component, Attack):
            yield component, list(check_attack(component, configured_target))
        else:
            yield component, list(check_defense(component, configured_target))


def _create_file_components(registries: ComponentRegistries, path: str) -> list[Attack | Defense]:
    components = []
    for name in registries.get_plugin_component_names(path):
        components.extend(_create_matching_components(registries, name))
    if not components:
        raise ConfigError(f"{path} has no attack or defense")
    return components


def _create_named_components(registries: ComponentRegistries, spec: str) -> list[Attack | Defense]:
    components = _create_matching_components(registries, spec)
    if not components:
        valid_names = [*registries.attacks.entries, *registries.defenses.entries]
        raise ConfigError(format_unknown_name_error("attack or defense", spec, valid_names))
    return components


def _create_matching_components(registries: ComponentRegistries, spec: str) -> list[Attack | Defense]:
    """Return the attack and the defense that have the name in `spec`, as far as they exist."""
    name, _ = parse_spec(spec)
    components: list[Attack | Defense] = []
    if name in registries.attacks.entries:
        components.append(registries.attacks.create_component(spec))
    if name in registries.defenses.entries:
        components.append(registries.defenses.create_component(spec))
    return components
