"""The plots of the injection attacks on one undefended victim."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from graphtextack.benchmark.runtime.grouping import group_by
from graphtextack.leaderboard.analysis.aggregation import Budget, ComparisonGroup, RunGroup
from graphtextack.leaderboard.analysis.costs import compute_costs
from graphtextack.leaderboard.analysis.statistics import find_most_common_set
from graphtextack.leaderboard.rendering.charts import (
    RunGroupsByAttack,
    draw_accuracy_chart,
    draw_seconds_chart,
    draw_stealth_chart,
    render_svg,
)
from graphtextack.leaderboard.tables.formatting import (
    format_facets,
    format_group_title,
    format_hardware,
    format_version,
)


@dataclass(frozen=True)
class Plot:
    """A rendered plot.

    Attributes:
        kind: `accuracy`, `seconds` or `stealth`.
        table_title: The title of the attack table that the plot accompanies.
        description: The quantities that it shows.
        facets: The values by which the web page filters plots, by filter name.
        svg: The image.
    """

    kind: str
    table_title: str
    description: str
    facets: dict[str, str]
    svg: str

    @property
    def title(self) -> str:
        return f"{self.table_title}: {self.description}"


def render_plots(comparison_groups: Iterable[ComparisonGroup]) -> list[Plot]:
    """Return the accuracy, seconds and stealth plots of each of `comparison_groups`, omitting empty ones.

    A plot includes only the run groups that have the most common set of seeds.
    """
    return [plot for group in comparison_groups for plot in _render_group_plots(group)]


def _render_group_plots(comparison_group: ComparisonGroup) -> Iterator[Plot]:
    run_groups = _select_run_groups(comparison_group)
    if not run_groups:
        return
    groups_by_attack = group_by(run_groups, _format_attack)
    budget_counts = Counter(run_group.config.budget for run_group in run_groups)
    main_budget = max(budget_counts, key=lambda budget: (budget_counts[budget], budget))
    main_groups = _filter_by_budget(groups_by_attack, main_budget)
    table_title = format_group_title(comparison_group)
    facets = format_facets(comparison_group)

    if len(budget_counts) > 1 and (svg := render_svg(draw_accuracy_chart, groups_by_attack)):
        yield Plot("accuracy", table_title, "accuracy against budget", facets, svg)

    is_timed_alone = _has_exclusive_timing(main_groups)
    timed_groups = _filter_by_timing(main_groups, comparison_group, is_timed_alone=is_timed_alone)
    if svg := render_svg(draw_seconds_chart, timed_groups):
        hardware = format_hardware(comparison_group.main_hardware)
        description = f"seconds per injected node at {main_budget}, {hardware}"
        if not is_timed_alone:
            description += ", with concurrent jobs"
        yield Plot("seconds", table_title, description, facets, svg)

    if svg := render_svg(draw_stealth_chart, main_groups):
        yield Plot("stealth", table_title, f"drop against stealth at {main_budget}", facets, svg)


def _select_run_groups(comparison_group: ComparisonGroup) -> Sequence[RunGroup]:
    injection_groups = [
        run_group
        for run_group in comparison_group.run_groups
        if run_group.is_injection and not run_group.config.is_defended
    ]
    seeds = find_most_common_set(run_group.seeds for run_group in injection_groups)
    return [run_group for run_group in injection_groups if set(run_group.seeds) == seeds]


def _format_attack(run_group: RunGroup) -> str:
    attack = run_group.attack
    return f"{attack.label} {format_version(attack.version)}" if attack.version else attack.label


def _filter_by_budget(groups_by_attack: RunGroupsByAttack, budget: Budget) -> RunGroupsByAttack:
    """Return the run groups at `budget`. Every attack remains a key, because its index selects its colour."""
    return {
        attack: [run_group for run_group in run_groups if run_group.config.budget == budget]
        for attack, run_groups in groups_by_attack.items()
    }


def _has_exclusive_timing(groups_by_attack: RunGroupsByAttack) -> bool:
    return any(
        compute_costs(run_group).is_timed_alone
        for run_groups in groups_by_attack.values()
        for run_group in run_groups
    )


def _filter_by_timing(
    groups_by_attack: RunGroupsByAttack, comparison_group: ComparisonGroup, *, is_timed_alone: bool
) -> RunGroupsByAttack:
    """Return the run groups that were timed on the main hardware and match `is_timed_alone`."""

    def is_comparable(run_group: RunGroup) -> bool:
        has_same_concurrency = compute_costs(run_group).is_timed_alone == is_timed_alone
        return has_same_concurrency and comparison_group.is_on_main_hardware(run_group)

    return {
        attack: list(filter(is_comparable, run_groups)) for attack, run_groups in groups_by_attack.items()
    }
