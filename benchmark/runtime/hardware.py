"""The hardware that a run uses."""

from __future__ import annotations

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import psutil
import torch
from threadpoolctl import threadpool_limits

from graphtextack.benchmark.runtime.arithmetic import select_arithmetic
from graphtextack.benchmark.runtime.errors import ConfigError
from graphtextack.benchmark.runtime.hashing import compute_hash


def count_usable_cores() -> int:
    """Return the number of cores in this process's CPU affinity mask, or in the machine if it has none."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@dataclass(frozen=True)
class ComputeResources:
    """A torch device, and the number of cores for encoding. All other computation runs on one thread."""

    device: str = "cpu"
    core_count: int = field(default_factory=count_usable_cores)
    # The value of `has_bf16` on a cluster's worker, if this describes one to the client.
    remote_has_bf16: bool | None = None

    @classmethod
    def from_device(cls, device: str) -> ComputeResources:
        """Return the resources for `device`: cpu, cuda, cuda:N, or auto, which selects CUDA if it is available.

        Raises `ConfigError` if `device` is malformed or does not exist.
        """
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "cpu"
        if device != "cpu":
            _check_cuda_device(device)
        return cls(device)

    @property
    def has_bf16(self) -> bool:
        """Whether bfloat16 runs in hardware. Emulated, it is slower than float32."""
        if self.remote_has_bf16 is not None:
            return self.remote_has_bf16
        if self.device != "cpu":
            return torch.cuda.is_bf16_supported(including_emulation=False)
        capabilities = torch.cpu.get_capabilities()
        return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))

    def describe_hardware(self) -> dict[str, str]:
        """Return the `hardware` field of a record: CPU, instruction set, memory, system and, if used, GPU."""
        capabilities = torch.cpu.get_capabilities()
        cpu_features = {key: value for key, value in capabilities.items() if value is True or "cache" in key}
        description = {
            "cpu": str(capabilities.get("cpu_name") or platform.machine()),
            # Virtual machines report one name for several CPU generations, whose sums round differently.
            "instructions": f"{torch.backends.cpu.get_cpu_capability()} {compute_hash(cpu_features)[:8]}",
            "memory": f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
            "system": f"{platform.system()} {platform.machine()}",
        }
        if self.device != "cpu":
            description["gpu"] = torch.cuda.get_device_name(self.device)
        return description

    def describe_arithmetic(self) -> dict[str, str | None]:
        """Return the entries of the hardware description that determine floating-point rounding."""
        return select_arithmetic(self.describe_hardware())


def _check_cuda_device(device: str) -> None:
    device_type, _, index = device.partition(":")
    index = index or "0"
    if device_type != "cuda" or not index.isdecimal():
        raise ConfigError(f"unknown device {device!r}; choose cpu, cuda, cuda:N or auto")
    device_count = torch.cuda.device_count()
    if int(index) >= device_count:
        raise ConfigError(f"no device {device!r}: torch detects {device_count} CUDA devices")


@contextmanager
def use_single_thread() -> Iterator[None]:
    """Limit torch, BLAS and OpenMP to one thread during the block.

    The order of a parallel summation depends on the thread count, so results would vary between machines.
    """
    previous_thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(previous_thread_count)
