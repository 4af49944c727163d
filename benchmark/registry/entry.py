"""The description of a registered component class."""

from __future__ import annotations

import importlib
from dataclasses import dataclass
from typing import Any

from graphtextack.benchmark.runtime.errors import ConfigError

# What `list` shows for a parameter without a default.
REQUIRED_PLACEHOLDER = "(required)"


@dataclass(frozen=True)
class RegistryEntry:
    """The location of a registered class, and the properties that `list` shows."""

    name: str
    module: str
    class_name: str
    summary: str
    # Each parameter's default, formatted for display.
    parameters: dict[str, str]
    family: str | None
    access: tuple[str, ...]
    extra: str | None
    # For a defense, whether query attacks run against the defended victim directly.
    local: bool | None

    @classmethod
    def from_class(cls, component_class: Any) -> RegistryEntry:
        """Describe the imported `component_class`, as `scan_package` does from its source."""
        parameters = {
            key: REQUIRED_PLACEHOLDER if field.is_required() else format_default(field.default)
            for key, field in component_class.model_fields.items()
        }
        return cls(
            name=component_class.name,
            module=component_class.__module__,
            class_name=component_class.__name__,
            summary=extract_summary(vars(component_class).get("__doc__")),
            parameters=parameters,
            family=getattr(component_class, "family", None),
            access=tuple(getattr(component_class, "access", ())),
            extra=component_class.extra,
            local=getattr(component_class, "local", None),
        )

    def load(self) -> Any:
        """Import and return the class. Raises `ConfigError` if the import fails."""
        from graphtextack.benchmark.registry.external_inputs import observe_inputs
        from graphtextack.benchmark.runtime.tracebacks import format_exception_summary

        try:
            with observe_inputs():
                return getattr(importlib.import_module(self.module), self.class_name)
        except Exception as error:
            raise ConfigError(f"{self.name} failed to load: {format_exception_summary(error)}") from error


def extract_summary(docstring: str | None) -> str:
    """Return the first paragraph of `docstring` as one line."""
    first_paragraph = (docstring or "").strip().partition("\n\n")[0]
    return " ".join(first_paragraph.split())


def format_default(value: object) -> str:
    """Return a parameter's default `value` as `list` shows it. None is shown as `auto`."""
    return "auto" if value is None else str(value)
