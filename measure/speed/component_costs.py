"""The time and memory of each built-in attack, defense and target, each measured in a separate process."""

from __future__ import annotations

import multiprocessing
import resource
import sys
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import psutil
import torch

from graphtextack.attacks.injection.graphtextack import GraphTextack
from graphtextack.benchmark import Attack, FlipBudget, InjectionBudget, TextBudget
from graphtextack.benchmark.contracts.budget import Budget
from graphtextack.benchmark.contracts.defense import NO_DEFENSE
from graphtextack.benchmark.registry.registry import ComponentRegistries, Registry
from graphtextack.benchmark.runtime.profiling import measure_resources
from graphtextack.benchmark.scoring.attack_execution import draw_budget, execute_validated_attack
from graphtextack.benchmark.scoring.context import EvaluationContext
from measure.speed.workload import BUDGET_RATE, SMALL_LANGUAGE_MODEL

TIMEOUT_SECONDS = 100

_ATTACK_CHANGE_COUNT = 20
# The number of GraphTextack injections with which the queries to a victim are timed.
_QUERY_INJECTION_COUNT = 5
# Cheaper specifications for attacks whose defaults would exceed the timeout.
_REDUCED_ATTACK_SPECS = {"wtgia": f"wtgia:model={SMALL_LANGUAGE_MODEL},rounds=0,max_tokens=16"}
_EXCLUDED_TARGETS = ("ofa-published",)


@dataclass(frozen=True)
class Cost:
    """`memory_bytes` is the size of the graph's arrays plus the peak increase of the process's resident memory."""

    seconds: float
    memory_bytes: int


# The cost of each operation by its name, or None if it timed out.
Costs = dict[str, Cost | None]


class _Timing(NamedTuple):
    operation: str
    seconds: float


class _Task(NamedTuple):
    """The work of one process. If it times out before any result, `first_operation` is reported as timed out."""

    first_operation: str
    time_operations: Callable[[], Iterator[_Timing]]


def measure_component_costs(context: EvaluationContext, component_names: Collection[str]) -> Costs:
    """Return the costs in `context` of the components in `component_names`, or of all if it is empty."""
    # Fit the victim, compile the kernels and load the encoder once, before forking.
    _time_attack(context, GraphTextack(), change_count=1)
    if context.encoder:
        context.encoder.encode_uncached(["a text"])
    registries = ComponentRegistries()
    tasks = [
        *_create_attack_tasks(context, registries, component_names),
        *_create_victim_tasks(context, registries, component_names),
    ]
    graph = context.graph
    graph_bytes = graph.x.nbytes + graph.indices.nbytes + graph.indptr.nbytes
    costs: Costs = {}
    for task in tasks:
        task_costs = _measure_in_subprocess(task, graph_bytes)
        print(context.dataset.label, task_costs, file=sys.stderr)
        costs |= task_costs
    return costs


def _select_names(registry: Registry[Any], component_names: Collection[str]) -> list[str]:
    """Return the names in `registry` that need no optional library, restricted to any `component_names`."""
    names = [name for name, entry in registry.entries.items() if not entry.extra]
    return [name for name in names if name in component_names] if component_names else names


def _create_attack_tasks(
    context: EvaluationContext, registries: ComponentRegistries, component_names: Collection[str]
) -> Iterator[_Task]:
    for name in _select_names(registries.attacks, component_names):
        attack = registries.attacks.create_component(_REDUCED_ATTACK_SPECS.get(name, name))
        if not attack.skip_reason(context.split.graph, context.target):
            yield _Task(f"`{name}`", partial(_time_attack_operation, context, attack))


def _create_victim_tasks(
    context: EvaluationContext, registries: ComponentRegistries, component_names: Collection[str]
) -> Iterator[_Task]:
    for name in _select_names(registries.defenses, component_names):
        if name != NO_DEFENSE:
            defense = registries.defenses.create_component(name)
            yield _Task(f"fitting `{name}`", partial(_time_victim_operations, context, name, defense=defense))
    for name in _select_names(registries.targets, component_names):
        if name not in _EXCLUDED_TARGETS:
            target = registries.targets.create_component(f"{name}:epochs={context.target.epochs}")
            yield _Task(f"fitting `{name}`", partial(_time_victim_operations, context, name, target=target))


def _time_attack_operation(context: EvaluationContext, attack: Attack) -> Iterator[_Timing]:
    yield _Timing(f"`{attack.name}`", _time_attack(context, attack, _ATTACK_CHANGE_COUNT))


def _time_victim_operations(context: EvaluationContext, name: str, **overrides: Any) -> Iterator[_Timing]:
    """Time the fitting of, and queries to, the victim with the `target` or `defense` in `overrides`."""
    victim_context = replace(context, identity=None, **overrides)
    # Preset the cached properties, so that every target gets the same features, whichever encoder it specifies.
    victim_context.split = context.split
    victim_context.graph = context.graph
    with measure_resources() as usage:
        victim_context.get_clean_victim().predict_probabilities(victim_context.graph)
    yield _Timing(f"fitting `{name}`", usage.seconds)
    if victim_context.defense.local:
        yield _Timing(
            f"querying `{name}`", _time_attack(victim_context, GraphTextack(), _QUERY_INJECTION_COUNT)
        )


def _time_attack(context: EvaluationContext, attack: Attack, change_count: int) -> float:
    budget = _create_fixed_budget(context, attack, change_count)
    return execute_validated_attack(context, attack, budget).seconds


def _create_fixed_budget(context: EvaluationContext, attack: Attack, change_count: int) -> Budget:
    """Return a budget of `change_count` changes. A text attack gets one text, at the first decile of length."""
    budget = draw_budget(context, attack, BUDGET_RATE)
    if isinstance(budget, InjectionBudget):
        # Evenly spaced quantiles, because a small random sample of degrees would vary more than the graphs do.
        quantiles = (np.arange(change_count) + 0.5) / change_count
        graph_degrees = context.graph.degrees
        degrees = np.quantile(graph_degrees[graph_degrees > 0], quantiles, method="nearest")
        return replace(budget, degrees=tuple(degrees.tolist()))
    if isinstance(budget, FlipBudget):
        return replace(budget, flips=change_count)
    assert isinstance(budget, TextBudget)
    texts_by_length = sorted(set(budget.texts), key=lambda text: (len(text), text))
    first_decile_text = texts_by_length[len(texts_by_length) // 10]
    return replace(budget, nodes=(budget.texts.index(first_decile_text),))


def _measure_in_subprocess(task: _Task, graph_bytes: int) -> Costs:
    """Return the costs that `task` yields before the timeout. A fork starts a new peak-memory count."""
    fork_context = multiprocessing.get_context("fork")
    result_queue = fork_context.SimpleQueue()

    def measure_task() -> None:
        # After a fork, this recreates torch's thread pool. Otherwise, loader threads would race to do so.
        torch.set_num_threads(1)
        initial_bytes = psutil.Process().memory_info().rss
        for operation, seconds in task.time_operations():
            peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
            result_queue.put((operation, Cost(seconds, graph_bytes + peak_bytes - initial_bytes)))

    process = fork_context.Process(target=measure_task)
    process.start()
    process.join(TIMEOUT_SECONDS)
    if process.exitcode:
        raise RuntimeError(f"the measurement of {task.first_operation} exited with status {process.exitcode}")
    process.kill()
    costs: Costs = {task.first_operation: None}
    while not result_queue.empty():
        operation, cost = result_queue.get()
        costs[operation] = cost
    return costs
