"""A section of the web page or of the Markdown leaderboard."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from graphtextack.leaderboard.rendering.plots import Plot
from graphtextack.leaderboard.tables.table import Table


@dataclass(frozen=True)
class Section:
    """Tables and plots under one heading. Pages omit a section that has no tables."""

    title: str
    introduction: str
    tables: Sequence[Table]
    plots: Sequence[Plot] = ()
