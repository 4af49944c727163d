"""The comparison with the GraphTextack paper as tables. The summary tables have no titles."""

from __future__ import annotations

from collections.abc import Sequence

from graphtextack.benchmark.contracts.setting import SETTING_NAMES, SettingName
from graphtextack.benchmark.runtime.grouping import group_by
from graphtextack.leaderboard.analysis.paper_agreement import PaperCoverage, VictimSummary
from graphtextack.leaderboard.analysis.paper_matching import PaperComparison, VictimPair
from graphtextack.leaderboard.tables.formatting import format_mean_and_deviation, format_mean_and_interval
from graphtextack.leaderboard.tables.table import MISSING_CELL, Table, TableCell

_VICTIM_HEADERS = ("the paper's victim", "ours")


def build_agreement_table(summaries: Sequence[VictimSummary]) -> Table:
    """Return the counts of agreeing, weaker and stronger drops for each of `summaries` and each setting."""
    rows = [
        _build_text_row(
            *_format_victims(summary.victims),
            agreement.setting,
            agreement.agreeing_count,
            agreement.weaker_count,
            agreement.stronger_count,
            f"{agreement.mean_gap:+.1f}",
        )
        for summary in summaries
        for agreement in summary.agreements
    ]
    headers = [*_VICTIM_HEADERS, "setting", "agree", "ours weaker", "ours stronger", "mean gap"]
    return Table("", headers, rows, label_column_count=3)


def build_clean_accuracy_table(summaries: Sequence[VictimSummary]) -> Table:
    """Return the clean accuracies of both victims for each of `summaries`."""
    rows = [
        _build_text_row(
            *_format_victims(summary.victims),
            f"{summary.paper_clean_accuracy:.2f}",
            format_mean_and_deviation(summary.clean_accuracies),
        )
        for summary in summaries
    ]
    return Table("", [*_VICTIM_HEADERS, "the paper", "we"], rows)


def build_rank_table(summaries: Sequence[VictimSummary]) -> Table:
    """Return GraphTextack's ranks among the paper's injection attacks for each of `summaries`."""
    rows = [
        _build_text_row(
            *_format_victims(summary.victims),
            ranks.setting,
            ranks.budget,
            f"{ranks.by_paper_drop} of {ranks.attack_count}",
            f"{ranks.by_drop} of {ranks.attack_count}",
            f"{ranks.by_speed} of {ranks.attack_count}",
        )
        for summary in summaries
        for ranks in summary.graphtextack_ranks
    ]
    headers = [*_VICTIM_HEADERS, "setting", "budget", "by drop, the paper", "by drop, we", "by speed, we"]
    return Table("", headers, rows, label_column_count=3)


def build_paper_coverage_table(coverages: Sequence[PaperCoverage]) -> Table:
    """Return the counts of the paper's results, and of those without a run, for each of `coverages`."""
    rows = [
        _build_text_row(coverage.dataset, coverage.target, coverage.result_count, coverage.missing_count)
        for coverage in coverages
    ]
    return Table("", ["data set", "target", "figures in the paper", "not run here"], rows)


def build_drop_tables(summaries: Sequence[VictimSummary]) -> list[Table]:
    """Return a table of both sides' drops for each of `summaries` and each table of the paper."""
    tables = []
    for summary in summaries:
        dataset, paper_target, target = summary.victims
        comparisons_by_table = group_by(summary.comparisons, lambda comparison: comparison.paper_result.table)
        for table_number, comparisons in comparisons_by_table.items():
            title = f"Table {table_number}: {dataset}, the paper's {paper_target} and our {target}"
            tables.append(_build_drop_table(title, comparisons))
    return tables


def _build_drop_table(title: str, comparisons: Sequence[PaperComparison]) -> Table:
    scored_settings = {setting for comparison in comparisons for setting in comparison.run_groups}
    settings = [setting for setting in SETTING_NAMES if setting in scored_settings]
    rows = []
    for comparison in comparisons:
        row = _build_text_row(
            _format_attack(comparison),
            comparison.first_run_group.config.budget,
            f"{comparison.paper_result.drop:.2f}",
        )
        row += [_create_drop_cell(comparison, setting) for setting in settings]
        rows.append(row)
    return Table(title, ["attack", "budget", "the paper", *settings], rows)


def _format_attack(comparison: PaperComparison) -> str:
    paper_attack = comparison.paper_result.attack
    if comparison.is_comparable:
        return paper_attack
    config = comparison.first_run_group.config
    attack = config.attack.label
    if isinstance(config.budget, str):
        attack += f" on {config.budget}"
    return f"{paper_attack} (not comparable: ours is {attack})"


def _create_drop_cell(comparison: PaperComparison, setting: SettingName) -> TableCell:
    if setting not in comparison.run_groups:
        return MISSING_CELL
    text = format_mean_and_interval(comparison.run_groups[setting].drops)
    return TableCell(text, style="best" if comparison.is_in_agreement(setting) else None)


def _format_victims(victims: VictimPair) -> list[str]:
    """Return the texts of the columns `_VICTIM_HEADERS`."""
    target = f"{victims.target} (substitute)" if victims.is_substitute else victims.target
    return [f"{victims.dataset}, {victims.paper_target}", target]


def _build_text_row(*values: object) -> list[TableCell]:
    return [TableCell(str(value)) for value in values]
