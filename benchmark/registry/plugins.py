"""Loading a plugin: a user's Python file that defines components."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from graphtextack.benchmark.registry import source_files
from graphtextack.benchmark.registry.external_inputs import clear_observed_inputs, observe_inputs
from graphtextack.benchmark.runtime import progress
from graphtextack.benchmark.runtime.errors import ConfigError
from graphtextack.benchmark.runtime.hashing import compute_hash
from graphtextack.benchmark.runtime.module_origins import is_installed
from graphtextack.benchmark.runtime.tracebacks import format_exception_summary

# A plugin's module name is this prefix and a hash of its path.
PLUGIN_PREFIX = "graphtextack_plugin_"
_PATH_HASH_LENGTH = 12

# The path and the source of each loaded plugin and of the user's modules that it imports, by module name.
plugin_sources: dict[str, tuple[str, bytes]] = {}


def load_plugin(file: str | Path) -> ModuleType:
    """Execute the current source of `file` and of the user's modules that it imports, and return its module.

    The file's directory is appended to `sys.path`. Raises `ConfigError` if it is absent or fails to execute.
    """
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise ConfigError(f"the plugin {file} is not a file")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    importlib.invalidate_caches()
    module = ModuleType(PLUGIN_PREFIX + compute_hash(str(path))[:_PATH_HASH_LENGTH])
    module.__file__ = str(path)
    _unload_edited_modules(path.parent)
    _reset_user_modules(source_files.find_imported_files(module.__name__, path))
    sys.modules[module.__name__] = module
    try:
        with _disable_bytecode_writing(), guard_plugin_import(str(file)):
            exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        raise ConfigError(f"the plugin {file} failed to load: {format_exception_summary(error)}") from error
    return module


@contextmanager
def guard_plugin_import(name: str) -> Iterator[None]:
    """Observe the inputs of the plugin `name` while it is imported, and undo its changes to global state."""
    from graphtextack.benchmark.runtime.isolation import isolate_user_code

    with isolate_user_code(keep_environment=True) as changes, observe_inputs():
        yield
    if changes:
        progress.report_warning(
            f"the plugin {name} changes {', '.join(changes)} when it is imported. That would affect other runs, "
            "so it is undone; make the change inside the method that needs it"
        )


@contextmanager
def _disable_bytecode_writing() -> Iterator[None]:
    """Write no .pyc files, which Python would reuse after an edit within one second that keeps the file's size."""
    was_disabled = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    try:
        yield
    finally:
        sys.dont_write_bytecode = was_disabled


def _reset_user_modules(files: dict[str, Path]) -> None:
    """Unload the user's modules among `files`, record their current source, and clear their observed inputs."""
    user_files = {
        name: path
        for name, path in files.items()
        if not name.startswith("graphtextack.") and name != "__main__"
    }
    for name, path in user_files.items():
        _unload_module(name, path)
        plugin_sources[name] = (str(path), path.read_bytes())
    clear_observed_inputs(user_files.values())


def _unload_edited_modules(directory: Path) -> None:
    """Make a dynamic import of an edited module in `directory` execute its current source."""
    for name, module in list(sys.modules.items()):
        filename = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        if not isinstance(filename, str) or not filename.startswith(str(directory)):
            continue
        path = Path(filename)
        if _is_user_module(name, path) and path.is_file() and source_files.is_edited(path):
            _unload_module(name, path)


def _is_user_module(name: str, path: Path) -> bool:
    return name != "__main__" and not name.startswith("graphtextack") and not is_installed(path)


def _unload_module(name: str, path: Path) -> None:
    sys.modules.pop(name, None)
    source_files.record_reload(path)
