"""The queries, time and memory that the attack of a run group used."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median_low

from graphtextack.benchmark.store.record import Cost, Record
from graphtextack.leaderboard.analysis.aggregation import RunGroup


@dataclass(frozen=True)
class AttackCosts:
    """The costs of an attack over its seeds. A change is an injected node, or else a changed text or edge.

    Attributes:
        queries_per_change: None if the attack changed nothing.
        seconds_per_change: None if the timed runs changed nothing.
        mean_seconds: The mean duration of the timed runs.
        median_memory_mb: A median, because the first run in a process also loads libraries and models.
        is_timed_alone: Whether any run had no concurrent job. If so, only such runs are the timed runs;
            otherwise all runs are.
    """

    queries_per_change: float | None
    seconds_per_change: float | None
    mean_seconds: float
    median_memory_mb: int
    is_timed_alone: bool


def compute_costs(run_group: RunGroup) -> AttackCosts:
    """Return the costs of the attack in `run_group`."""
    records = run_group.records
    exclusive_records = [record for record in records if record.ran_alone]
    timed_records = exclusive_records or records
    costs = _list_costs(records)
    query_count = sum(cost.queries for cost in costs)
    durations = [cost.attack_seconds for cost in _list_costs(timed_records)]
    return AttackCosts(
        queries_per_change=_divide_by_change_count(query_count, records),
        seconds_per_change=_divide_by_change_count(sum(durations), timed_records),
        mean_seconds=fmean(durations),
        median_memory_mb=median_low(cost.attack_memory_mb for cost in costs),
        is_timed_alone=bool(exclusive_records),
    )


def _list_costs(records: Sequence[Record]) -> list[Cost]:
    return [record.cost for record in records if record.cost]


def _divide_by_change_count(total: float, records: Sequence[Record]) -> float | None:
    is_injection = records[0].config.family == "injection"
    change_kinds = ["nodes_added"] if is_injection else ["texts_changed", "edges_added", "edges_removed"]
    change_count = sum(record.changes.get(kind, 0) for record in records for kind in change_kinds)
    return total / change_count if change_count else None
