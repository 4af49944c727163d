"""One lazy registry for each kind of component."""

from __future__ import annotations

import importlib
import importlib.metadata
import inspect
import sys
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from graphtextack.benchmark.registry.ensemble import ENSEMBLE_NAME
from graphtextack.benchmark.registry.entry import RegistryEntry
from graphtextack.benchmark.registry.spec_parser import parse_spec
from graphtextack.benchmark.registry.static_discovery import list_package_directories, scan_package
from graphtextack.benchmark.runtime.errors import ConfigError
from graphtextack.benchmark.runtime.suggestions import format_unknown_name_error

if TYPE_CHECKING:
    from graphtextack.benchmark.contracts.attack import Attack
    from graphtextack.benchmark.contracts.component import Component
    from graphtextack.benchmark.contracts.dataset import Dataset
    from graphtextack.benchmark.contracts.defense import Defense
    from graphtextack.benchmark.contracts.target import Target


ENTRY_POINT_GROUP = "graphtextack.plugins"
# A file in one of these packages is registered by `scan_package`, even if it is also passed as a plugin.
_DROP_IN_PACKAGES = ("graphtextack.attacks", "graphtextack.defenses")


class Registry[C: "Component"]:
    """The components of one `kind`: those in `package`, which are imported on first use, and `plugin_classes`."""

    def __init__(self, kind: str, package: str, plugin_classes: Iterable[type[Component]]) -> None:
        self.kind = kind
        # The names that a grid accepts for this kind and that are no component.
        self.reserved_names = (ENSEMBLE_NAME,) if kind == "attack" else ()
        self._package = package
        self._plugin_classes = [plugin_class for plugin_class in plugin_classes if plugin_class.kind == kind]

    @cached_property
    def entries(self) -> dict[str, RegistryEntry]:
        """The entries, sorted by name. Raises `ConfigError` if two classes have the same name."""
        entries: dict[str, RegistryEntry] = {}
        for entry in (*scan_package(self._package), *map(RegistryEntry.from_class, self._plugin_classes)):
            self._check_name(entry.name, entry.class_name)
            first_entry = entries.setdefault(entry.name, entry)
            if first_entry != entry:
                raise ConfigError(
                    f"two {self.kind}s are named {entry.name!r}: the classes "
                    f"{first_entry.class_name} and {entry.class_name}; change the `name` of one"
                )
        return dict(sorted(entries.items()))

    def create_component(self, spec: str | C | type[C]) -> C:
        """Return the component for `spec`: a string `name:key=value,...`, a class, or an instance.

        Raises `ConfigError` if the name or a parameter is invalid, or the class is not a complete component of
        this registry's kind.
        """
        from graphtextack.benchmark.registry.source_files import components_created_by_name

        if isinstance(spec, str):
            name, parameters = parse_spec(spec)
            component = self._instantiate_class(self._get_entry(name, spec).load(), parameters)
            components_created_by_name[id(component)] = component
            return component
        if isinstance(spec, type):
            return self._instantiate_class(spec, {})
        self._check_class(type(spec))
        return spec

    def _get_entry(self, name: str, spec: str) -> RegistryEntry:
        if name in self.entries:
            return self.entries[name]
        if name in self.reserved_names:
            raise ConfigError(
                f"cannot create {spec!r}: {name} is a list of {self.kind}s for `run`, and takes no parameters"
            )
        if name.partition(":")[0] in self.entries:
            raise ConfigError(f"cannot parse {spec!r}: write parameters as name:key=value,key=value")
        raise ConfigError(format_unknown_name_error(self.kind, name, [*self.entries, *self.reserved_names]))

    def _instantiate_class(self, component_class: Any, parameters: dict[str, str]) -> C:
        from graphtextack.benchmark.registry.external_inputs import observe_inputs

        self._check_class(component_class)
        with observe_inputs():
            return component_class(**parameters)

    def _check_name(self, name: str, class_name: str) -> None:
        if name in self.reserved_names:
            raise ConfigError(f"the {self.kind} name {name!r} is reserved; change the `name` of {class_name}")

    def _check_class(self, component_class: type) -> None:
        from graphtextack.benchmark.contracts.component import Component

        if not issubclass(component_class, Component) or component_class.kind != self.kind:
            raise ConfigError(f"a {component_class.__name__} cannot serve as the {self.kind}")
        if not hasattr(component_class, "name"):
            raise ConfigError(f"the {self.kind} {component_class.__name__} needs a `name`")
        self._check_name(component_class.name, component_class.__name__)
        if inspect.isabstract(component_class):
            method_names = ", ".join(sorted(component_class.__abstractmethods__))
            raise ConfigError(f"the {self.kind} {component_class.name} lacks the method {method_names}")


class ComponentRegistries:
    """The four registries, with the built-in components, those of entry points and those of the files `plugins`."""

    def __init__(self, plugins: Iterable[str | Path] = ()) -> None:
        classes: list[type[Component]] = []
        for entry_point in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP):
            classes += _list_component_classes(_import_entry_point(entry_point))
        self._names_by_plugin: dict[Path, list[str]] = {}
        for plugin in plugins:
            path = Path(plugin).expanduser().resolve()
            if path in self._names_by_plugin:
                continue
            plugin_classes = _load_plugin_classes(plugin)
            self._names_by_plugin[path] = [plugin_class.name for plugin_class in plugin_classes]
            if not _is_in_drop_in_package(path):
                classes += plugin_classes
        self.datasets: Registry[Dataset] = Registry("dataset", "graphtextack.benchmark.datasets", classes)
        self.targets: Registry[Target] = Registry("target", "graphtextack.benchmark.targets", classes)
        self.attacks: Registry[Attack] = Registry("attack", "graphtextack.attacks", classes)
        self.defenses: Registry[Defense] = Registry("defense", "graphtextack.defenses", classes)

    def get_plugin_component_names(self, plugin: str | Path) -> list[str]:
        """Return the names of the components in the file `plugin`, which must be one of the loaded plugins."""
        return self._names_by_plugin[Path(plugin).expanduser().resolve()]


def _import_entry_point(entry_point: importlib.metadata.EntryPoint) -> ModuleType:
    from graphtextack.benchmark.registry.plugins import guard_plugin_import
    from graphtextack.benchmark.runtime.tracebacks import format_exception_summary

    if entry_point.module in sys.modules:
        return sys.modules[entry_point.module]
    try:
        with guard_plugin_import(entry_point.name):
            return importlib.import_module(entry_point.module)
    except Exception as error:
        raise ConfigError(
            f"the installed plugin {entry_point.name} failed to load: {format_exception_summary(error)}"
        ) from error


def _load_plugin_classes(plugin: str | Path) -> list[type[Component]]:
    from graphtextack.benchmark.registry.plugins import load_plugin

    classes = _list_component_classes(load_plugin(plugin))
    if not classes:
        raise ConfigError(f"the plugin {plugin} defines no attack, defense, target or data set with a `name`")
    return classes


def _list_component_classes(module: ModuleType) -> list[type[Component]]:
    """Return the component classes in `module` that set `name`, except the built-in ones that it imports."""
    from graphtextack.benchmark.contracts.component import Component

    return [
        member
        for member in vars(module).values()
        if isinstance(member, type)
        and issubclass(member, Component)
        and "name" in vars(member)
        and not member.__module__.startswith("graphtextack.")
    ]


def _is_in_drop_in_package(path: Path) -> bool:
    return any(
        path.is_relative_to(directory)
        for package in _DROP_IN_PACKAGES
        for directory in list_package_directories(package)
    )
