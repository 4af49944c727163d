"""Analysis of a component's source for the inputs that an audit hook cannot observe."""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from graphtextack.benchmark.registry.package_hash import has_compiled_code
from graphtextack.benchmark.registry.static_discovery import parse_source_file
from graphtextack.benchmark.runtime.module_origins import is_library

# Their versions are part of the harness's hash.
_NUMERICAL_PACKAGES = frozenset(
    [
        "numba",
        "numpy",
        "rapidfuzz",
        "scipy",
        "sentence_transformers",
        "sklearn",
        "torch",
        "torch_geometric",
        "transformers",
    ]
)
# Compiled packages that open files through Python, apart from the functions in `_UNOBSERVABLE_NAMES`.
_OBSERVABLE_PACKAGES = _NUMERICAL_PACKAGES | {"matplotlib", "pandas", "psutil", "pydantic", "regex", "yaml"}
# These read files, file metadata or process state without raising an audit event.
_UNOBSERVABLE_NAMES = frozenset(
    [
        *("exists", "is_file", "is_dir", "isfile", "isdir", "stat", "getmtime", "getsize", "readlink"),
        *("read_parquet", "read_feather", "read_orc", "read_hdf", "from_file", "mmread", "load_library"),
        *("argv", "stdin", "__main__"),
    ]
)
_UNOBSERVABLE_EXPRESSIONS = ("jit.load", "sys.modules", "os.access")
_DYNAMIC_IMPORT_NAMES = ("import_module", "__import__")
_ENVIRONMENT_NAMES = ("environ", "getenv")


@dataclass
class StaticInputs:
    """The dependencies that are evident from source files.

    Attributes:
        packages: The imported libraries, except those that the harness's hash covers.
        environment: The current value of each environment variable that is read by a literal name.
        unobservable_uses: A description of each use of an input that cannot be tracked.
    """

    packages: set[str] = field(default_factory=set)
    environment: dict[str, str | None] = field(default_factory=dict)
    unobservable_uses: list[str] = field(default_factory=list)

    @classmethod
    def from_files(cls, paths: Iterable[Path]) -> StaticInputs:
        """Analyse the source files at `paths`. Raises `ConfigError` if one is unreadable or invalid."""
        inputs = cls()
        for path in paths:
            inputs._add_file(path)
        return inputs

    def _add_file(self, path: Path) -> None:
        nodes = list(ast.walk(parse_source_file(path)))
        literal_arguments = dict(_find_literal_arguments(nodes))
        for node in nodes:
            for expression in _get_referenced_names(node):
                is_tracked = self._add_reference(node, expression, literal_arguments.get(node))
                if not is_tracked:
                    line_number = getattr(node, "lineno", 0)
                    self.unobservable_uses.append(f"uses {expression} ({path.name}, line {line_number})")

    def _add_reference(self, node: ast.AST, expression: str, literal_argument: str | None) -> bool:
        """Add what the dotted name `expression` in `node` depends on, and return whether that can be tracked.

        `literal_argument` is the string with which `node` is called or indexed, if any.
        """
        name = expression.rpartition(".")[2]
        if name in _UNOBSERVABLE_NAMES or expression.endswith(_UNOBSERVABLE_EXPRESSIONS):
            return False
        if isinstance(node, ast.Import | ast.ImportFrom):
            # Under an alias, the uses of these names would not be recognised.
            is_aliased = any(alias.asname for alias in node.names)
            if is_aliased and name in (*_ENVIRONMENT_NAMES, *_DYNAMIC_IMPORT_NAMES):
                return False
            return self._add_package(expression)
        if name in _DYNAMIC_IMPORT_NAMES:
            return self._add_dynamic_import(literal_argument)
        if name in _ENVIRONMENT_NAMES:
            return self._add_environment_variable(literal_argument)
        return True

    def _add_dynamic_import(self, module: str | None) -> bool:
        """Return whether the import can be tracked, which requires the literal name of a library as `module`."""
        if not module or not is_library(module):
            return False
        return self._add_package(module)

    def _add_environment_variable(self, name: str | None) -> bool:
        """Return whether the variable can be tracked, which requires a literal `name`."""
        if name is None:
            return False
        self.environment[name] = os.environ.get(name)
        return True

    def _add_package(self, module: str) -> bool:
        """Add the library that contains `module`, and return whether the audit hook sees the files that it reads."""
        package = module.partition(".")[0]
        if package in sys.stdlib_module_names or package in _NUMERICAL_PACKAGES or not is_library(package):
            return True
        self.packages.add(package)
        return package in _OBSERVABLE_PACKAGES or not has_compiled_code(package)


def _get_referenced_names(node: ast.AST) -> list[str]:
    """Return the dotted names that an import, an attribute access or a special variable refers to."""
    match node:
        case ast.Import(names=aliases):
            return [alias.name for alias in aliases]
        case ast.ImportFrom(module=str(module), names=aliases, level=0):
            return [f"{module}.{alias.name}" for alias in aliases]
        case ast.Attribute(value=ast.Name(id=owner) | ast.Attribute(attr=owner), attr=name):
            return [f"{owner}.{name}"]
        case ast.Attribute(attr=name):
            return [name]
        case ast.Name(id=name) if name in (*_DYNAMIC_IMPORT_NAMES, *_ENVIRONMENT_NAMES):
            return [name]
    return []


def _find_literal_arguments(nodes: Iterable[ast.AST]) -> Iterator[tuple[ast.AST, str]]:
    """Yield (x, "text") for each `x("text")`, `x["text"]`, `x.get("text")` and `x.setdefault("text")`."""
    for node in nodes:
        match node:
            case (
                ast.Call(
                    func=ast.Attribute(value=owner, attr="get" | "setdefault"),
                    args=[ast.Constant(str(text)), *_],
                )
                | ast.Call(func=owner, args=[ast.Constant(str(text)), *_])
                | ast.Subscript(value=owner, slice=ast.Constant(str(text)))
            ):
                yield owner, text
