"""The base class of data sets, targets, attacks and defenses: a name and typed parameters."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, ValidationError

from graphtextack.benchmark.runtime.errors import ConfigError
from graphtextack.benchmark.runtime.suggestions import format_unknown_name_error


class Component(BaseModel):
    """An immutable registry entry. Setting `name` in a subclass registers it.

    Annotated class attributes are its parameters, which the constructor takes as keyword arguments. It raises
    `ConfigError` for an unknown parameter or an invalid value.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    kind: ClassVar[str]
    name: ClassVar[str]
    # The optional extra that the component needs. If it is not installed, the entry is listed and its runs are skipped.
    extra: ClassVar[str | None] = None
    # Whether instances of this built-in class wrap code that the user has passed from Python.
    holds_user_code: ClassVar[bool] = False

    def __init__(self, /, **parameters: Any) -> None:
        fields = type(self).model_fields
        for key in parameters:
            if key not in fields:
                raise ConfigError(
                    f"{self.kind} {self.name}: {format_unknown_name_error('parameter', key, fields)}"
                )
        try:
            super().__init__(**parameters)
        except ValidationError as error:
            message = _format_validation_error(error, parameters)
            raise ConfigError(f"{self.kind} {self.name}: {message}") from None

    @property
    def parameters(self) -> dict[str, Any]:
        """The value of every parameter, as JSON types."""
        return self.model_dump(mode="json")

    @property
    def label(self) -> str:
        """The name and the parameters that differ from their defaults, in the command line's syntax."""
        return format_component_spec(self.name, self.model_dump(mode="json", exclude_defaults=True))

    @property
    def is_user_code(self) -> bool:
        """Whether the component is defined outside this package, or wraps code that is."""
        return self.holds_user_code or not type(self).__module__.startswith("graphtextack.")

    def pretrained(self) -> tuple[str, ...]:
        """Return the names of the pretrained models that the component loads, other than the victim's encoder.

        Their revisions become part of a run's identity.
        """
        return ()

    def input_files(self) -> Sequence[str | Path] | None:
        """Return the files and directories that affect the component's results, so that its runs can be reused.

        Their content becomes part of a run's identity. With the default, None, a component that uses any
        file is run again each time.
        """
        return None


def format_component_spec(name: str, parameters: dict[str, Any]) -> str:
    """Return `name` and `parameters` as `name:key=value,...`, or `name` alone if there are no parameters."""
    assignments = [f"{key}={_format_parameter_value(value)}" for key, value in parameters.items()]
    return f"{name}:{','.join(assignments)}" if assignments else name


def _format_parameter_value(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value)


def _format_validation_error(error: ValidationError, parameters: dict[str, Any]) -> str:
    """Return the first message of `error`, preceded by its parameter and that parameter's value in `parameters`."""
    details = error.errors()[0]
    message = details["msg"].removeprefix("Value error, ")
    message = message[0].lower() + message[1:]
    if not details["loc"]:
        return message
    key = str(details["loc"][0])
    if key in parameters:
        return f"{key}={parameters[key]}: {message}"
    return f"{key}: {message}"
