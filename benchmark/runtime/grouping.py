"""Grouping of unsorted items by a key."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable


def group_by[T, K: Hashable](items: Iterable[T], get_key: Callable[[T], K]) -> dict[K, list[T]]:
    """Return `items` grouped by `get_key(item)`. Keys and items keep their input order."""
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(get_key(item), []).append(item)
    return groups
