"""The content of the leaderboard: the tables and plots of each section, and of the README's excerpt."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from graphtextack.benchmark.contracts.defense import NO_DEFENSE
from graphtextack.benchmark.contracts.setting import SettingName
from graphtextack.benchmark.store.record import Record
from graphtextack.leaderboard.analysis.aggregation import ComparisonGroup, Facets, filter_run_groups
from graphtextack.leaderboard.analysis.selection import (
    select_ablations,
    select_default_attacks,
    select_main_group,
)
from graphtextack.leaderboard.rendering.plots import render_plots
from graphtextack.leaderboard.rendering.section import Section
from graphtextack.leaderboard.tables.attacks import TIMING_HEADERS, build_attack_tables
from graphtextack.leaderboard.tables.coverage import build_coverage_table
from graphtextack.leaderboard.tables.defenses import build_defense_tables
from graphtextack.leaderboard.tables.table import Table

_RANKED_SETTING: SettingName = "poisoning"
_README_FACETS = Facets(dataset="cora", target="gcn", setting=_RANKED_SETTING)
_README_BUDGET = 0.05


def build_sections(comparison_groups: Sequence[ComparisonGroup], records: Sequence[Record]) -> list[Section]:
    """Return the leaderboard's sections for the published `records` and their `comparison_groups`."""
    default_groups = select_default_attacks(comparison_groups)
    defended_groups = [group for group in comparison_groups if group.has_defenses]
    return [
        Section(
            "Attacks",
            "A lower accuracy means a stronger attack. Only injection attacks are ranked: they add nodes and do "
            "not modify the existing edges or texts.",
            build_attack_tables(default_groups),
            render_plots(default_groups),
        ),
        Section(
            "Defenses",
            "A higher accuracy means a stronger defense. Each defense is evaluated against the query attacks "
            "directly and against a replay of every attack, and is ranked by its lowest mean accuracy.",
            build_defense_tables(defended_groups),
        ),
        Section(
            "Attacks behind the defenses' scores",
            "The accuracy of each defense, and of the undefended victim, under every attack. These runs are "
            "not timed.",
            [table.remove_columns(TIMING_HEADERS) for table in build_attack_tables(defended_groups)],
        ),
        Section(
            "Ablations",
            "Attacks with non-default parameters, compared with their default configurations.",
            build_attack_tables(select_ablations(comparison_groups)),
        ),
        Section("What has been run", "", [build_coverage_table(records)]),
    ]


def abridge_section(section: Section) -> Section:
    """Return `section` for a format without filters: no per-defense tables, and plots of the ranked setting."""
    tables = [table for table in section.tables if table.facets.get("defense", NO_DEFENSE) == NO_DEFENSE]
    plots = [plot for plot in section.plots if plot.facets["setting"] == _RANKED_SETTING]
    return replace(section, tables=tables, plots=plots)


def build_readme_tables(comparison_groups: Sequence[ComparisonGroup]) -> list[Table]:
    """Return the table of injection attacks on Cora at one budget, if `comparison_groups` have such runs."""
    candidates = [
        group for group in select_default_attacks(comparison_groups) if group.facets == _README_FACETS
    ]
    if not candidates:
        return []
    readme_groups = filter_run_groups(
        [select_main_group(candidates, _README_FACETS)],
        lambda run_group: run_group.is_injection and run_group.config.budget == _README_BUDGET,
    )
    return build_attack_tables(readme_groups)
