"""Detection of module constants that the running program has reassigned, which a source hash cannot see."""

from __future__ import annotations

import ast
import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from graphtextack.benchmark.registry.source_files import is_reloaded

# `NAME = expression`, `NAME: annotation = expression` or `FIRST, SECOND = expression`, unindented, on one line.
_CONSTANT_ASSIGNMENT = re.compile(r"^([A-Z_][A-Z0-9_, ]*)(?::[^=\n]+)? = (.+)$", re.MULTILINE)


def find_modified_constant(files: dict[str, Path]) -> str | None:
    """Return a description of a reassigned constant in graphtextack or in the modules `files`, if there is one."""
    # A plugin and the user's modules that it imports have just been executed again.
    persistent_modules = {name for name, path in files.items() if not is_reloaded(path)}
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith("graphtextack.") or module_name in persistent_modules:
            constant_name = _find_modified_name(module)
            if constant_name is not None:
                return f"the program has changed {module_name}.{constant_name}"
    return None


def _find_modified_name(module: ModuleType) -> str | None:
    namespace = vars(module)
    filename = namespace.get("__file__")
    if not filename or not Path(filename).is_file():
        return None
    for name, source_value in _read_constants(filename).items():
        if repr(namespace.get(name, source_value)) != repr(source_value):
            return name
    return None


@cache
def _read_constants(filename: str) -> dict[str, Any]:
    """Return the upper-case names to which one line of the file assigns literals, with their values."""
    constants: dict[str, Any] = {}
    for targets, expression in _CONSTANT_ASSIGNMENT.findall(Path(filename).read_text("utf-8")):
        names = targets.split(", ")
        with suppress(ValueError, SyntaxError, TypeError):
            literal = ast.literal_eval(expression)
            values = literal if len(names) > 1 else [literal]
            constants.update(zip(names, values, strict=True))
    return constants
