"""One-line summaries of exceptions."""

from __future__ import annotations

import traceback
from pathlib import Path

from graphtextack.benchmark.runtime.errors import HarnessError
from graphtextack.benchmark.runtime.module_origins import is_installed

_MAX_MESSAGE_LENGTH = 300


def format_exception_summary(error: BaseException) -> str:
    """Return one line with the type, the message and the location of `error`.

    The location is the innermost frame of user code or, if there is none, the innermost frame. The summary of
    a `HarnessError` is its message alone.
    """
    if isinstance(error, HarnessError):
        return str(error)
    first_line = next(iter(str(error).strip().splitlines()), "")
    summary = f"{type(error).__name__}: {first_line[:_MAX_MESSAGE_LENGTH]}"
    frames = traceback.extract_tb(error.__traceback__)
    if not frames:
        return summary
    user_frames = [frame for frame in frames if _is_user_file(Path(frame.filename).resolve())]
    innermost_frame = (user_frames or frames)[-1]
    return f"{summary} ({Path(innermost_frame.filename).name}, line {innermost_frame.lineno})"


def _is_user_file(path: Path) -> bool:
    """Return whether `path` is outside the harness, the standard library and the installed packages."""
    harness_directory = Path(__file__).resolve().parents[1]
    standard_library = Path(traceback.__file__).resolve().parent
    return not (
        is_installed(path) or path.is_relative_to(harness_directory) or path.is_relative_to(standard_library)
    )
