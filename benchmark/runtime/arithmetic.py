"""The number formats and hardware properties that determine rounding. This module does not import torch."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

Precision = Literal["auto", "fp32", "bf16"]


def select_arithmetic(hardware: Mapping[str, str]) -> dict[str, str | None]:
    """Return the entries of a record's `hardware` that determine how floating-point sums are rounded."""
    return {key: hardware.get(key) for key in ("cpu", "instructions", "system", "gpu")}
