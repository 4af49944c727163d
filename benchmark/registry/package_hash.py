"""Hashes of the installed libraries that a component imports."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import re
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from graphtextack.benchmark.runtime.hashing import compute_hash


def hash_packages(packages: Iterable[str]) -> dict[str, str]:
    """Return a hash for each distribution that provides one of `packages`, and for its transitive requirements.

    A package that belongs to no distribution is hashed by its source files, under its import name.
    """
    hashes: dict[str, str] = {}
    pending_names: list[str] = []
    for package in packages:
        distribution_names = _get_package_distributions(tuple(sys.path)).get(package)
        if distribution_names:
            pending_names += distribution_names
        else:
            hashes[package] = compute_hash(*map(Path.read_bytes, _list_package_files(package, "*.py")))
    while pending_names:
        name = _normalize_distribution_name(pending_names.pop())
        if name in hashes:
            continue
        try:
            distribution = importlib.metadata.distribution(name)
        except importlib.metadata.PackageNotFoundError:
            continue
        hashes[name] = _hash_distribution(distribution)
        pending_names += _list_requirement_names(distribution)
    return hashes


def has_compiled_code(package: str) -> bool:
    """Return whether the installed `package` contains an extension module."""
    return any(_list_package_files(package, pattern) for pattern in ("*.so", "*.pyd"))


def _normalize_distribution_name(name: str) -> str:
    """Return `name` in the normal form of PEP 503."""
    return re.sub(r"[-_.]+", "-", name).lower()


def _hash_distribution(distribution: importlib.metadata.Distribution) -> str:
    # The hashes in RECORD distinguish two installs of one version, as from two commits of a repository.
    record_lines = (distribution.read_text("RECORD") or "").splitlines()
    return compute_hash(distribution.version, [line for line in record_lines if ".py,sha256=" in line])


def _list_requirement_names(distribution: importlib.metadata.Distribution) -> list[str]:
    """Return the distributions that `distribution` requires, except those of its extras."""
    requirements = [
        requirement for requirement in distribution.requires or () if "extra ==" not in requirement
    ]
    return [re.split(r"[^\w.-]", requirement, maxsplit=1)[0] for requirement in requirements]


@cache
def _get_package_distributions(search_path: tuple[str, ...]) -> dict[str, list[str]]:
    """Return the distributions that provide each top-level package. `search_path` is only the cache key."""
    return dict(importlib.metadata.packages_distributions())


def _list_package_files(package: str, pattern: str) -> list[Path]:
    spec = importlib.util.find_spec(package)
    if spec is None:
        return []
    if spec.submodule_search_locations is None:
        module_path = Path(spec.origin or "")
        return [module_path] if module_path.match(pattern) else []
    return sorted(
        path for directory in spec.submodule_search_locations for path in Path(directory).rglob(pattern)
    )
