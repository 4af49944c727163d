"""Tables of the cost of every attack, defense and target, on graphs of different sizes."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from graphtextack.benchmark.graphs.similarity import normalize_rows
from graphtextack.benchmark.scoring.context import EvaluationContext
from measure.speed.component_costs import TIMEOUT_SECONDS, Cost, Costs, measure_component_costs
from measure.speed.graphs import SURVEY_DATASETS, LiftedCora
from measure.speed.results import Table, format_duration
from measure.speed.workload import create_benchmark_context

_SMALL_COPY_COUNT = 2
_SCALE_FACTOR = 10
_BYTES_PER_MEGABYTE = 2**20
_TIMEOUT_CELL = f"over {TIMEOUT_SECONDS} s"


def survey_components(
    component_names: Collection[str] = (), graph_names: Collection[str] = ()
) -> Iterator[Table]:
    """Tabulate the time of each of `component_names` on each of `graph_names`. An empty collection means all."""
    columns = {}
    for heading, dataset in SURVEY_DATASETS.items():
        if not graph_names or Path(dataset).name in graph_names:
            context = create_benchmark_context(dataset, "gcn:epochs=5")
            columns[heading] = measure_component_costs(context, component_names)
    rows = []
    for operation in dict.fromkeys(chain.from_iterable(columns.values())):
        rows.append([operation, *(_format_time_cell(costs, operation) for costs in columns.values())])
    yield Table(["what", *columns], rows)


def measure_scaling(component_names: Collection[str] = ()) -> Iterator[Table]:
    """Tabulate the time and memory of `component_names` (default: all) on 2 and 20 copies of Cora, slowest first."""
    small_costs = measure_component_costs(_create_lifted_context(_SMALL_COPY_COUNT), component_names)
    large_costs = measure_component_costs(
        _create_lifted_context(_SCALE_FACTOR * _SMALL_COPY_COUNT), component_names
    )
    rows = []
    for operation in sorted(large_costs, key=lambda name: _get_seconds(large_costs[name]), reverse=True):
        small_cost = small_costs.get(operation)
        large_cost = large_costs[operation]
        if small_cost is None or large_cost is None:
            rows.append([operation, "", _format_time_cell(large_costs, operation)])
        else:
            rows.append([operation, *_format_scaling_cells(small_cost, large_cost)])
    large_heading = f"at {_SCALE_FACTOR}x"
    yield Table(["what", "time", large_heading, "ratio", "memory", large_heading, "ratio"], rows)


def _create_lifted_context(copy_count: int) -> EvaluationContext:
    """Return a context on `copy_count` copies of Cora.

    Noise with the standard deviation of the features keeps the copies of a text from being near-duplicates.
    """
    context = create_benchmark_context(f"{LiftedCora.name}:copies={copy_count}", "gcn:epochs=20")
    features = context.graph.x[np.argsort(context.split.order)]
    noise = features.std(0) * np.random.default_rng(0).standard_normal(features.shape, np.float32)
    return replace(context, precomputed_features=normalize_rows(features + noise), identity=None)


def _get_seconds(cost: Cost | None) -> float:
    return math.inf if cost is None else cost.seconds


def _format_time_cell(costs: Costs, operation: str) -> str:
    if operation not in costs:
        return "-"
    cost = costs[operation]
    return _TIMEOUT_CELL if cost is None else format_duration(cost.seconds)


def _format_scaling_cells(small_cost: Cost, large_cost: Cost) -> list[str]:
    return [
        format_duration(small_cost.seconds),
        format_duration(large_cost.seconds),
        f"{large_cost.seconds / small_cost.seconds:.1f}x",
        f"{small_cost.memory_bytes // _BYTES_PER_MEGABYTE} MB",
        f"{large_cost.memory_bytes // _BYTES_PER_MEGABYTE} MB",
        f"{large_cost.memory_bytes / small_cost.memory_bytes:.1f}x",
    ]
