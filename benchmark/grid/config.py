"""A grid: the Cartesian product of data sets, targets, defenses, attacks, threat models, budgets and seeds."""

from __future__ import annotations

import itertools
import os
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphtextack.benchmark.contracts.budget import Rate
from graphtextack.benchmark.contracts.component import Component
from graphtextack.benchmark.contracts.defense import NO_DEFENSE
from graphtextack.benchmark.contracts.setting import SettingName
from graphtextack.benchmark.contracts.threat_model import ThreatModel
from graphtextack.benchmark.datasets.directory import DirectoryDataset
from graphtextack.benchmark.datasets.networkx_graph import from_networkx
from graphtextack.benchmark.datasets.pyg_graph import from_pyg
from graphtextack.benchmark.grid.defaults import GRID_DEFAULTS
from graphtextack.benchmark.grid.options import GridOptions
from graphtextack.benchmark.registry.ensemble import ENSEMBLE_MEMBERS, ENSEMBLE_NAME
from graphtextack.benchmark.registry.registry import ComponentRegistries
from graphtextack.benchmark.registry.spec_parser import parse_spec
from graphtextack.benchmark.registry.threat_models import parse_threat_model
from graphtextack.benchmark.runtime.errors import ConfigError

if TYPE_CHECKING:
    from graphtextack.benchmark.contracts.attack import Attack
    from graphtextack.benchmark.contracts.dataset import Dataset
    from graphtextack.benchmark.contracts.defense import Defense
    from graphtextack.benchmark.contracts.target import Target

# Graphs are recognised by their attributes, so that neither library has to be imported.
_PYG_GRAPH_ATTRIBUTES = ("edge_index", "adj_t", "node_types")
_NETWORKX_GRAPH_ATTRIBUTE = "is_multigraph"


@dataclass(frozen=True)
class GridConfig:
    """A validated grid, with an instance of every component.

    Attributes:
        ensemble_members: Every member of `ensemble` if that is requested, and otherwise nothing.
        precision: The encoder precision of the targets that have `precision=auto`.
        revisions: `NAME@COMMIT` for every pinned encoder.
        selects_variants: Whether an attack is replaced by the variant that it names for a setting.
    """

    datasets: tuple[Dataset, ...]
    targets: tuple[Target, ...]
    defenses: tuple[Defense, ...]
    attacks: tuple[Attack, ...]
    ensemble_members: tuple[Attack, ...]
    budgets: tuple[Rate, ...]
    settings: tuple[SettingName, ...]
    threat_models: tuple[ThreatModel, ...]
    seeds: range
    refits: int
    precision: str
    revisions: tuple[str, ...]
    selects_variants: bool = True

    @classmethod
    def from_options(cls, registries: ComponentRegistries, /, **values: Any) -> GridConfig:
        """Validate `values`, which are fields of `GridOptions`, and create the components from `registries`.

        Raises `ConfigError` for an invalid option, component name or component parameter.
        """
        options = GridOptions.from_mapping(values)
        datasets = tuple(_create_dataset(spec, registries) for spec in options.dataset)
        defenses = [registries.defenses.create_component(spec) for spec in options.defense]
        attack_specs = options.attack or _get_default_attacks(defenses)
        attacks = [
            registries.attacks.create_component(spec) for spec in attack_specs if spec != ENSEMBLE_NAME
        ]
        member_labels = ENSEMBLE_MEMBERS if ENSEMBLE_NAME in attack_specs else ()
        targets = [_create_target(spec, registries) for spec in options.target]
        return cls(
            datasets=datasets,
            targets=_deduplicate_components(targets),
            defenses=_deduplicate_components(defenses),
            attacks=_deduplicate_components(attacks),
            ensemble_members=tuple(map(registries.attacks.create_component, member_labels)),
            budgets=options.budget,
            settings=options.setting,
            threat_models=tuple(map(parse_threat_model, options.threat_model)),
            seeds=range(options.first_seed, options.first_seed + options.seeds),
            refits=options.refits,
            precision=options.precision,
            revisions=options.revision,
        )


def _get_default_attacks(defenses: Sequence[Defense]) -> tuple[str, ...]:
    """Return the attacks of a grid that names none. Fewer than the ensemble would overrate any of `defenses`."""
    if any(defense.name != NO_DEFENSE for defense in defenses):
        return (ENSEMBLE_NAME,)
    return GRID_DEFAULTS["attack"]


def _create_dataset(spec: Any, registries: ComponentRegistries) -> Dataset:
    """Create a data set from a name, a path, a networkx or PyG graph, a class or an instance."""
    if isinstance(spec, Path):
        spec = DirectoryDataset(path=str(spec))
    elif isinstance(spec, str):
        spec = _parse_directory_spec(spec, registries) or spec
    elif hasattr(spec, _NETWORKX_GRAPH_ATTRIBUTE):
        spec = from_networkx(spec)
    elif any(hasattr(spec, attribute) for attribute in _PYG_GRAPH_ATTRIBUTES):
        spec = from_pyg(spec)
    return registries.datasets.create_component(spec)


def _parse_directory_spec(spec: str, registries: ComponentRegistries) -> DirectoryDataset | None:
    """Return the data set for `PATH[:key=value,...]`, or None if `spec` is no path or is a registered name."""
    # `os.path` is used because `Path("")` is the working directory.
    name, parameters = (spec, {}) if os.path.isdir(spec) else parse_spec(spec)  # noqa: PTH112
    is_path = os.path.exists(name) or "/" in name or os.sep in name  # noqa: PTH110
    if not is_path or name in registries.datasets.entries:
        return None
    return DirectoryDataset(**parameters | {"path": name})


def _create_target(spec: Any, registries: ComponentRegistries) -> Target:
    """Create a target from a name, a class, an instance, a torch module or a function that builds a module."""
    is_component_class = isinstance(spec, type) and issubclass(spec, Component)
    if callable(spec) and not is_component_class:
        from graphtextack.benchmark.targets.torch_module import from_module

        spec = from_module(spec)
    return registries.targets.create_component(spec)


def _deduplicate_components[C: Component](components: Iterable[C]) -> tuple[C, ...]:
    """Return `components` with unique labels: duplicates are dropped, and torch modules are numbered.

    Raises `ConfigError` if any other two components have the same label.
    """
    components_by_label: dict[str, C] = {}
    for component in components:
        first_component = components_by_label.setdefault(component.label, component)
        if _is_same_component(first_component, component):
            continue
        if not component.holds_user_code:
            raise ConfigError(
                f"two different objects are both the {component.kind} {component.label!r}; "
                "give them distinct names or parameters"
            )
        numbered_component = _add_title_suffix(component, components_by_label)
        components_by_label[numbered_component.label] = numbered_component
    return tuple(components_by_label.values())


def _is_same_component(first: Component, second: Component) -> bool:
    if first is second:
        return True
    # Private attributes, such as a wrapped torch module, are not among the parameters.
    if second.__pydantic_private__:
        return False
    return type(first) is type(second) and first.parameters == second.parameters


def _add_title_suffix[C: Component](component: C, used_labels: Container[str]) -> C:
    """Return a copy titled `TITLE#N`, with the smallest N from 2 whose label is not in `used_labels`."""
    title = vars(component)["title"]
    copies = (component.model_copy(update={"title": f"{title}#{number}"}) for number in itertools.count(2))
    return next(copy for copy in copies if copy.label not in used_labels)
