"""One run: split, encode, fit, attack, validate, apply, refit, score, record."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from graphtextack.benchmark.contracts.attack import Attack
from graphtextack.benchmark.contracts.perturbation import Perturbation
from graphtextack.benchmark.contracts.setting import SETTINGS, SettingName
from graphtextack.benchmark.registry.threat_models import parse_threat_model
from graphtextack.benchmark.runtime.arithmetic import select_arithmetic
from graphtextack.benchmark.runtime.hardware import use_single_thread
from graphtextack.benchmark.runtime.profiling import measure_resources
from graphtextack.benchmark.runtime.versions import get_recorded_versions
from graphtextack.benchmark.scoring.attack_execution import (
    AttackResult,
    draw_budget,
    execute_attack,
    validate_result,
)
from graphtextack.benchmark.scoring.context import EvaluationContext
from graphtextack.benchmark.scoring.metrics import score_victim_pairs
from graphtextack.benchmark.scoring.perturbed_graph import PerturbedGraph, apply_perturbation
from graphtextack.benchmark.scoring.probes import probe_victim
from graphtextack.benchmark.scoring.refitting import fit_victim_pairs
from graphtextack.benchmark.scoring.stealth import measure_stealth
from graphtextack.benchmark.store.perturbations import PerturbationCodec
from graphtextack.benchmark.store.record import Cost, Record, Run, RunConfig, Score, VictimTraits

_BYTES_PER_MEGABYTE = 2**20


@use_single_thread()
def score_run(
    context: EvaluationContext, attack: Attack, config: RunConfig, settings: Sequence[SettingName]
) -> Run:
    """Execute `attack` on `context` as `config` specifies, and score its perturbation in `settings`.

    The context computes the split, the features and the clean victims once, for all of its runs.
    """
    with measure_resources() as usage:
        # Split and encode.
        split = context.split
        graph = context.graph
        # Fit. This is not part of the attack's time.
        if attack.access:
            context.get_clean_victim()
        # Attack and validate.
        budget = draw_budget(context, attack, config.budget, parse_threat_model(config.threat_model))
        result = execute_attack(context, attack, budget)
        validate_result(result, budget)
        # Apply, refit and score.
        perturbed = apply_perturbation(context, result.perturbation)
        scores = score_settings(context, perturbed, settings, config.refits)
    # Record.
    cost = _create_cost(result, len(perturbed.new_nodes), usage.peak_bytes)
    record = _create_record(context, config, result.perturbation, perturbed, scores, cost)
    record = _describe_victim(context, attack, record)
    return Run(record, PerturbationCodec(split.ids, graph.texts).serialize_perturbation(result.perturbation))


@use_single_thread()
def score_stored_run(
    context: EvaluationContext,
    attack: Attack,
    config: RunConfig,
    stored: Run,
    settings: Sequence[SettingName],
) -> Run:
    """Score the perturbation of `stored` on `context` in `settings`, without executing `attack` again.

    `stored` is either the run for `config` itself, whose scores are extended, or the run that it replays.
    The result has the cost of `stored`.
    """
    hardware = context.resources.describe_hardware()
    existing_scores = stored.record.scores if stored.record.config == config else {}
    # One record never mixes the scores of two kinds of hardware.
    reused_scores = existing_scores if stored.record.has_same_arithmetic(hardware) else {}
    missing_settings = [
        name for name in dict.fromkeys([*existing_scores, *settings]) if name not in reused_scores
    ]

    codec = PerturbationCodec(context.split.ids, context.graph.texts)
    perturbation = codec.deserialize_perturbation(stored.perturbation or "")
    draw_budget(
        context, attack, config.budget, parse_threat_model(config.threat_model)
    ).validate_perturbation(perturbation)
    perturbed = apply_perturbation(context, perturbation)
    scores = reused_scores | score_settings(context, perturbed, missing_settings, config.refits)

    record = _create_record(context, config, perturbation, perturbed, scores, stored.record.cost)
    record = _describe_victim(context, attack, record)
    record = record.model_copy(
        update={"hardware": hardware | _describe_attack_hardware(stored.record, hardware)}
    )
    return Run(record, stored.perturbation if existing_scores else codec.serialize_perturbation(perturbation))


def score_settings(
    context: EvaluationContext, perturbed: PerturbedGraph, settings: Iterable[SettingName], refit_count: int
) -> dict[SettingName, Score]:
    """Return the score of `perturbed` on `context` in each of `settings`, as a mean over `refit_count` refits."""
    scores = {}
    with context.detect_graph_mutation("the defense or the model"):
        for name in settings:
            pairs = fit_victim_pairs(context, perturbed, SETTINGS[name], refit_count)
            scores[name] = score_victim_pairs(context, perturbed, pairs)
    return scores


def _create_cost(result: AttackResult, new_node_count: int, peak_bytes: int) -> Cost:
    return Cost(
        queries=result.queries,
        predictions=result.predictions,
        attack_seconds=result.seconds,
        seconds_per_node=result.seconds / new_node_count if new_node_count else None,
        peak_memory_mb=round(peak_bytes / _BYTES_PER_MEGABYTE),
        attack_memory_mb=round(result.added_bytes / _BYTES_PER_MEGABYTE),
        access_used=result.access_used,
    )


def _create_record(
    context: EvaluationContext,
    config: RunConfig,
    perturbation: Perturbation,
    perturbed: PerturbedGraph,
    scores: dict[SettingName, Score],
    cost: Cost | None,
) -> Record:
    return Record(
        config=config,
        status="ok",
        scores=scores,
        cost=cost,
        changes=perturbation.count_changes(context.graph),
        stealth=measure_stealth(context.graph, perturbed.graph, perturbed.new_nodes),
        # A defense is useful only if its accuracy exceeds that of a model that ignores the edges.
        mlp_accuracy=context.mlp_accuracy if config.is_defended else None,
        versions=get_recorded_versions(),
        hardware=context.resources.describe_hardware(),
    )


def _describe_victim(context: EvaluationContext, attack: Attack, record: Record) -> Record:
    """Return `record` with the fields that the ensemble and the diagnostics read, if `attack` is an injection."""
    if attack.family != "injection":
        return record
    traits = VictimTraits.from_components(context.target, context.defense)
    record = record.model_copy(update={"victim": traits, "is_adaptive": attack.is_adaptive})
    with context.detect_graph_mutation("the defense or the model"):
        probes = probe_victim(context, record.scores, is_white_box=record.is_white_box)
    return record.model_copy(update={"probes": probes})


def _describe_attack_hardware(stored: Record, hardware: dict[str, str]) -> dict[str, str]:
    """Return the `hardware` entries that say where the attack of `stored` was timed, if not on `hardware`."""
    entries = {
        key: value for key, value in stored.hardware.items() if key == "jobs" or key.startswith("attack_")
    }
    if "attack_cpu" not in entries and not stored.has_same_arithmetic(hardware):
        entries |= {
            f"attack_{key}": value for key, value in select_arithmetic(stored.hardware).items() if value
        }
    return entries
