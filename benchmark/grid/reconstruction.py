"""Reconstruction of a stored run's jobs and evaluation context from its record."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from graphtextack.benchmark.contracts.setting import EVASION
from graphtextack.benchmark.grid.config import GridConfig
from graphtextack.benchmark.grid.job import Job, RejectAction, ReplayAction, create_context
from graphtextack.benchmark.grid.planner import Planner
from graphtextack.benchmark.registry.registry import ComponentRegistries
from graphtextack.benchmark.runtime import progress
from graphtextack.benchmark.runtime.errors import ConfigError, DataError
from graphtextack.benchmark.runtime.hardware import ComputeResources
from graphtextack.benchmark.scoring.context import EvaluationContext
from graphtextack.benchmark.store.record import PROTOCOL_VERSION, ComponentConfig, Record, RunConfig

_COMPONENT_KINDS = ("dataset", "target", "defense", "attack")
# The fields of `RunConfig` that the planner derives from the components.
_DERIVED_FIELDS = ("budget", "threat_model", "variant", "data", "encoder", "family", "access", "surrogate")
_COMMIT_HASH_LENGTH = 40


class ReconstructedJobs(NamedTuple):
    """The job of a stored run and, if that run is a replay, the job of the attack that it replays."""

    job: Job
    source_job: Job | None


def reconstruct_jobs(record: Record, planner: Planner, registries: ComponentRegistries) -> ReconstructedJobs:
    """Plan the run of `record` with `planner`, creating its components from their labels in `registries`.

    The components' source code may differ from the recorded one.

    Raises:
        ConfigError: A label names no component in `registries`.
        DataError: The run cannot be planned, or its protocol, parameters, data or encoder differ from the record.
    """
    config = record.config
    if config.protocol != PROTOCOL_VERSION:
        raise DataError(
            f"the record has protocol {config.protocol}, but this version implements {PROTOCOL_VERSION}"
        )
    # A record without a variant has the attack's own perturbation in every setting, whatever the attack names now.
    grid = replace(_reconstruct_grid(record, registries), selects_variants=config.variant is not None)
    jobs = planner.plan_jobs([grid])
    job = _find_requested_job(jobs, replay=config.replay)
    if isinstance(job.action, RejectAction):
        raise DataError(job.action.reason)
    _check_config(config, job.config)
    if not isinstance(job.action, ReplayAction):
        return ReconstructedJobs(job, None)
    source_job = next(other for other in jobs if other.config.storage_key == job.action.source_run_key)
    # Only the source run's perturbation is needed, and evasion is the setting that retrains nothing.
    return ReconstructedJobs(job, replace(source_job, settings=(EVASION.name,)))


def reconstruct_context(record: Record, registries: ComponentRegistries) -> EvaluationContext:
    """Return the evaluation context of `record`, with its components created from `registries`.

    Warns if the source hash of the target or the defense has changed, and raises as `reconstruct_jobs` does.
    """
    config = record.config
    planner = Planner(ComputeResources.from_device(config.device))
    job = reconstruct_jobs(record, planner, registries).job
    if job.config.victim_key != config.victim_key:
        progress.report_warning(
            f"the code or the inputs of `{config}` may have changed: the scores are read from the record, "
            "but the predictions are computed with the current code"
        )
    return create_context(job)


def _reconstruct_grid(record: Record, registries: ComponentRegistries) -> GridConfig:
    config = record.config
    labels = {kind: getattr(config, kind).label for kind in _COMPONENT_KINDS}
    try:
        return GridConfig.from_options(
            registries,
            **labels,
            budget=config.budget,
            setting=list(record.scores),
            threat_model=config.threat_model,
            seeds=1,
            first_seed=config.seed,
            refits=config.refits,
            precision=config.precision,
            revision=_get_revisions(config),
        )
    except ConfigError as error:
        raise ConfigError(f"the run cannot be rebuilt without its --plugin or its graph: {error}") from error


def _get_revisions(config: RunConfig) -> list[str]:
    """Return `NAME@COMMIT` for the recorded encoder, if it has a commit.

    The revision of an encoder in a local directory is a content hash, which has another length.
    """
    encoder = config.encoder or {}
    if len(encoder.get("revision", "")) != _COMMIT_HASH_LENGTH:
        return []
    return [f"{encoder.get('name')}@{encoder['revision']}"]


def _find_requested_job(jobs: list[Job], *, replay: bool) -> Job:
    for job in jobs:
        if job.is_requested and job.config.replay == replay:
            return job
    raise DataError(f"the protocol has no run with replay={replay} for this attack and defense")


def _check_config(recorded_config: RunConfig, planned_config: RunConfig) -> None:
    """Raise `DataError` if the configs differ in a component's name or parameters, or in a derived field."""
    for kind in _COMPONENT_KINDS:
        _check_component_config(kind, getattr(recorded_config, kind), getattr(planned_config, kind))
    for field in _DERIVED_FIELDS:
        recorded_value = getattr(recorded_config, field)
        planned_value = getattr(planned_config, field)
        if recorded_value != planned_value:
            raise DataError(f"its {field} is recorded as {recorded_value}, but is now {planned_value}")


def _check_component_config(
    kind: str, recorded_config: ComponentConfig, planned_config: ComponentConfig
) -> None:
    recorded_values = {"name": recorded_config.name} | recorded_config.parameters
    planned_values = {"name": planned_config.name} | planned_config.parameters
    for key in recorded_values | planned_values:
        recorded_value = recorded_values.get(key)
        planned_value = planned_values.get(key)
        if recorded_value != planned_value:
            raise DataError(
                f"its {kind} is labelled {recorded_config.label!r}, which means {key}={planned_value}, "
                f"but is recorded with {key}={recorded_value}"
            )
