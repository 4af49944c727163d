"""The variants that an attack names for the settings of a grid. Each variant makes its own perturbation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from graphtextack.benchmark.contracts.attack import Attack
from graphtextack.benchmark.contracts.setting import SettingName
from graphtextack.benchmark.grid.component_identification import create_component_config
from graphtextack.benchmark.grid.component_isolation import isolate_components
from graphtextack.benchmark.grid.job import Job, ReplayAction
from graphtextack.benchmark.runtime.tracebacks import format_exception_summary


@dataclass(frozen=True)
class AttackRequest:
    """One perturbation per run: `variant` is executed, and recorded as `attack` in `settings`.

    `error_message` is set if `attack` has failed to name its variants.
    """

    attack: Attack
    variant: Attack
    settings: tuple[SettingName, ...]
    error_message: str | None = None

    @property
    def variant_label(self) -> str | None:
        """The label of `variant`, or None if that is `attack` itself."""
        return None if self.variant.label == self.attack.label else self.variant.label


def create_attack_requests(attack: Attack, settings: Sequence[SettingName]) -> list[AttackRequest]:
    """Return a request for each distinct variant that `attack` names for `settings`."""
    try:
        with isolate_components(attack):
            variants = {setting: _select_variant(attack, setting) for setting in settings}
    except Exception as error:
        return [AttackRequest(attack, attack, tuple(settings), format_exception_summary(error))]
    requests: dict[str, AttackRequest] = {}
    for setting, variant in variants.items():
        request = requests.get(variant.label) or AttackRequest(attack, variant, ())
        requests[variant.label] = replace(request, settings=(*request.settings, setting))
    return list(requests.values())


def share_variant_perturbations(jobs_by_key: Mapping[str, Job]) -> list[Job]:
    """Return the jobs, such that a variant that is also planned under its own label is executed only there.

    `jobs_by_key` maps storage keys to jobs.
    """
    source_keys = {}
    for key, job in jobs_by_key.items():
        if job.config.variant is None or not job.executes_attack:
            continue
        source_key = _compute_variant_key(job)
        if source_key in jobs_by_key and jobs_by_key[source_key].executes_attack:
            source_keys[key] = source_key
    jobs = []
    for key, job in jobs_by_key.items():
        executing_key = job.action.source_run_key if isinstance(job.action, ReplayAction) else key
        if executing_key in source_keys:
            jobs.append(replace(job, action=ReplayAction(source_keys[executing_key])))
        else:
            jobs.append(job)
    return jobs


def _select_variant(attack: Attack, setting: SettingName) -> Attack:
    variant = attack.select_variant(setting)
    # The run's source hash is that of `attack`, so it covers no other class.
    if type(variant) is not type(attack):
        raise TypeError(
            f"select_variant({setting!r}) must return a {type(attack).__name__}, got a {type(variant).__name__}"
        )
    return variant


def _compute_variant_key(job: Job) -> str:
    """Return the storage key that `job` would have if its variant had been requested by its own label."""
    attack_config = create_component_config(job.attack, job.config.attack.source)
    return job.config.model_copy(update={"attack": attack_config, "variant": None}).storage_key
