"""Query speed: the local oracle against a full forward pass per candidate."""

from __future__ import annotations

import statistics
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple
from unittest import mock

import numpy as np
import torch

from graphtextack.attacks.influence import IncrementalPageRank
from graphtextack.attacks.injection.graphtextack import Candidate, GraphTextack
from graphtextack.benchmark import InjectionBudget, NewNode, Oracle, from_module, run
from graphtextack.benchmark.nn.gcn import GCNModel
from graphtextack.benchmark.nn.inference import create_full_pass
from graphtextack.benchmark.scoring.attack_execution import create_view, draw_budget, execute_validated_attack
from graphtextack.benchmark.scoring.context import EvaluationContext
from graphtextack.benchmark.scoring.torch_victim import require_torch_victim
from measure.reference import PygGCN, ReferenceFitnessEvaluator
from measure.speed.graphs import ArxivStructure
from measure.speed.results import SpeedComparison, Table, format_duration
from measure.speed.timing import measure_median_seconds, time_call
from measure.speed.workload import BUDGET_RATE, SEED, create_benchmark_context

_ATTACK_REPEAT_COUNT = 3
# The number of injections over which the query time is averaged, at the start and at the end of a run.
_WINDOW_SIZE = 100


class _CommitSnapshot(NamedTuple):
    """The time, in seconds, and the oracle's query count just after a commit."""

    timestamp: float
    query_count: int


class _ReferenceTiming(NamedTuple):
    """The reference's time per fitness value, and the mean relative error of the attack's fitness against it."""

    seconds_per_candidate: float
    fitness_error: float


def measure_graphtextack_on_cora() -> Iterator[SpeedComparison]:
    """Compare a complete GraphTextack attack on Cora with the reference fitness."""
    context = create_benchmark_context("cora")
    yield _compare_graphtextack(context, "Cora", max_node_count=None, sample_size=100)


def measure_graphtextack_on_arxiv() -> Iterator[SpeedComparison]:
    """Compare GraphTextack's first 100 injections on ogbn-arxiv's graph with the reference fitness."""
    context = create_benchmark_context(ArxivStructure.name, "gcn:epochs=5")
    yield _compare_graphtextack(context, "ogbn-arxiv's graph", max_node_count=100, sample_size=3)


def measure_target_queries() -> Iterator[SpeedComparison]:
    """Compare a query with a full pass on Cora, for four built-in targets and a user's PyG model."""
    for target in ("gcn-tuned", "ofa", "sage", "gat"):
        yield _compare_query_time(create_benchmark_context("cora", target), "Cora", max_node_count=30)
    user_target = from_module(
        lambda feature_count, class_count: PygGCN([feature_count, 128, class_count]),
        "PygGCN",
        hops=2,
        epochs=20,
    )
    yield _compare_query_time(create_benchmark_context("cora", user_target), "Cora", max_node_count=5)


def measure_full_run() -> Iterator[Table]:
    """Measure one complete run on ogbn-arxiv's graph, and compare its first queries with its last."""
    snapshots = []
    original_commit = Oracle.commit

    def commit_with_snapshot(oracle: Oracle, candidate: NewNode) -> None:
        original_commit(oracle, candidate)
        snapshots.append(_CommitSnapshot(time.perf_counter(), oracle.queries))

    with (
        mock.patch.object(Oracle, "commit", commit_with_snapshot),
        tempfile.TemporaryDirectory() as directory,
    ):
        results = run(
            ArxivStructure, attack="graphtextack", seeds=1, first_seed=SEED, refits=1, out=directory
        )
    result = results.iloc[0]
    # The first window starts at the first commit. Including the set-up would understate the slowdown.
    first_seconds = _compute_seconds_per_query(snapshots[0], snapshots[_WINDOW_SIZE])
    last_seconds = _compute_seconds_per_query(snapshots[-_WINDOW_SIZE - 1], snapshots[-1])
    slowdown = last_seconds / first_seconds
    rows = [
        ["nodes injected", f"{result.nodes_added:,.0f}"],
        ["attack", format_duration(result.attack_seconds)],
        ["peak memory, refit included", f"{result.peak_memory_mb / 1024:.2f} GiB"],
        [f"a query in the first {_WINDOW_SIZE} injections", format_duration(first_seconds)],
        [f"a query in the last {_WINDOW_SIZE}", f"{format_duration(last_seconds)}, {slowdown:.2f}x"],
    ]
    yield Table([f"GraphTextack on ogbn-arxiv's graph at {BUDGET_RATE}", ""], rows)


def _compute_seconds_per_query(start: _CommitSnapshot, end: _CommitSnapshot) -> float:
    return (end.timestamp - start.timestamp) / (end.query_count - start.query_count)


def _draw_injection_budget(context: EvaluationContext, max_node_count: int | None) -> InjectionBudget:
    """Return GraphTextack's budget, truncated to `max_node_count` new nodes unless that is None."""
    budget = draw_budget(context, GraphTextack(), BUDGET_RATE)
    assert isinstance(budget, InjectionBudget)
    return replace(budget, degrees=budget.degrees[:max_node_count])


def _compare_graphtextack(
    context: EvaluationContext, graph_name: str, max_node_count: int | None, sample_size: int
) -> SpeedComparison:
    """Time the attack, set-up included. The reference is extrapolated from `sample_size` candidates."""
    attack = GraphTextack()
    budget = _draw_injection_budget(context, max_node_count)
    node_count = len(budget.degrees)
    warm_up_budget = _draw_injection_budget(context, max_node_count=2)
    execute_validated_attack(context, attack, warm_up_budget)
    results = [execute_validated_attack(context, attack, budget) for _ in range(_ATTACK_REPEAT_COUNT)]
    reference = _time_reference_fitness(context, attack, budget, sample_size)
    candidates_per_node = attack.population * attack.generations
    queries_per_node = results[0].queries / node_count
    return SpeedComparison(
        operation=f"GraphTextack per injected node, {graph_name}",
        seconds=statistics.median(result.seconds for result in results) / node_count,
        baseline=f"a PyG pass and `networkx.pagerank` for each of {candidates_per_node:,} candidates",
        baseline_seconds=reference.seconds_per_candidate * candidates_per_node,
        note=f"{queries_per_node:.0f} distinct queries a node; fitness differs by {reference.fitness_error:.2%}",
    )


def _time_reference_fitness(
    context: EvaluationContext, attack: GraphTextack, budget: InjectionBudget, sample_size: int
) -> _ReferenceTiming:
    model = require_torch_victim(context.get_clean_victim()).model
    assert isinstance(model, GCNModel)
    reference = ReferenceFitnessEvaluator(PygGCN.from_gcn_model(model), context.graph)
    candidates = _sample_candidates(context.graph.num_nodes, budget.degrees, sample_size)

    def compute_reference_fitness(candidate: Candidate) -> float:
        return reference.compute_fitness(candidate.to_new_node(), attack.alpha, attack.beta)

    compute_reference_fitness(candidates[0])  # Warm-up.
    expected_fitness, seconds = time_call(lambda: list(map(compute_reference_fitness, candidates)))
    oracle = create_view(context, attack.access, budget).oracle
    pagerank = IncrementalPageRank(context.graph, 1)
    actual_fitness = [
        attack.compute_fitness([candidate], oracle, pagerank, reference.confidence)[0]
        for candidate in candidates
    ]
    relative_errors = np.abs(np.divide(actual_fitness, expected_fitness) - 1)
    return _ReferenceTiming(seconds / len(candidates), float(relative_errors.mean()))


def _sample_candidates(node_count: int, degrees: tuple[int, ...], sample_size: int) -> list[Candidate]:
    """Return a random candidate for each of the first `sample_size` of `degrees`."""
    rng = np.random.default_rng(0)
    copied_nodes = rng.integers(node_count, size=sample_size).tolist()
    candidates = []
    for degree, copied_node in zip(degrees, copied_nodes, strict=False):
        neighbours = rng.choice(node_count, degree, replace=False).tolist()
        candidates.append(Candidate(tuple(neighbours), copied_node))
    return candidates


def _compare_query_time(context: EvaluationContext, graph_name: str, max_node_count: int) -> SpeedComparison:
    """Divide the time of `max_node_count` injections, the search included, by their distinct queries."""
    attack = GraphTextack()
    warm_up_budget = _draw_injection_budget(context, max_node_count=1)
    execute_validated_attack(context, attack, warm_up_budget)
    result = execute_validated_attack(context, attack, _draw_injection_budget(context, max_node_count))
    model = require_torch_victim(context.get_clean_victim()).model
    with torch.no_grad():
        full_pass_seconds = measure_median_seconds(create_full_pass(model, context.graph))
    target_name = context.target.label.partition(":")[0]
    return SpeedComparison(
        operation=f"a query to `{target_name}`, {graph_name}",
        seconds=result.seconds / result.queries,
        baseline="its full pass",
        baseline_seconds=full_pass_seconds,
        note=f"{result.queries:,} queries",
    )
