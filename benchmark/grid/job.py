"""Jobs: planned runs, with everything that a worker needs to execute them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

from graphtextack.benchmark.contracts.attack import Attack
from graphtextack.benchmark.contracts.defense import Defense
from graphtextack.benchmark.contracts.setting import SETTINGS, SettingName
from graphtextack.benchmark.grid.dataset_preparation import PreparedDataset
from graphtextack.benchmark.registry.source_hash import Identity
from graphtextack.benchmark.runtime.hardware import ComputeResources
from graphtextack.benchmark.scoring.context import EvaluationContext
from graphtextack.benchmark.store.record import Record, Run, RunConfig, Status


@dataclass(frozen=True)
class AttackAction:
    """Execute the attack and score its perturbation."""


@dataclass(frozen=True)
class ReplayAction:
    """Score the perturbation of the run whose storage key is `source_run_key`.

    That is the undefended run or, for a variant, the run that has the variant's own label.
    The action becomes a `RescoreAction` once that run has finished, so no worker receives it.
    """

    source_run_key: str


@dataclass(frozen=True)
class RescoreAction:
    """Score the perturbation of `stored_run` without executing the attack."""

    stored_run: Run


@dataclass(frozen=True)
class RejectAction:
    """Execute nothing: planning has shown that the run is skipped or has failed, for `reason`."""

    status: Status
    reason: str


type JobAction = AttackAction | ReplayAction | RescoreAction | RejectAction


@dataclass(frozen=True)
class Job:
    """A planned run.

    Attributes:
        attack: The attack to execute: the config's variant, if it has one.
        settings: The settings in which the perturbation is scored.
        harness_hash: The hash of the planning process's harness, which the worker's must equal.
        identities: The identities of the target, the defense and the attack, by component kind.
        plan_id: A random id that all jobs of one planner share.
        action: How the run's result is obtained.
        is_requested: False for an undefended run that is planned only as the source of a replay.
    """

    config: RunConfig
    prepared_dataset: PreparedDataset
    defense: Defense
    attack: Attack
    settings: tuple[SettingName, ...]
    resources: ComputeResources
    harness_hash: str
    identities: Mapping[str, Identity]
    plan_id: str
    action: JobAction
    is_requested: bool = True

    @property
    def retrains(self) -> bool:
        """Whether any of the job's settings trains victims on the perturbed graph."""
        return any(SETTINGS[name].retrains for name in self.settings)

    @property
    def has_user_code(self) -> bool:
        """Whether the target, the defense or the attack is not built in."""
        return any(identity.is_user_code for identity in self.identities.values())

    @property
    def has_python_objects(self) -> bool:
        """Whether a component of the user's was passed as a Python object and not by its name."""
        return any(identity.is_python_object for identity in self.identities.values())

    @property
    def is_rejected(self) -> bool:
        return isinstance(self.action, RejectAction)

    @property
    def executes_attack(self) -> bool:
        return isinstance(self.action, AttackAction)

    def with_stored_run(self, stored_run: Run) -> Job:
        """Return a copy of the job that scores the perturbation of `stored_run` and executes no attack."""
        return replace(self, action=RescoreAction(stored_run))

    def create_failed_run(self, status: Status, reason: str, traceback: str | None = None) -> Run:
        """Return a run without scores whose record has the job's config, `status`, `reason` and `traceback`."""
        return Run(Record(config=self.config, status=status, reason=reason, traceback=traceback))


def create_context(job: Job) -> EvaluationContext:
    """Return a new evaluation context for the data set, target, defense and seed of `job`."""
    prepared_dataset = job.prepared_dataset
    assert prepared_dataset.data is not None
    return EvaluationContext(
        prepared_dataset.dataset,
        prepared_dataset.data,
        prepared_dataset.target.model_copy(),
        job.defense,
        job.config.seed,
        prepared_dataset.encoder,
        job.resources,
        job.config.victim_key,
        is_identity_valid=partial(_is_victim_identity_valid, job),
        is_inductive=job.config.is_inductive,
    )


def _is_victim_identity_valid(job: Job) -> bool:
    """Return whether the target and the defense have used only inputs that the job's config covers."""
    kinds = ("target", "defense")
    return all(job.identities[kind].get_current_hash() == getattr(job.config, kind).source for kind in kinds)
