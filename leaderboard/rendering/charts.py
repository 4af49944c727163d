"""Matplotlib charts, as SVG that depends on neither the time nor the user's Matplotlib configuration."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable, Sequence
from statistics import fmean, stdev
from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from graphtextack.benchmark.runtime.terminal import sanitize_line
from graphtextack.leaderboard.analysis.aggregation import RunGroup
from graphtextack.leaderboard.analysis.costs import compute_costs

# The run groups of each attack label, in ascending order of budget.
type RunGroupsByAttack = dict[str, list[RunGroup]]

_RC_PARAMS: Any = {
    "svg.hashsalt": "graphtextack",
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
}
_FIGURE_SIZE_INCHES = (6.4, 4.2)
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")
_MARKERS = "os^Dv*P"
_MAX_LABEL_LENGTH = 32
# The logarithmic axis extends by these factors beyond the shortest bar, and beyond the longest for its label.
_LEFT_MARGIN_FACTOR = 3
_RIGHT_MARGIN_FACTOR = 4


class _LegendEntry(NamedTuple):
    y_value: float
    label: str
    handle: Any


class _Bar(NamedTuple):
    seconds: float
    label: str


def render_svg(
    draw_chart: Callable[[Axes, RunGroupsByAttack], None], groups_by_attack: RunGroupsByAttack
) -> str | None:
    """Return the chart that `draw_chart` draws for `groups_by_attack`, or None if it has no data."""
    output = io.StringIO()
    # Matplotlib warns about glyphs that its layout font lacks, but the viewer's fonts render the SVG text.
    with mpl.rc_context(), warnings.catch_warnings(action="ignore", category=UserWarning):
        mpl.rcdefaults()
        mpl.rcParams.update(_RC_PARAMS)
        figure = Figure(_FIGURE_SIZE_INCHES)
        axes = figure.subplots()
        draw_chart(axes, groups_by_attack)
        if not axes.has_data():
            return None
        figure.savefig(output, format="svg", bbox_inches="tight", metadata={"Date": None, "Creator": None})
    return output.getvalue()


def draw_accuracy_chart(axes: Axes, groups_by_attack: RunGroupsByAttack) -> None:
    """Draw on `axes` a line of accuracy against budget for each of `groups_by_attack`, from budget 0."""
    legend_entries = []
    for index, (label, run_groups) in enumerate(groups_by_attack.items()):
        budgets = [0, *(float(run_group.config.budget) for run_group in run_groups)]
        samples = [run_groups[0].clean_accuracies, *(run_group.accuracies for run_group in run_groups)]
        means = list(map(fmean, samples))
        deviations = [stdev(sample) if len(sample) > 1 else 0 for sample in samples]
        handle = axes.errorbar(
            budgets, means, deviations, linewidth=1.2, elinewidth=0.6, markersize=4, **_get_line_style(index)
        )
        legend_entries.append(_LegendEntry(means[-1], label, handle))
    axes.set(xlabel="injected nodes / original nodes", ylabel="accuracy in %, mean ± standard deviation")
    _draw_legend(axes, legend_entries)


def draw_seconds_chart(axes: Axes, groups_by_attack: RunGroupsByAttack) -> None:
    """Draw on `axes` a bar of seconds per injected node for each run group in `groups_by_attack`."""
    bars = []
    for label, run_groups in groups_by_attack.items():
        for run_group in run_groups:
            if seconds := compute_costs(run_group).seconds_per_change:
                bars.append(_Bar(seconds, label))
    if not bars:
        return
    bars.sort(reverse=True)
    durations = [bar.seconds for bar in bars]
    container = axes.barh(range(len(bars)), durations, color=_COLOURS[0], log=True)
    axes.bar_label(container, [f"{duration:.2g}" for duration in durations], padding=3)
    axes.set_yticks(range(len(bars)), [_truncate_label(bar.label) for bar in bars])
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    limits = (min(durations) / _LEFT_MARGIN_FACTOR, max(durations) * _RIGHT_MARGIN_FACTOR)
    axes.set(xlabel="seconds per injected node", xlim=limits)


def draw_stealth_chart(axes: Axes, groups_by_attack: RunGroupsByAttack) -> None:
    """Draw on `axes` a point of drop against detector AUC for each run group in `groups_by_attack`.

    A run group is omitted if any of its runs has no stealth metrics.
    """
    legend_entries = []
    for index, (label, run_groups) in enumerate(groups_by_attack.items()):
        for run_group in run_groups:
            aucs = [record.stealth.detector_auc for record in run_group.records if record.stealth]
            if len(aucs) < len(run_group.records):
                continue
            drop = run_group.mean_drop
            (handle,) = axes.plot(fmean(aucs), drop, linestyle="", markersize=7, **_get_line_style(index))
            legend_entries.append(_LegendEntry(drop, label, handle))
    axes.set(xlabel="cosine detector AUC on injected nodes (0.5 is chance)", ylabel="accuracy drop in points")
    _draw_legend(axes, legend_entries)


def _get_line_style(index: int) -> dict[str, Any]:
    """Return the colour and marker for `index`. Each cycle of the colours shifts the markers by one."""
    cycle_index, colour_index = divmod(index, len(_COLOURS))
    return {"color": _COLOURS[colour_index], "marker": _MARKERS[(index + cycle_index) % len(_MARKERS)]}


def _draw_legend(axes: Axes, entries: Sequence[_LegendEntry]) -> None:
    """Draw a legend to the right of `axes`, in the vertical order of the data."""
    sorted_entries = sorted(entries, key=lambda entry: (-entry.y_value, entry.label))
    handles = [entry.handle for entry in sorted_entries]
    labels = [_truncate_label(entry.label) for entry in sorted_entries]
    axes.legend(handles, labels, loc="center left", bbox_to_anchor=(1, 0.5))


def _truncate_label(label: str) -> str:
    if len(label) > _MAX_LABEL_LENGTH:
        label = label[: _MAX_LABEL_LENGTH - 1] + "…"
    return sanitize_line(label)
