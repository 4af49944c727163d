"""Suites: grids defined in a TOML file.

`graphtextack list` reads suites, so this module must import no third-party library. It checks the keys of a
grid, and `GridOptions` validates their values once the command line's flags have overridden them.
"""

from __future__ import annotations

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graphtextack.benchmark.grid.defaults import GRID_DEFAULTS
from graphtextack.benchmark.registry.spec_parser import parse_spec
from graphtextack.benchmark.runtime.errors import ConfigError
from graphtextack.benchmark.runtime.suggestions import format_unknown_name_error

_SUITE_KEYS = ("plugin", "description", "grid")


@dataclass(frozen=True)
class Suite:
    """The content of a suite file.

    Attributes:
        description: The text that `graphtextack list` prints.
        plugins: The plugin files to load.
        grids: The options of every grid, as keyword arguments of `GridConfig.from_options`.
    """

    description: str
    plugins: tuple[Path, ...]
    grids: tuple[dict[str, Any], ...]

    @classmethod
    def from_file(cls, path: Path) -> Suite:
        """Read the suite file at `path`. Relative paths in it are resolved against its directory.

        Top-level options apply to every `[[grid]]` table, or define the only grid if there is no table.
        Raises `ConfigError` if the file is unreadable, empty or malformed, or has an unknown key.
        """
        document = _read_toml(path)
        description = str(document.pop("description", ""))
        plugin_files = _pop_values(document, "plugin", str, f"{path}: plugin must be a file name")
        grid_tables = _pop_values(document, "grid", dict, f"{path}: grid must be a table under [[grid]]")
        shared_options = _parse_options(document, path)
        grids = tuple(shared_options | _parse_options(table, path) for table in grid_tables)
        plugins = tuple(path.parent / plugin_file for plugin_file in plugin_files)
        return cls(description, plugins, grids or (shared_options,))


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"cannot read the suite {path}: {error.strerror}") from error
    except ValueError as error:
        raise ConfigError(f"{path} is not TOML in UTF-8: {error}") from error
    if not document:
        raise ConfigError(f"{path} is empty")
    return document


def _pop_values[T](document: dict[str, Any], key: str, value_type: type[T], error_prefix: str) -> list[T]:
    """Remove `key` from `document` and return its values. Raises `ConfigError` if one is no `value_type`."""
    values = _to_list(document.pop(key, []))
    for value in values:
        if not isinstance(value, value_type):
            raise ConfigError(f"{error_prefix}, got {value!r}")
    return values


def _to_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _parse_options(table: dict[str, Any], suite_path: Path) -> dict[str, Any]:
    """Return the grid options in `table`, with underscores in their keys and with resolved data set paths."""
    options = {key.replace("-", "_"): value for key, value in table.items()}
    for key in options:
        if key not in GRID_DEFAULTS:
            message = format_unknown_name_error("key", key, [*GRID_DEFAULTS, *_SUITE_KEYS])
            raise ConfigError(f"{suite_path}: {message}")
    if "dataset" in options:
        specs = _to_list(options["dataset"])
        options["dataset"] = [_resolve_dataset_spec(spec, suite_path.parent) for spec in specs]
    return options


def _resolve_dataset_spec(spec: Any, suite_directory: Path) -> Any:
    """Prefix `spec` with `suite_directory` if it is a relative path. A name is a path if it contains a slash."""
    if not isinstance(spec, str):
        return spec
    name, _ = parse_spec(spec)
    if "/" in name and not Path(name).expanduser().is_absolute():
        return f"{suite_directory}/{spec}"
    return spec
