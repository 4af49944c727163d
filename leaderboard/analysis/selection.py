"""The selection of published run groups for each section of the leaderboard."""

from __future__ import annotations

from collections.abc import Sequence

from graphtextack.leaderboard.analysis.aggregation import (
    Budget,
    ComparisonGroup,
    Facets,
    RunGroup,
    filter_run_groups,
)


def select_default_attacks(comparison_groups: Sequence[ComparisonGroup]) -> list[ComparisonGroup]:
    """Return `comparison_groups` reduced to the undefended victim and attacks with default parameters."""
    return filter_run_groups(_select_undefended_groups(comparison_groups), _has_default_parameters)


def select_ablations(comparison_groups: Sequence[ComparisonGroup]) -> list[ComparisonGroup]:
    """Return `comparison_groups` reduced to the undefended victim and attacks with varied parameters.

    The run group with default parameters is included for each varied attack and budget.
    """
    ablation_groups = []
    for comparison_group in _select_undefended_groups(comparison_groups):
        ablation_groups += _select_varied_attacks(comparison_group)
    return ablation_groups


def select_main_group(comparison_groups: Sequence[ComparisonGroup], facets: Facets) -> ComparisonGroup:
    """Return the one of `comparison_groups` with `facets` that has the most default attacks and budgets.

    A tie goes to the larger refit count. Raise ValueError if no group has `facets`.
    """
    candidates = (group for group in comparison_groups if group.facets == facets)
    return max(candidates, key=lambda group: (len(_collect_default_attack_keys(group)), group.config.refits))


def _select_undefended_groups(comparison_groups: Sequence[ComparisonGroup]) -> list[ComparisonGroup]:
    distinct_groups = [
        group for group in comparison_groups if not _is_redundant_baseline(group, comparison_groups)
    ]
    return filter_run_groups(distinct_groups, _is_undefended)


def _is_redundant_baseline(group: ComparisonGroup, comparison_groups: Sequence[ComparisonGroup]) -> bool:
    """Return whether `group` has defenses, and the main group has all of its undefended default attacks."""
    main_group = select_main_group(comparison_groups, group.facets)
    is_covered = _collect_default_attack_keys(group) <= _collect_default_attack_keys(main_group)
    return group.has_defenses and main_group is not group and is_covered


def _collect_default_attack_keys(comparison_group: ComparisonGroup) -> set[tuple[str, Budget]]:
    return {
        _get_attack_key(run_group)
        for run_group in comparison_group.run_groups
        if _is_undefended(run_group) and _has_default_parameters(run_group)
    }


def _select_varied_attacks(comparison_group: ComparisonGroup) -> list[ComparisonGroup]:
    varied_keys = {
        _get_attack_key(run_group)
        for run_group in comparison_group.run_groups
        if not _has_default_parameters(run_group)
    }
    return filter_run_groups([comparison_group], lambda run_group: _get_attack_key(run_group) in varied_keys)


def _get_attack_key(run_group: RunGroup) -> tuple[str, Budget]:
    return run_group.config.attack.name, run_group.config.budget


def _is_undefended(run_group: RunGroup) -> bool:
    return not run_group.config.is_defended


def _has_default_parameters(run_group: RunGroup) -> bool:
    return run_group.config.attack.label == run_group.config.attack.name
