"""Validation of a grid's options, whether they come from `run`, from flags or from a suite file."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Integral
from typing import Annotated, Any, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictInt,
    StrictStr,
    ValidationError,
)

from graphtextack.benchmark.contracts.budget import Rate, parse_rate
from graphtextack.benchmark.contracts.setting import SETTING_NAMES, SettingName
from graphtextack.benchmark.encoders.model_revision import parse_revision
from graphtextack.benchmark.grid.defaults import GRID_DEFAULTS
from graphtextack.benchmark.runtime.arithmetic import Precision
from graphtextack.benchmark.runtime.errors import ConfigError
from graphtextack.benchmark.runtime.suggestions import format_unknown_name_error

MAX_SEED_COUNT = 10_000
MAX_FIRST_SEED = 2**32
MAX_REFIT_COUNT = 1000

_CHOICES_BY_OPTION: dict[str, tuple[str, ...]] = {"setting": SETTING_NAMES, "precision": get_args(Precision)}


def _to_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple) else (value,)


def _convert_integral(value: Any) -> Any:
    """Convert an integer of another type, such as NumPy's, to `int`. A boolean does not count as an integer."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        return int(value)
    return value


def _validate_revision(revision: str) -> str:
    _, commit = parse_revision(revision)
    if commit is None:
        raise ValueError("the commit is missing")
    return revision


def _create_integer_field(name: str, minimum: int, maximum: int) -> Any:
    description = f"an integer from {minimum} to {maximum}"
    return Field(GRID_DEFAULTS[name], ge=minimum, le=maximum, description=description)


type _Values[T] = Annotated[tuple[T, ...], BeforeValidator(_to_tuple)]
type _Axis[T] = Annotated[tuple[T, ...], Field(min_length=1), BeforeValidator(_to_tuple)]
type _Integer = Annotated[StrictInt, BeforeValidator(_convert_integral)]
type _Budget = Annotated[Rate, BeforeValidator(parse_rate)]
type _Revision = Annotated[StrictStr, AfterValidator(_validate_revision)]


class GridOptions(BaseModel):
    """The options of one grid, as `run` documents them. A single value stands for a tuple of length 1.

    Data sets, targets, defenses and attacks are not checked here, because that needs the registries.
    A field's description completes the error message "NAME must be ...".
    """

    model_config = ConfigDict(frozen=True, extra="forbid", validate_default=True)

    dataset: _Axis[Any] = GRID_DEFAULTS["dataset"]
    target: _Axis[Any] = GRID_DEFAULTS["target"]
    defense: _Axis[Any] = GRID_DEFAULTS["defense"]
    # None selects the default, which depends on the defenses.
    attack: _Axis[Any] | None = None
    budget: _Axis[_Budget] = GRID_DEFAULTS["budget"]
    setting: _Axis[SettingName] = GRID_DEFAULTS["setting"]
    threat_model: _Axis[StrictStr] = Field(
        GRID_DEFAULTS["threat_model"], description="a string of the form NAME[:KEY=VALUE,...]"
    )
    seeds: _Integer = _create_integer_field("seeds", 1, MAX_SEED_COUNT)
    first_seed: _Integer = _create_integer_field("first_seed", 0, MAX_FIRST_SEED)
    refits: _Integer = _create_integer_field("refits", 1, MAX_REFIT_COUNT)
    precision: Precision = GRID_DEFAULTS["precision"]
    revision: _Values[_Revision] = Field(
        GRID_DEFAULTS["revision"], description="a string of the form NAME@COMMIT"
    )

    @classmethod
    def from_mapping(cls, options: Mapping[str, Any]) -> GridOptions:
        """Validate `options` and add the defaults. Raises `ConfigError` for the first invalid option."""
        try:
            return cls.model_validate(options)
        except ValidationError as error:
            raise ConfigError(_format_validation_error(error)) from None


def _format_validation_error(error: ValidationError) -> str:
    details = error.errors()[0]
    name = str(details["loc"][0])
    value = details["input"]
    match details["type"]:
        case "extra_forbidden":
            return format_unknown_name_error("option", name, GridOptions.model_fields)
        case "literal_error":
            return format_unknown_name_error(name, value, _CHOICES_BY_OPTION[name])
        case "too_short":
            return f"{name} must have at least one value, got an empty list"
        case _:
            return f"{name} must be {GridOptions.model_fields[name].description}, got {value!r}"
