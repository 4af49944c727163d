"""Whether a module belongs to Python, to an installed library or to the user."""

from __future__ import annotations

import importlib.util
import sys
from pathlib import Path


def is_library(module_name: str) -> bool:
    """Return whether `module_name` is in the standard library, or in an installed package other than this one."""
    package_name = module_name.partition(".")[0]
    if package_name == "graphtextack":
        return False
    if package_name in sys.stdlib_module_names:
        return True
    module_file = getattr(sys.modules.get(package_name), "__file__", None)
    path = Path(module_file) if module_file else find_module_file(package_name)
    return path is not None and is_installed(path)


def is_installed(path: Path) -> bool:
    """Return whether `path` is within a directory of installed packages."""
    return "site-packages" in path.parts or "dist-packages" in path.parts


def find_module_file(module_name: str) -> Path | None:
    """Return the Python source file of `module_name`, or None. Neither it nor its packages are imported."""
    for path in _list_candidate_files(module_name):
        if path.suffix == ".py" and path.is_file():
            return path.resolve()
    return None


def _list_candidate_files(module_name: str) -> list[Path]:
    """Return the paths at which the source of `module_name` may be, in the order of the import system."""
    parts = module_name.split(".")
    # `graphtextack` is a namespace package, so the search starts at its subpackage.
    root_length = 2 if parts[0] == "graphtextack" else 1
    try:
        root_spec = importlib.util.find_spec(".".join(parts[:root_length]))
    except (ImportError, ValueError):
        return []
    if root_spec is None:
        return []
    if len(parts) <= root_length:
        return [Path(root_spec.origin or "")]
    paths = []
    for directory in root_spec.submodule_search_locations or ():
        stem = Path(directory, *parts[root_length:])
        paths += [stem / "__init__.py", stem.with_name(f"{stem.name}.py")]
    return paths
