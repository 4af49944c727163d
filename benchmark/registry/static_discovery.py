"""Discovery of component classes from their source, so that listing them imports no numerical library."""

from __future__ import annotations

import ast
import importlib.util
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from graphtextack.benchmark.registry.entry import (
    REQUIRED_PLACEHOLDER,
    RegistryEntry,
    extract_summary,
    format_default,
)
from graphtextack.benchmark.runtime.errors import ConfigError

_CONTRACTS_PACKAGE = "graphtextack.benchmark.contracts"


@dataclass(frozen=True)
class _ClassDeclaration:
    """A class statement, without what it inherits."""

    module: str
    class_name: str
    base_names: tuple[str, ...]
    summary: str
    # The class variables. A value that is not a literal is None.
    constants: dict[str, Any]
    # The other annotated attributes, with their defaults formatted for display.
    parameters: dict[str, str]


def scan_package(package: str) -> Iterator[RegistryEntry]:
    """Yield an entry for each subclass of `Component` in `package` whose body sets `name`.

    A class whose body sets `is_registered` to False is skipped. Base classes are resolved by their unqualified
    names, among the contracts and the classes in `package`.
    """
    declarations = _read_declarations(package)
    declaration_by_name = {
        declaration.class_name: declaration for declaration in (*_read_contract_declarations(), *declarations)
    }
    for declaration in declarations:
        has_name = isinstance(declaration.constants.get("name"), str)
        if has_name and declaration.constants.get("is_registered", True):
            hierarchy = _list_hierarchy(declaration, declaration_by_name)
            if hierarchy[0].class_name == "Component":
                yield _create_entry(hierarchy)


def list_package_directories(package: str) -> list[Path]:
    """Return the resolved directories of `package`, or an empty list if it is not a package."""
    spec = importlib.util.find_spec(package)
    if spec is None or spec.submodule_search_locations is None:
        return []
    return [Path(directory).resolve() for directory in spec.submodule_search_locations]


def parse_source_file(path: Path) -> ast.Module:
    """Return the syntax tree of the file at `path`. Raises `ConfigError` if it is unreadable or invalid."""
    try:
        return ast.parse(path.read_bytes(), str(path))
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from error
    except (SyntaxError, ValueError) as error:
        raise ConfigError(f"{path} is not valid Python: {error}") from error


def _list_hierarchy(
    declaration: _ClassDeclaration,
    declaration_by_name: Mapping[str, _ClassDeclaration],
    descendant_names: tuple[str, ...] = (),
) -> list[_ClassDeclaration]:
    """Return the ancestors of `declaration` and then itself, so that each overrides those before it.

    `descendant_names` ends the recursion where a class has the name of one of its bases.
    """
    visited_names = (*descendant_names, declaration.class_name)
    hierarchy = []
    for base_name in reversed(declaration.base_names):
        if base_name in declaration_by_name and base_name not in visited_names:
            hierarchy += _list_hierarchy(declaration_by_name[base_name], declaration_by_name, visited_names)
    return [*hierarchy, declaration]


def _create_entry(hierarchy: list[_ClassDeclaration]) -> RegistryEntry:
    """Describe the last class in `hierarchy`, with the attributes that it inherits from the others."""
    constants: dict[str, Any] = {}
    parameters: dict[str, str] = {}
    for ancestor in hierarchy:
        constants |= ancestor.constants
        parameters |= ancestor.parameters
    declaration = hierarchy[-1]
    return RegistryEntry(
        name=constants["name"],
        module=declaration.module,
        class_name=declaration.class_name,
        summary=declaration.summary,
        parameters=parameters,
        family=constants.get("family"),
        access=tuple(constants.get("access") or ()),
        extra=constants.get("extra"),
        local=constants.get("local"),
    )


@cache
def _read_contract_declarations() -> list[_ClassDeclaration]:
    return _read_declarations(_CONTRACTS_PACKAGE)


def _read_declarations(package: str) -> list[_ClassDeclaration]:
    """Return the top-level classes of the files in `package` whose names start with neither `.` nor `_`."""
    declarations = []
    for directory in list_package_directories(package):
        for path in sorted(directory.rglob("[!._]*.py")):
            module = ".".join([package, *path.relative_to(directory).with_suffix("").parts])
            for statement in parse_source_file(path).body:
                if isinstance(statement, ast.ClassDef):
                    declarations.append(_parse_class(module, statement))
    return declarations


def _parse_class(module: str, class_node: ast.ClassDef) -> _ClassDeclaration:
    constants: dict[str, Any] = {}
    parameters: dict[str, str] = {}
    for statement in class_node.body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=key)], value=value):
                constants[key] = _evaluate_literal(value)
            case ast.AnnAssign(target=ast.Name(id=key), annotation=annotation, value=default):
                if "ClassVar" in ast.unparse(annotation):
                    constants[key] = _evaluate_literal(default)
                elif not key.startswith("_"):
                    parameters[key] = _format_default_expression(default)
    base_names = tuple(ast.unparse(base).rpartition(".")[2] for base in class_node.bases)
    summary = extract_summary(ast.get_docstring(class_node))
    return _ClassDeclaration(module, class_node.name, base_names, summary, constants, parameters)


def _evaluate_literal(expression: ast.expr | None) -> object:
    try:
        return None if expression is None else ast.literal_eval(expression)
    except ValueError:
        return None


def _format_default_expression(expression: ast.expr | None) -> str:
    if isinstance(expression, ast.Call) and ast.unparse(expression.func).endswith("Field"):
        expression = _get_field_default(expression)
    if expression is None:
        return REQUIRED_PLACEHOLDER
    if isinstance(expression, ast.Constant):
        return format_default(expression.value)
    return ast.unparse(expression)


def _get_field_default(call: ast.Call) -> ast.expr | None:
    """Return the `default` argument of a `call` of pydantic's `Field`, if it has one."""
    if call.args:
        return call.args[0]
    return next((keyword.value for keyword in call.keywords if keyword.arg == "default"), None)
