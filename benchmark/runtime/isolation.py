"""Undoing the changes that a user's code makes to the state of the process. This is not a sandbox."""

from __future__ import annotations

import builtins
import copy
import inspect
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch

from graphtextack.benchmark.runtime.global_settings import use_default_settings
from graphtextack.benchmark.runtime.module_origins import is_library

_WATCHED_PACKAGES = frozenset(
    [
        "graphtextack",
        "numpy",
        "random",
        "scipy",
        "sentence_transformers",
        "sklearn",
        "torch",
        "torch_geometric",
    ]
)
_MISSING = object()


@contextmanager
def isolate_user_code(*, keep_environment: bool = False) -> Iterator[list[str]]:
    """Run the block with default settings, then undo its changes to global state.

    Yields a list that receives the names of the changed settings and of the patched attributes.
    With `keep_environment`, changes to environment variables remain.
    """
    changes: list[str] = []
    environment = dict(os.environ)
    working_directory = Path.cwd()
    snapshot = _NamespaceSnapshot()
    try:
        with use_default_settings(changes), warnings.catch_warnings(), _watch_imports(snapshot):
            yield changes
    finally:
        changes += snapshot.undo_patches()
        os.chdir(working_directory)
        if not keep_environment:
            for key in os.environ.keys() - environment.keys():
                del os.environ[key]
            os.environ.update(environment)


@contextmanager
def _watch_imports(snapshot: _NamespaceSnapshot) -> Iterator[None]:
    """Add each module to `snapshot` once it is imported, before the importer can patch it."""
    original_import = builtins.__import__
    import_depth = 0

    def import_module(*arguments: Any, **options: Any) -> Any:
        nonlocal import_depth
        module_count = len(sys.modules)
        import_depth += 1
        try:
            return original_import(*arguments, **options)
        finally:
            import_depth -= 1
            importer = str(sys._getframe(1).f_globals.get("__name__"))
            if len(sys.modules) != module_count and (import_depth == 0 or not is_library(importer)):
                snapshot.add_new_modules()

    builtins.__import__ = import_module
    try:
        yield
    finally:
        builtins.__import__ = original_import


class _SavedNamespace(NamedTuple):
    """A module or a class, and a copy of its attributes."""

    name: str
    owner: Any
    attributes: dict[str, Any]


class _SavedDictionary(NamedTuple):
    """A global dictionary, and a copy of its content."""

    name: str
    dictionary: dict[Any, Any]
    content: dict[Any, Any]


class _NamespaceSnapshot:
    """The attributes of the modules of `_WATCHED_PACKAGES` and of their classes, and torch's global hooks."""

    def __init__(self) -> None:
        self._module_names: set[str] = set()
        self._namespaces: list[_SavedNamespace] = []
        self._dictionaries = [
            _SavedDictionary(f"torch.{key}", value, value.copy())
            for key, value in vars(torch.nn.modules.module).items()
            if key.startswith("_global_") and isinstance(value, dict)
        ]
        self.add_new_modules()

    def add_new_modules(self) -> None:
        """Save each watched module whose import has finished since the last call."""
        for name in sys.modules.keys() - self._module_names:
            module = sys.modules.get(name)
            if name.partition(".")[0] not in _WATCHED_PACKAGES or not inspect.ismodule(module):
                self._module_names.add(name)
            elif not getattr(vars(module).get("__spec__"), "_initializing", False):
                self._module_names.add(name)
                self._add_module(name, module)

    def undo_patches(self) -> list[str]:
        """Undo every patch, and return the names of the patched attributes."""
        patched_names = []
        for owner_name, owner, attributes in self._namespaces:
            for key, value in list(vars(owner).items()):
                original = attributes.get(key, _MISSING)
                if value is not original and _is_patch(owner, owner_name, key, original, value):
                    patched_names.append(f"{owner_name}.{key}")
                    if original is _MISSING:
                        delattr(owner, key)
                    else:
                        setattr(owner, key, original)
        for name, dictionary, content in self._dictionaries:
            if dictionary != content:
                patched_names.append(name)
                dictionary.clear()
                dictionary.update(content)
        return patched_names

    def _add_module(self, name: str, module: Any) -> None:
        attributes = dict(vars(module))
        self._namespaces.append(_SavedNamespace(name, module, attributes))
        for key, value in attributes.items():
            if issubclass(type(value), type) and vars(value).get("__module__") == name:
                self._namespaces.append(_SavedNamespace(f"{name}.{key}", value, dict(vars(value))))
            elif name.startswith("graphtextack.") and key.isupper() and type(value) is dict:
                content = copy.deepcopy(value)
                if content == value:  # Otherwise it holds objects that are compared by identity.
                    self._dictionaries.append(_SavedDictionary(f"{name}.{key}", value, content))


def _is_patch(owner: Any, owner_name: str, key: str, original: Any, value: Any) -> bool:
    """Return whether user code has set the attribute. Libraries also set attributes, to initialise lazily."""
    function = getattr(value, "__func__", value) if isinstance(value, classmethod | staticmethod) else value
    if inspect.isfunction(function) and is_library(str(function.__globals__.get("__name__"))):
        return False
    if original is _MISSING:
        return _is_method_override(owner, key, function)
    if inspect.isfunction(function):
        return True
    if key.startswith(("__", "_abc_")):
        return False
    if owner_name.startswith("graphtextack."):
        return not inspect.ismodule(value)
    return not key.startswith("_") and (inspect.isroutine(original) or inspect.isclass(original))


def _is_method_override(owner: Any, key: str, function: Any) -> bool:
    """Return whether a new attribute overrides an inherited method. Only then can it affect other code."""
    is_inherited = inspect.isclass(owner) and any(key in vars(base) for base in owner.__mro__[1:])
    if not is_inherited:
        return False
    # Compiled libraries add special methods to their classes as further modules load.
    return inspect.isfunction(function) or (inspect.isroutine(function) and not key.startswith("_"))
