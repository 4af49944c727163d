"""Transfer of the global variables of the user's modules to a worker, which imports those modules anew."""

from __future__ import annotations

import sys
from pathlib import PurePath
from types import ModuleType
from typing import Any

from graphtextack.benchmark.runtime.module_origins import is_library

# Maps a module's name to its variables by name.
type ModuleVariables = dict[str, dict[str, Any]]

_SCALAR_TYPES = (type(None), bool, int, float, str, bytes)
_CONTAINER_TYPES = (list, tuple, set, frozenset, dict)
# This also ends the recursion in a container that contains itself.
_MAX_NESTING_DEPTH = 8


def collect_module_variables() -> ModuleVariables:
    """Return those global variables of the user's imported modules that consist of built-in types and paths."""
    return {
        name: _select_variables(module)
        for name, module in list(sys.modules.items())
        if _is_user_module(name, module)
    }


def assign_module_variables(module_variables: ModuleVariables) -> None:
    """Assign `module_variables` in those of their modules that are imported."""
    for name in module_variables.keys() & sys.modules.keys():
        vars(sys.modules[name]).update(module_variables[name])


def _is_user_module(name: str, module: object) -> bool:
    if name.partition(".")[0] in ("graphtextack", "__main__") or is_library(name):
        return False
    return isinstance(module, ModuleType) and "__file__" in vars(module)


def _select_variables(module: ModuleType) -> dict[str, Any]:
    return {
        name: value
        for name, value in vars(module).items()
        if not name.startswith("__") and _is_builtin_data(value, _MAX_NESTING_DEPTH)
    }


def _is_builtin_data(value: Any, max_depth: int) -> bool:
    if type(value) not in _CONTAINER_TYPES:
        return type(value) in _SCALAR_TYPES or isinstance(value, PurePath)
    items = value.items() if isinstance(value, dict) else value
    return max_depth > 0 and all(_is_builtin_data(item, max_depth - 1) for item in items)
