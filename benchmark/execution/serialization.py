"""Serialization of a request for a worker, together with the source that the plugins had when they were loaded.

The worker executes that source, even if a file has changed since or is on a file system that it cannot access.
`cloudpickle.register_pickle_by_value` is not sufficient: it omits modules that a function imports when called.
"""

from __future__ import annotations

import importlib.abc
import importlib.util
import pickle
import sys
from collections.abc import Callable
from contextlib import nullcontext
from importlib.machinery import ModuleSpec
from pathlib import PurePath
from typing import Any, NamedTuple

from graphtextack.benchmark.execution.module_variables import (
    ModuleVariables,
    assign_module_variables,
    collect_module_variables,
)
from graphtextack.benchmark.registry.plugins import PLUGIN_PREFIX, plugin_sources

# In a worker, the module variables of the last request.
_received_variables: ModuleVariables = {}


class _Request(NamedTuple):
    """`payload` is a nested pickle, because it can be loaded only after `plugin_sources` are importable."""

    plugin_sources: dict[str, tuple[str, bytes]]
    module_variables: ModuleVariables
    payload: bytes


def serialize_request(value: Any, *, with_variables: bool = False) -> bytes:
    """Return a request that contains `value` and the source of all loaded plugins.

    Classes defined in a script or a notebook are pickled by value. `with_variables` adds the global variables
    of the user's modules, which the program may have assigned since their import.
    """
    import cloudpickle

    module_variables = collect_module_variables() if with_variables else {}
    return pickle.dumps(_Request(plugin_sources, module_variables, cloudpickle.dumps(value)))


def wrap_request(serialized_request: bytes, wrap_payload: Callable[[bytes], Any]) -> bytes:
    """Return `serialized_request` with `wrap_payload(payload)` as its value, without unpickling the payload."""
    request: _Request = pickle.loads(serialized_request)
    wrapped_payload = pickle.dumps(wrap_payload(request.payload))
    return pickle.dumps(request._replace(payload=wrapped_payload))


def deserialize_request(serialized_request: bytes) -> Any:
    """Make the plugins in `serialized_request` importable, and return the request's value.

    This executes code, so the request must come from the harness's own process and never from a file.
    """
    request: _Request = pickle.loads(serialized_request)
    _received_variables.clear()
    _received_variables.update(request.module_variables)
    _install_plugin_sources(request.plugin_sources)
    return deserialize_payload(request.payload)


def deserialize_payload(payload: bytes) -> Any:
    """Unpickle `payload`, which belongs to the last request, and assign that request's module variables.

    Changes that the imported modules make to global state are undone.
    """
    from graphtextack.benchmark.registry.external_inputs import observe_inputs
    from graphtextack.benchmark.runtime.isolation import isolate_user_code

    has_user_code = bool(plugin_sources or _received_variables)
    isolation = isolate_user_code(keep_environment=True) if has_user_code else nullcontext()
    with isolation, observe_inputs():
        value = pickle.loads(payload)
    assign_module_variables(_received_variables)
    return value


def _install_plugin_sources(received_sources: dict[str, tuple[str, bytes]]) -> None:
    """Make imports of the modules in `received_sources` execute the received source."""
    if received_sources != plugin_sources:
        for module_name in {*received_sources, *plugin_sources}:
            sys.modules.pop(module_name, None)
        plugin_sources.clear()
        plugin_sources.update(received_sources)
    for module_name, (path, _) in plugin_sources.items():
        # The modules that a plugin imports dynamically are not sent, so they are searched in its directory.
        directory = str(PurePath(path).parent)
        if module_name.startswith(PLUGIN_PREFIX) and directory not in sys.path:
            sys.path.append(directory)
    if _PLUGIN_IMPORTER not in sys.meta_path:
        sys.meta_path.insert(0, _PLUGIN_IMPORTER)


class _PluginImporter(importlib.abc.MetaPathFinder, importlib.abc.SourceLoader):  # type: ignore[misc]  # typeshed's bases conflict
    """Imports the modules in `plugin_sources` from memory."""

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if fullname not in plugin_sources:
            return None
        return importlib.util.spec_from_loader(fullname, self)

    def get_filename(self, fullname: str) -> str:
        path, _ = plugin_sources[fullname]
        return path

    def get_data(self, path: str) -> bytes:
        sources_by_path = dict(plugin_sources.values())
        if path not in sources_by_path:
            raise FileNotFoundError(path)
        return sources_by_path[path]


_PLUGIN_IMPORTER = _PluginImporter()
