"""Expansion of grids into jobs."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

from graphtextack.benchmark.contracts.attack import Attack
from graphtextack.benchmark.contracts.budget import Rate
from graphtextack.benchmark.contracts.defense import NO_DEFENSE, Defense
from graphtextack.benchmark.contracts.setting import SettingName
from graphtextack.benchmark.contracts.target import Target
from graphtextack.benchmark.contracts.threat_model import ThreatModel
from graphtextack.benchmark.grid.applicability import find_skip_reason, is_attacked_directly, select_settings
from graphtextack.benchmark.grid.component_identification import (
    IdentifiedComponent,
    IdentityCache,
    create_component_config,
)
from graphtextack.benchmark.grid.component_isolation import isolate_components
from graphtextack.benchmark.grid.config import GridConfig
from graphtextack.benchmark.grid.dataset_preparation import DatasetPreparer, PreparedDataset
from graphtextack.benchmark.grid.job import AttackAction, Job, RejectAction, ReplayAction
from graphtextack.benchmark.grid.variants import (
    AttackRequest,
    create_attack_requests,
    share_variant_perturbations,
)
from graphtextack.benchmark.registry.registry import ComponentRegistries
from graphtextack.benchmark.registry.source_hash import hash_harness
from graphtextack.benchmark.runtime.hardware import ComputeResources
from graphtextack.benchmark.runtime.tracebacks import format_exception_summary
from graphtextack.benchmark.store.ensemble import list_members
from graphtextack.benchmark.store.record import RunConfig, VictimTraits


class Planner:
    """Creates jobs that run on `resources`. Data sets, encoders and identities are reused across calls."""

    def __init__(self, resources: ComputeResources) -> None:
        self._resources = resources
        self._dataset_preparer = DatasetPreparer(resources)
        self._identity_cache = IdentityCache()
        self._plan_id = uuid.uuid4().hex
        self._no_defense = ComponentRegistries().defenses.create_component(NO_DEFENSE)

    def plan_jobs(self, grids: Sequence[GridConfig]) -> list[Job]:
        """Return one job for every distinct run of `grids`, and for the source run of every replay.

        A run that is skipped, or whose data set or model is unavailable, gets a job with a `RejectAction`.
        """
        jobs_by_key: dict[str, Job] = {}
        for grid in grids:
            for job in self._expand_grid(grid):
                key = job.config.storage_key
                jobs_by_key[key] = _merge_jobs(jobs_by_key.get(key, job), job)
        return share_variant_perturbations(jobs_by_key)

    def _expand_grid(self, grid: GridConfig) -> Iterator[Job]:
        for dataset, target in product(grid.datasets, grid.targets):
            prepared_dataset = self._dataset_preparer.prepare_dataset(
                dataset, target, grid.precision, grid.revisions
            )
            for threat_model, defense in product(grid.threat_models, grid.defenses):
                requests = _list_attack_requests(grid, prepared_dataset, threat_model, defense)
                for request, rate in product(requests, grid.budgets):
                    create_template = partial(
                        self._create_template, grid, prepared_dataset, target, threat_model, request, rate
                    )
                    yield from self._expand_cell(create_template, defense, grid.seeds)

    def _expand_cell(
        self, create_template: Callable[[Defense], Job], defense: Defense, seeds: range
    ) -> Iterator[Job]:
        template = create_template(defense)
        if defense.name == NO_DEFENSE:
            yield from (_copy_job(template, seed) for seed in seeds)
            return
        undefended_template = create_template(self._no_defense)
        for seed in seeds:
            yield from _create_defended_jobs(template, undefended_template, seed)

    def _create_template(
        self,
        grid: GridConfig,
        prepared_dataset: PreparedDataset,
        target: Target,
        threat_model: ThreatModel,
        request: AttackRequest,
        rate: Rate,
        defense: Defense,
    ) -> Job:
        """Return the cell's job for seed 0, from which `_copy_job` derives the other seeds and the replays."""
        attack = request.variant
        entries = [
            self._identity_cache.get_entry(component) for component in (target, defense, request.attack)
        ]
        target_entry, defense_entry, attack_entry = entries
        if prepared_dataset.data is not None:
            rate = threat_model.resolve_rate(rate, prepared_dataset.data.graph)
        config = RunConfig(
            # A data set has no source hash: `data` is the hash of what it loads.
            dataset=create_component_config(prepared_dataset.dataset, source_hash=""),
            target=target_entry.config.model_copy(update={"parameters": prepared_dataset.target.parameters}),
            defense=defense_entry.config,
            attack=attack_entry.config,
            family=attack.family,
            access=attack.access,
            surrogate=attack.surrogate,
            replay=False,
            budget=rate,
            seed=0,
            refits=grid.refits,
            data=prepared_dataset.data.digest if prepared_dataset.data else "",
            encoder=prepared_dataset.encoder.identity if prepared_dataset.encoder else None,
            device=self._resources.device.partition(":")[0],
            threat_model=threat_model.label,
            variant=request.variant_label,
        )
        rejection = _check_availability(prepared_dataset, entries, request)
        if rejection is None:
            rejection = _check_applicability(
                prepared_dataset, defense, attack, rate, request.settings, threat_model
            )
        return Job(
            config=config,
            prepared_dataset=prepared_dataset,
            defense=defense,
            attack=attack,
            settings=select_settings(request.settings, target, attack, threat_model),
            resources=self._resources,
            harness_hash=hash_harness(),
            identities={entry.component.kind: entry.identity for entry in entries},
            plan_id=self._plan_id,
            action=rejection or AttackAction(),
        )


def _list_attack_requests(
    grid: GridConfig, prepared_dataset: PreparedDataset, threat_model: ThreatModel, defense: Defense
) -> list[AttackRequest]:
    """Return the requests for the attacks of `grid`, and for the ensemble's members in the settings that have them."""
    if not grid.selects_variants:
        return [AttackRequest(attack, attack, grid.settings) for attack in grid.attacks]
    target = prepared_dataset.target

    def list_settings(attack: Attack) -> tuple[SettingName, ...]:
        # If no setting applies, the request is kept, so that its run is reported as skipped.
        return select_settings(grid.settings, target, attack, threat_model) or grid.settings

    requests = []
    for attack in grid.attacks:
        requests += create_attack_requests(attack, list_settings(attack))
    victim = VictimTraits.from_components(target, defense)
    has_text = prepared_dataset.encoder is not None
    for member in grid.ensemble_members:
        settings = [
            setting
            for setting in list_settings(member)
            if member.label in list_members(setting, threat_model, victim, has_text=has_text)
        ]
        requests += create_attack_requests(member, settings)
    return requests


def _check_availability(
    prepared_dataset: PreparedDataset, entries: Sequence[IdentifiedComponent], request: AttackRequest
) -> RejectAction | None:
    """Return a rejection if the data set, the encoder, a pretrained model or the attack's variant is unavailable."""
    model_errors = [entry.error_message for entry in entries]
    for error_message in (prepared_dataset.error_message, *model_errors, request.error_message):
        if error_message:
            return RejectAction("failed", error_message)
    return None


def _check_applicability(
    prepared_dataset: PreparedDataset,
    defense: Defense,
    attack: Attack,
    rate: Rate,
    settings: Sequence[SettingName],
    threat_model: ThreatModel,
) -> RejectAction | None:
    """Return a rejection if the cell must be skipped, or if a component's `skip_reason` raises."""
    assert prepared_dataset.data is not None
    target = prepared_dataset.target
    try:
        with isolate_components(target, defense, attack):
            reason = find_skip_reason(
                prepared_dataset.data, target, defense, attack, rate, settings, threat_model
            )
    except Exception as error:
        return RejectAction("failed", format_exception_summary(error))
    return RejectAction("skipped", reason) if reason else None


def _create_defended_jobs(template: Job, undefended_template: Job, seed: int) -> Iterator[Job]:
    """Yield the direct attack on the defense, if there is one, then the source run and its replay."""
    if is_attacked_directly(template.defense, template.attack):
        yield _copy_job(template, seed)
    replay_job = _copy_job(template, seed, replay=True)
    if replay_job.is_rejected:
        yield replay_job
        return
    source_job = replace(_copy_job(undefended_template, seed), is_requested=False)
    yield source_job
    yield replace(replay_job, action=ReplayAction(source_job.config.storage_key))


def _copy_job(template: Job, seed: int, *, replay: bool = False) -> Job:
    return replace(template, config=template.config.model_copy(update={"seed": seed, "replay": replay}))


def _merge_jobs(earlier_job: Job, later_job: Job) -> Job:
    """Combine two jobs for the same run into one with the settings of both, rejected only if both are."""
    settings = tuple(dict.fromkeys(earlier_job.settings + later_job.settings))
    base_job = later_job if earlier_job.is_rejected else earlier_job
    return replace(
        base_job, settings=settings, is_requested=earlier_job.is_requested or later_job.is_requested
    )
