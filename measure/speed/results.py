"""The results of the speed cases, and their formatting."""

from __future__ import annotations

from dataclasses import dataclass

from tabulate import tabulate

COMPARISON_HEADERS = ["what", "ours", "against", "theirs", "ratio", "note"]

_MIN_SPEEDUP_WITHOUT_DECIMALS = 30


@dataclass(frozen=True)
class Table:
    """A table of formatted cells."""

    headers: list[str]
    rows: list[list[str]]

    def to_markdown(self) -> str:
        """Return the table in GitHub's Markdown."""
        return tabulate(self.rows, self.headers, "github", disable_numparse=True)


@dataclass(frozen=True, kw_only=True)
class SpeedComparison:
    """The `seconds` that `operation` takes in this project, and the `baseline_seconds` of `baseline`."""

    operation: str
    seconds: float
    baseline: str
    baseline_seconds: float
    note: str = ""

    def to_row(self) -> list[str]:
        """Return a cell for each of `COMPARISON_HEADERS`."""
        speedup = self.baseline_seconds / self.seconds
        speedup_text = f"{speedup:,.0f}x" if speedup >= _MIN_SPEEDUP_WITHOUT_DECIMALS else f"{speedup:.2f}x"
        return [
            self.operation,
            format_duration(self.seconds),
            self.baseline,
            format_duration(self.baseline_seconds),
            speedup_text,
            self.note,
        ]


def format_duration(seconds: float) -> str:
    """Return `seconds` in s, ms or µs with three significant digits, or as an integer from 1,000 s."""
    if seconds >= 1000:
        return f"{seconds:,.0f} s"
    if seconds >= 1:
        return f"{seconds:.3g} s"
    if seconds >= 1e-3:
        return f"{seconds * 1e3:.3g} ms"
    return f"{seconds * 1e6:.3g} µs"
