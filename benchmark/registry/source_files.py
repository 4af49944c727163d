"""The source files of a component, found from its import statements."""

from __future__ import annotations

import ast
import sys
import time
from collections.abc import Container, Iterator
from pathlib import Path
from weakref import WeakValueDictionary

import psutil

from graphtextack.benchmark.registry.static_discovery import parse_source_file
from graphtextack.benchmark.runtime.module_origins import find_module_file, is_installed, is_library

HARNESS_PACKAGE = "graphtextack.benchmark"
# A process's start time is known only to a clock tick.
_START_TIME_MARGIN_SECONDS = 1
_NANOSECONDS_PER_SECOND = 1e9

# When each file of a plugin was last reloaded. Any other file counts as loaded at the start of the process.
_reload_times_ns: dict[Path, int] = {}
# The components that a registry has created from a name, by their `id`.
components_created_by_name: WeakValueDictionary[int, object] = WeakValueDictionary()


def is_harness_module(name: str) -> bool:
    """Return whether the module `name` is part of the harness. A built-in target is hashed as a component."""
    return name.startswith(HARNESS_PACKAGE) and not name.startswith(f"{HARNESS_PACKAGE}.targets.")


def find_class_files(cls: type) -> dict[str, Path]:
    """Return, by module name, the files of `cls`, its bases and their imports, except libraries and the harness."""
    modules = {base.__module__ for base in cls.__mro__ if base is cls or not is_library(base.__module__)}
    files: dict[str, Path] = {}
    for module in sorted(modules):
        filename = getattr(sys.modules.get(module), "__file__", None)
        if filename and not is_harness_module(module):
            files |= find_imported_files(module, Path(filename))
    return files


def find_imported_files(module: str, path: Path) -> dict[str, Path]:
    """Return, by module name, the file `path` of `module` and the files that it imports, transitively.

    The harness is excluded. So are installed libraries, other than the package of `module` and graphtextack.
    """
    included_packages = (module.partition(".")[0], "graphtextack")
    files = {module: path.resolve()}
    pending_modules = [module]
    while pending_modules:
        importer = pending_modules.pop()
        for name in _list_imported_modules(importer, files[importer]):
            if name in files or is_harness_module(name):
                continue
            imported_path = _find_source_file(name, included_packages)
            if imported_path is not None:
                files[name] = imported_path
                pending_modules.append(name)
    return files


def record_reload(path: Path) -> None:
    """Record that the file at `path` is executed again from now on, so that earlier edits no longer count."""
    _reload_times_ns[path] = time.time_ns()


def is_reloaded(path: Path) -> bool:
    """Return whether `record_reload` has been called for `path`."""
    return path in _reload_times_ns


def is_edited(path: Path) -> bool:
    """Return whether the file at `path` has been modified since it was loaded."""
    start_seconds = psutil.Process().create_time() + _START_TIME_MARGIN_SECONDS
    load_time_ns = _reload_times_ns.get(path, int(start_seconds * _NANOSECONDS_PER_SECOND))
    return path.stat().st_mtime_ns > load_time_ns


def find_edited_file(files: dict[str, Path]) -> str | None:
    """Return a description of the first of `files` that has changed since it was loaded, if any."""
    for path in files.values():
        if is_edited(path):
            return f"{path.name} has changed since it was imported"
    return None


def _find_source_file(module: str, included_packages: Container[str]) -> Path | None:
    """Return the file of `module`, unless it belongs to a library that is not in `included_packages`."""
    if module.partition(".")[0] in included_packages:
        return find_module_file(module)
    if is_library(module):
        return None
    path = find_module_file(module)
    return None if path is None or is_installed(path) else path


def _list_imported_modules(module: str, path: Path) -> Iterator[str]:
    """Yield each module that an import statement in `module`, at `path`, may execute, parent packages included."""
    package_parts = module.split(".")
    if path.name != "__init__.py":
        package_parts.pop()
    for node in ast.walk(parse_source_file(path)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for parts in _resolve_import(node, package_parts):
                for end in range(1, len(parts) + 1):
                    yield ".".join(parts[:end])


def _resolve_import(node: ast.Import | ast.ImportFrom, package_parts: list[str]) -> list[list[str]]:
    """Return each absolute name, split at its dots, that `node` imports in the package `package_parts`."""
    if isinstance(node, ast.Import):
        return [alias.name.split(".") for alias in node.names]
    base_parts = package_parts[: len(package_parts) - node.level + 1] if node.level else []
    if node.module:
        base_parts += node.module.split(".")
    return [[*base_parts, alias.name] for alias in node.names]
