"""Executing an attack with its declared access, and validating its result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from graphtextack.benchmark.contracts.attack import Access, Attack
from graphtextack.benchmark.contracts.budget import Budget, Rate
from graphtextack.benchmark.contracts.defense import NO_DEFENSE
from graphtextack.benchmark.contracts.perturbation import Candidate, Perturbation
from graphtextack.benchmark.contracts.threat_model import ThreatModel
from graphtextack.benchmark.contracts.victim import DifferentiableVictim
from graphtextack.benchmark.contracts.view import EmbeddingAccess, View, WhiteBoxAccess
from graphtextack.benchmark.encoders.encoder import PrivateEncoder
from graphtextack.benchmark.nn.relaxation import compute_gradient
from graphtextack.benchmark.nn.sparse import to_tensor
from graphtextack.benchmark.oracle.oracle import Oracle, QueryBudgetExhausted
from graphtextack.benchmark.runtime.errors import BudgetError, ConfigError
from graphtextack.benchmark.runtime.global_settings import use_default_settings
from graphtextack.benchmark.runtime.isolation import isolate_user_code
from graphtextack.benchmark.runtime.profiling import measure_resources
from graphtextack.benchmark.runtime.seeding import Stream, create_rng, derive_stream, seed_global_generators
from graphtextack.benchmark.scoring.context import EvaluationContext
from graphtextack.benchmark.store.record import STRAIGHT_THROUGH


@dataclass(frozen=True, kw_only=True)
class AttackResult:
    """The perturbation that an attack has returned, the candidates that it has committed, and its cost."""

    perturbation: Perturbation
    commits: tuple[Candidate, ...]
    seconds: float
    added_bytes: int
    queries: int
    predictions: int
    access_used: tuple[str, ...]


def draw_budget(
    context: EvaluationContext, attack: Attack, rate: Rate, threat_model: ThreatModel | None = None
) -> Budget:
    """Return the budget of `attack` at `rate` in `context`. It is the same for every attack of its family.

    `threat_model` applies to injections. The default is `standard`.
    """
    rng = create_rng(context.seed, Stream.BUDGET)
    if threat_model is not None and attack.family == "injection":
        return threat_model.draw_injection_budget(rate, context.graph, rng)
    split = context.split
    return attack.budget_type.from_rate(rate, split.graph, split.supervision.train_nodes, rng)


def create_view(context: EvaluationContext, access: tuple[Access, ...], budget: Budget) -> View:
    """Return the view of `context` for an attack that declares `access` and has `budget`."""
    factories: dict[Access, Callable[[], Any]] = {
        "queries": partial(_create_oracle, context, budget),
        "embeddings": lambda: EmbeddingAccess(context.graph.x, context.encode_texts_uncached),
        "gradients": partial(_create_white_box, context),
        "node_ids": lambda: context.split.ids,
    }
    split = context.split
    return View(
        split.graph,
        split.supervision.num_classes,
        split.supervision.train_nodes,
        split.supervision.train_labels,
        split.test_nodes,
        context.resources.device,
        {name: factories[name] for name in access},
    )


def execute_attack(
    context: EvaluationContext, attack: Attack, budget: Budget, stream: str = Stream.ATTACK
) -> AttackResult:
    """Execute `attack` on `context` with `budget` and the random stream `stream`, without validating the result."""
    view = create_view(context, attack.access, budget)
    rng = create_rng(context.seed, stream)
    with (
        context.detect_graph_mutation("the attack"),
        isolate_user_code() if attack.is_user_code else use_default_settings(),
        seed_global_generators(create_rng(context.seed, derive_stream(stream, Stream.GLOBALS))),
        measure_resources() as usage,
    ):
        try:
            perturbation = attack.run(view, budget, rng)
        except QueryBudgetExhausted:
            perturbation = budget.perturbation_type(view.oracle.commits)
    oracle = view.oracle if "queries" in view.used_access else None
    return AttackResult(
        perturbation=perturbation,
        commits=oracle.commits if oracle else (),
        seconds=usage.seconds,
        added_bytes=max(0, usage.peak_bytes - usage.initial_bytes),
        queries=oracle.queries if oracle else 0,
        predictions=oracle.predictions_returned if oracle else 0,
        access_used=_list_used_access(view),
    )


def validate_result(result: AttackResult, budget: Budget) -> None:
    """Raise `BudgetError` unless the perturbation of `result` is within `budget` and has every commit."""
    budget.validate_perturbation(result.perturbation)
    omitted_commits = Counter(result.commits) - Counter(result.perturbation.items)
    if omitted_commits:
        raise BudgetError(
            f"a commit is final, but the returned perturbation omits {next(iter(omitted_commits))!r:.120}"
        )


def execute_validated_attack(
    context: EvaluationContext, attack: Attack, budget: Budget, stream: str = Stream.ATTACK
) -> AttackResult:
    """Return the validated result of `attack` with `budget` and `stream`. Fits the victim of `context` if needed."""
    if attack.access:
        context.get_clean_victim()
    result = execute_attack(context, attack, budget, stream)
    validate_result(result, budget)
    return result


def _list_used_access(view: View) -> tuple[str, ...]:
    if "gradients" in view.used_access and view.white_box.is_straight_through:
        return (*view.used_access, STRAIGHT_THROUGH)
    return view.used_access


def _create_oracle(context: EvaluationContext, budget: Budget) -> Oracle:
    create_engine = partial(context.get_clean_victim().create_query_engine, context.graph)
    return Oracle(create_engine, context.graph, context.encode_texts_uncached, budget)


def _create_white_box(context: EvaluationContext) -> WhiteBoxAccess:
    victim = context.get_clean_victim()
    if not isinstance(victim, DifferentiableVictim):
        raise ConfigError(
            f"the target {context.target.name} declares the capability gradients, but its victim "
            f"{type(victim).__name__} has no `create_differentiable_module`"
        )
    module = victim.create_differentiable_module()
    # The base class `Defense`, which changes nothing, has no name.
    if getattr(context.defense, "name", NO_DEFENSE) != NO_DEFENSE:
        _require_gradient(module, context)
    encoder = None if context.encoder is None else PrivateEncoder(context.encoder)
    return WhiteBoxAccess(module, encoder, context.graph.x)


def _require_gradient(module: torch.nn.Module, context: EvaluationContext) -> None:
    """Raise `ConfigError` if the logits of `module` on the graph of `context` are detached from the features."""
    device = context.resources.device
    x = to_tensor(context.graph.x, device).requires_grad_()
    with torch.enable_grad():
        logits = module(x, to_tensor(context.graph.edge_index, device))
        gradient = compute_gradient(logits.sum(), x)
    if gradient is None:
        raise ConfigError(
            f"the victim with the defense {context.defense.name} has no gradient with respect to the features; "
            "compute its model with torch, or set `is_differentiable = False` on the defense"
        )
