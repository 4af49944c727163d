"""Recording the seeds that a user's code passes to random generators, regardless of how it imports them."""

from __future__ import annotations

import inspect
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np
import torch

_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
_SEEDING_FUNCTIONS = {
    **{
        f"numpy.random.{name}": getattr(np.random, name)
        for name in ("default_rng", "seed", "RandomState", "SeedSequence", *_BIT_GENERATORS)
    },
    "random.Random": random.Random,
    "random.seed": random.seed,
}
_SEEDING_METHODS = (random.Random.seed, np.random.RandomState.seed, torch.Generator.manual_seed)
_SEED_TYPES = (int, np.integer, str, list, tuple)
# An id that `sys.monitoring` reserves for no kind of tool.
_TOOL_ID = 4


@contextmanager
def trace_seeds(source_files: set[Path]) -> Iterator[set[str]]:
    """Yield a set that receives a description of each seeding by the code in `source_files` during the block."""
    seedings: set[str] = set()
    # A method's seed is not visible at the call, so its generator is read at the caller's next call.
    pending_generators: list[Any] = []
    is_traced: dict[str, bool] = {}
    monitoring = sys.monitoring

    def read_pending_generators() -> None:
        while pending_generators:
            seedings.add(_describe_generator(pending_generators.pop()))

    def handle_call(code: CodeType, offset: int, function: object, first_argument: object) -> object:
        filename = code.co_filename
        if filename not in is_traced:
            is_traced[filename] = Path(filename).resolve() in source_files
        if not is_traced[filename]:
            return monitoring.DISABLE
        read_pending_generators()
        if any(function is method for method in _SEEDING_METHODS):
            pending_generators.append(first_argument)
        elif isinstance(first_argument, _SEED_TYPES):
            function_name = _find_function_name(function)
            if function_name is not None:
                seedings.add(f"{function_name}({first_argument!r})")
        return None

    monitoring.use_tool_id(_TOOL_ID, "graphtextack")
    monitoring.register_callback(_TOOL_ID, monitoring.events.CALL, handle_call)
    monitoring.set_events(_TOOL_ID, monitoring.events.CALL)
    monitoring.restart_events()
    try:
        yield seedings
    finally:
        monitoring.set_events(_TOOL_ID, 0)
        monitoring.register_callback(_TOOL_ID, monitoring.events.CALL, None)
        monitoring.free_tool_id(_TOOL_ID)
        read_pending_generators()


def _find_function_name(function: object) -> str | None:
    # torch's compiler replaces `manual_seed` with a wrapper when it is imported.
    if inspect.isfunction(function) and function.__name__ == "manual_seed":
        return "torch.manual_seed"
    return next((name for name, candidate in _SEEDING_FUNCTIONS.items() if function is candidate), None)


def _describe_generator(generator: Any) -> str:
    if isinstance(generator, torch.Generator):
        return f"torch.Generator.manual_seed({generator.initial_seed()})"
    state = generator.getstate()[1] if isinstance(generator, random.Random) else generator.get_state()[1]
    return f"{type(generator).__name__}.seed (giving the state {hash(tuple(state))})"
