"""Isolation of the component methods that are called during planning."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from graphtextack.benchmark.contracts.component import Component
from graphtextack.benchmark.registry.external_inputs import observe_inputs
from graphtextack.benchmark.runtime.isolation import isolate_user_code


@contextmanager
def isolate_components(*components: Component) -> Iterator[None]:
    """Record the block's external inputs, and undo its global changes if any of `components` is user code."""
    has_user_code = any(component.is_user_code for component in components)
    isolation = isolate_user_code() if has_user_code else nullcontext()
    with isolation, observe_inputs():
        yield
