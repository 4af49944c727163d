"""Independent random number streams, all derived from one seed."""

import random
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum

import numpy as np


class Stream(StrEnum):
    """The labels of the random streams. They are hashed into seeds, so changing one changes every result."""

    ORDER = "order"
    SPLIT = "split"
    BUDGET = "budget"
    SHUFFLE = "shuffle"
    ATTACK = "attack"
    ATTACKED_VICTIM = "attacked victim"
    REFIT = "refit"
    PROBES = "probes"
    # These two are suffixes for `derive_stream`.
    DEFENSE = "defense"
    GLOBALS = "globals"


def derive_stream(stream: str, suffix: Stream) -> str:
    """Return the label of the substream `suffix` of `stream`."""
    return f"{stream}: {suffix}"


def list_refit_streams(refit_count: int) -> list[str]:
    """Return a stream label for each of `refit_count` retrainings."""
    return [f"{Stream.REFIT} {index}" for index in range(refit_count)]


def create_rng(seed: int, stream: str) -> np.random.Generator:
    """Return the generator for `stream` of `seed`. Drawing from one stream never affects another."""
    return np.random.default_rng([seed, zlib.crc32(stream.encode())])


@contextmanager
def seed_global_generators(rng: np.random.Generator) -> Iterator[None]:
    """Seed the global generators of torch, NumPy and Python from `rng`, and restore them after the block."""
    import torch

    seed = int(rng.integers(2**32))
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    devices = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(devices):
        torch.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
