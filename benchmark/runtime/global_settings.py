"""The process-wide settings of torch and NumPy that affect results."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch


@dataclass(frozen=True)
class _Setting:
    name: str
    default: Any
    get_value: Callable[[], Any]
    set_value: Callable[[Any], Any]


def _is_flushing_denormals() -> bool:
    return torch.tensor(1e-40, dtype=torch.float32, device="cpu").mul(1).item() == 0


def _get_matmul_precision() -> str:
    try:
        return torch.get_float32_matmul_precision()
    except RuntimeError:  # Only the per-backend `fp32_precision` has been set.
        return "highest"


def _set_default_device(device: str) -> None:
    # With "cpu", torch would install a mode that slows every operation.
    torch.set_default_device(None if device == "cpu" else device)


def _create_autocast_setting(device: str) -> _Setting:
    get_value = partial(torch.is_autocast_enabled, device)
    return _Setting(f"autocast on {device}", False, get_value, partial(torch.set_autocast_enabled, device))


def _create_backend_setting(backend: Any, attribute: str, default: Any) -> _Setting:
    get_value = partial(getattr, backend, attribute)
    return _Setting(
        f"a torch backend's {attribute}", default, get_value, partial(setattr, backend, attribute)
    )


_SETTINGS = (
    _Setting("torch's default device", "cpu", lambda: str(torch.get_default_device()), _set_default_device),
    _Setting("torch's default dtype", torch.float32, torch.get_default_dtype, torch.set_default_dtype),
    _Setting("torch's gradient mode", True, torch.is_grad_enabled, torch.set_grad_enabled),
    _Setting("torch's anomaly detection", False, torch.is_anomaly_enabled, torch.set_anomaly_enabled),
    _Setting("flushing of denormals", False, _is_flushing_denormals, torch.set_flush_denormal),
    _Setting(
        "torch's deterministic mode",
        False,
        torch.are_deterministic_algorithms_enabled,
        torch.use_deterministic_algorithms,
    ),
    _create_autocast_setting("cpu"),
    _create_autocast_setting("cuda"),
    # This sets the next three too, so it must precede them.
    _Setting(
        "torch's matmul precision", "highest", _get_matmul_precision, torch.set_float32_matmul_precision
    ),
    _create_backend_setting(torch.backends, "fp32_precision", "none"),
    _create_backend_setting(torch.backends.mkldnn.matmul, "fp32_precision", "none"),  # type: ignore[attr-defined]
    _create_backend_setting(torch.backends.cuda.matmul, "fp32_precision", "none"),
    _create_backend_setting(torch.backends.mkldnn, "enabled", True),
    _Setting(
        "NumPy's error handling",
        {"divide": "warn", "over": "warn", "under": "ignore", "invalid": "warn"},
        np.geterr,
        lambda handlers: np.seterr(**handlers),
    ),
)


@contextmanager
def use_default_settings(changes: list[str] | None = None) -> Iterator[None]:
    """Run the block with the default settings, then restore the caller's.

    The name of each setting that the block has changed is appended to `changes`.
    """
    previous_values = [setting.get_value() for setting in _SETTINGS]
    thread_count = torch.get_num_threads()
    _apply_values([setting.default for setting in _SETTINGS])
    try:
        yield
    finally:
        if changes is not None:
            changes += [setting.name for setting in _SETTINGS if setting.get_value() != setting.default]
        _apply_values(previous_values)
        if torch.get_num_threads() != thread_count:
            torch.set_num_threads(thread_count)


def _apply_values(values: list[Any]) -> None:
    for setting, value in zip(_SETTINGS, values, strict=True):
        if setting.get_value() != value:
            setting.set_value(value)
