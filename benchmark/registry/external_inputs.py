"""Observation of the files, subprocesses and hosts that a component's code uses, through an audit hook."""

from __future__ import annotations

import importlib.util
import os
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from graphtextack.benchmark.registry.source_files import HARNESS_PACKAGE
from graphtextack.benchmark.runtime.module_origins import is_installed

# The inputs that are not paths, worded for messages.
SUBPROCESS = "a subprocess"
NETWORK = "the network"

_PATH_EVENTS = frozenset(["open", "os.listdir", "os.scandir", "sqlite3.connect", "ctypes.dlopen"])
_PROCESS_EVENTS = frozenset(
    ["subprocess.Popen", "os.system", "os.fork", "os.spawn", "os.posix_spawn", "_posixsubprocess.fork_exec"]
)
_EVENTS = _PATH_EVENTS | _PROCESS_EVENTS | {"socket.connect"}
_WRITE_FLAGS = os.O_WRONLY | os.O_TRUNC | os.O_EXCL
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_SYSTEM_PATHS = ("/proc", "/sys", "/dev/null", "/dev/random", "/dev/urandom", _STANDARD_LIBRARY)
# These inspect the installation or maintain their caches, independently of the caller.
_INFRASTRUCTURE_MODULES = (
    "importlib.metadata",
    "linecache",
    "numba.",
    "platform",
    "threadpoolctl",
    "torch._dynamo",
    "torch._inductor",
    "torch_geometric.template",
)

# For each source file, the paths that its code has read, and `SUBPROCESS` or `NETWORK`. Entries persist
# until the file is loaded again, because code can keep what it has read for later runs.
_inputs_by_source: dict[str, set[Path | str]] = defaultdict(set)
# One item per `observe_inputs` block that is open, in any thread.
_active_scopes: list[object] = []


@contextmanager
def observe_inputs() -> Iterator[None]:
    """Record the external inputs of all code that runs inside the block."""
    _install_audit_hook()
    _active_scopes.append(None)
    try:
        yield
    finally:
        _active_scopes.pop()


def get_observed_inputs(source_files: Iterable[Path]) -> set[Path | str]:
    """Return the recorded inputs of the code in `source_files`, which are resolved paths."""
    requested_files = set(source_files)
    inputs: set[Path | str] = set()
    for filename, file_inputs in list(_inputs_by_source.items()):
        if _resolve_filename(filename) in requested_files:
            inputs |= file_inputs
    return inputs


def clear_observed_inputs(source_files: Iterable[Path]) -> None:
    """Delete the recorded inputs of the code in `source_files`, which are resolved paths."""
    requested_files = set(source_files)
    for filename in list(_inputs_by_source):
        if _resolve_filename(filename) in requested_files:
            del _inputs_by_source[filename]


@cache
def _resolve_filename(filename: str) -> Path:
    return Path(filename).resolve()


@cache
def _install_audit_hook() -> None:
    """Install the hook once per process, since it cannot be removed."""
    sys.addaudithook(_handle_event)


def _handle_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or not _active_scopes:
        return
    frames = list(_walk_stack(sys._getframe().f_back))
    if not frames or _is_infrastructure(frames):
        return
    _record_event(event, arguments, frames)


def _record_event(event: str, arguments: tuple[Any, ...], frames: list[FrameType]) -> None:
    """Attribute the input of an audit `event` to the source files of `frames`, which are innermost first."""
    if event in _PROCESS_EVENTS:
        # Libraries start processes to inspect the hardware, so only the direct caller counts.
        callers = [frame for frame in frames if _get_package(frame) not in sys.stdlib_module_names]
        _record_input(SUBPROCESS, callers[:1])
    elif event == "socket.connect":
        _record_input(NETWORK, _exclude_importers(frames))
    elif path := _get_input_path(event, arguments):
        is_module = path.suffix == ".py" and _is_import_frame(frames[0])
        _record_input(path, frames if is_module else _exclude_importers(frames))


def _record_input(external_input: Path | str, frames: Iterable[FrameType]) -> None:
    for frame in frames:
        _inputs_by_source[frame.f_code.co_filename].add(external_input)


def _walk_stack(frame: FrameType | None) -> Iterator[FrameType]:
    """Yield frames from the innermost up to the harness, whose inputs are already part of a run's identity."""
    while frame is not None:
        module = frame.f_globals.get("__name__") or ""
        # The data set readers open whichever file their caller names.
        if module.startswith(HARNESS_PACKAGE) and not module.startswith(f"{HARNESS_PACKAGE}.datasets"):
            return
        yield frame
        frame = frame.f_back


def _list_library_frames(frames: list[FrameType]) -> list[FrameType]:
    """Return the innermost frames that belong to Python or to installed libraries."""
    for index, frame in enumerate(frames):
        filename = frame.f_code.co_filename
        if not (filename.startswith(("<frozen", _STANDARD_LIBRARY)) or is_installed(Path(filename))):
            return frames[:index]
    return frames


def _is_infrastructure(frames: list[FrameType]) -> bool:
    modules = (str(frame.f_globals.get("__name__")) for frame in _list_library_frames(frames))
    return any(module.startswith(_INFRASTRUCTURE_MODULES) for module in modules)


def _exclude_importers(frames: list[FrameType]) -> list[FrameType]:
    """Return `frames` up to the innermost import: what a module reads on import is not its importer's input."""
    for index, frame in enumerate(frames):
        if _is_import_frame(frame):
            return frames[:index]
    return frames


def _is_import_frame(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(("<frozen importlib._bootstrap", "<frozen zipimport"))


def _get_package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _get_input_path(event: str, arguments: tuple[Any, ...]) -> Path | None:
    """Return the path that `event` reads, unless it belongs to the system, a library or the harness."""
    filename = _get_read_filename(event, arguments)
    if filename is None:
        return None
    try:
        path = Path(filename).absolute()
    except OSError:  # The working directory has been deleted.
        return None
    if path.suffix == ".pyc":
        with suppress(ValueError):
            path = Path(importlib.util.source_from_cache(str(path)))
    return None if _is_ignored_path(path) else path


def _get_read_filename(event: str, arguments: tuple[Any, ...]) -> str | None:
    """Return the filename in the `arguments` of `event`, or None for a write or a file descriptor."""
    target = arguments[0]
    if event in ("os.listdir", "os.scandir") and target is None:
        return os.curdir
    if not isinstance(target, str | bytes | os.PathLike):
        return None
    if event == "open":
        flags = arguments[2]
        if flags & _WRITE_FLAGS:
            return None
    filename = os.fsdecode(target)
    # A shared library without a directory is found on the system's search path.
    if event == "ctypes.dlopen" and os.sep not in filename:
        return None
    return filename


def _is_ignored_path(path: Path) -> bool:
    is_harness = path.is_relative_to(Path(__file__).parents[1])
    is_system = any(map(path.is_relative_to, _SYSTEM_PATHS))
    return is_harness or is_system or is_installed(path) or "__pycache__" in path.parts
