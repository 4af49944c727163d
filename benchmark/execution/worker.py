"""Execution of one job. An exception in a component becomes a failed record."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field

from graphtextack.benchmark.encoders.encoder import Encoder
from graphtextack.benchmark.graphs.arrays import Floats
from graphtextack.benchmark.grid.component_identification import format_single_use_message
from graphtextack.benchmark.grid.job import Job, RescoreAction, create_context
from graphtextack.benchmark.registry.external_inputs import observe_inputs
from graphtextack.benchmark.registry.source_hash import hash_harness
from graphtextack.benchmark.runtime import progress
from graphtextack.benchmark.runtime.errors import ConfigError, HarnessError, StoreError
from graphtextack.benchmark.runtime.global_settings import use_default_settings
from graphtextack.benchmark.runtime.hardware import ComputeResources, use_single_thread
from graphtextack.benchmark.runtime.isolation import isolate_user_code
from graphtextack.benchmark.runtime.seeding import Stream, list_refit_streams
from graphtextack.benchmark.runtime.tracebacks import format_exception_summary
from graphtextack.benchmark.scoring.context import EvaluationContext
from graphtextack.benchmark.scoring.pipeline import score_run, score_stored_run
from graphtextack.benchmark.store import weight_cache
from graphtextack.benchmark.store.passages import redact_passages
from graphtextack.benchmark.store.record import Run


@dataclass(frozen=True)
class WorkerArtifacts:
    """Intermediate results for a worker that does not share a cache directory with the worker that made them.

    Attributes:
        features: The encoded texts, of shape (nodes, embedding width).
        victim_weights: The files of the weight cache for the clean victims, by cache key.
    """

    features: Floats | None = None
    victim_weights: dict[str, bytes] = field(default_factory=dict)


class Worker:
    """Executes jobs, and caches the last job's evaluation context, which the next job is likely to share.

    `start_timer` is called when a job's data set has been encoded, which is when its time limit starts.
    """

    def __init__(self, start_timer: Callable[[], None] = lambda: None) -> None:
        self._start_timer = start_timer
        self._context: EvaluationContext | None = None

    def execute_job(self, job: Job, artifacts: WorkerArtifacts | None = None) -> Run:
        """Execute `job`, reusing `artifacts`, and return its run.

        An exception results in a failed run, except for `StoreError`, which would affect every other run too.
        """
        try:
            with self._isolate_job(job):
                context = self._prepare_context(job, artifacts)
                run = _score_job(job, context)
        except StoreError:
            raise
        except (Exception, SystemExit) as error:
            run = _create_run_from_error(job, error)
        return _update_source_hashes(run, job)

    def inspect_resources(self, device: str) -> ComputeResources:
        """Return this host's resources for `device`, with which a client on another host can plan."""
        resources = ComputeResources.from_device(device)
        return ComputeResources(resources.device, core_count=1, remote_has_bf16=resources.has_bf16)

    def encode_texts(self, encoder: Encoder, texts: Sequence[str]) -> Floats:
        """Return the embeddings of `texts` from `encoder`, of shape (len(texts), embedding width)."""
        return encoder.encode(texts)

    def train_victims(self, job: Job, artifacts: WorkerArtifacts) -> dict[str, bytes]:
        """Train the clean victims that `job` needs, reusing `artifacts`, and return their weights by cache key."""
        refit_count = job.config.refits if job.retrains else 0
        streams = [Stream.ATTACKED_VICTIM, *list_refit_streams(refit_count)]
        with self._isolate_job(job), use_single_thread():
            context = self._prepare_context(job, artifacts)
            for stream in streams:
                context.get_clean_victim(stream)
        cache_keys = [context.get_cache_key(stream) for stream in streams]
        return weight_cache.export_weights(key for key in cache_keys if key)

    @contextmanager
    def _isolate_job(self, job: Job) -> Iterator[None]:
        """Run the block with default settings, and discard the context if the block may have corrupted it."""
        isolation = isolate_user_code() if job.has_user_code else nullcontext(list[str]())
        try:
            with use_default_settings(), isolation as global_changes, observe_inputs():
                yield
        except BaseException:
            self._context = None
            raise
        if global_changes:
            self._context = None

    def _prepare_context(self, job: Job, artifacts: WorkerArtifacts | None) -> EvaluationContext:
        """Return the context of `job` with its data set encoded, and start the timer."""
        if job.harness_hash != hash_harness():
            raise ConfigError(
                f"the worker has the harness hash {hash_harness()} and the client has {job.harness_hash}: "
                "install the same versions of graphtextack, Python and the numerical libraries on both"
            )
        if self._context is None or self._context.identity != job.config.victim_key:
            self._context = create_context(job)
        if artifacts is not None:
            self._context.precomputed_features = artifacts.features
            for cache_key, weights in artifacts.victim_weights.items():
                weight_cache.install_weights(cache_key, weights)
        # The first access encodes the data set, which does not count towards the time limit.
        _ = self._context.graph
        self._start_timer()
        return self._context


def _score_job(job: Job, context: EvaluationContext) -> Run:
    if isinstance(job.action, RescoreAction):
        return score_stored_run(context, job.attack, job.config, job.action.stored_run, job.settings)
    return score_run(context, job.attack, job.config, job.settings)


def _create_run_from_error(job: Job, error: BaseException) -> Run:
    reason = _redact_texts(format_exception_summary(error), job)
    if isinstance(error, HarnessError):
        return job.create_failed_run("failed", reason)
    formatted_traceback = "".join(traceback.format_exception(error))
    return job.create_failed_run("failed", reason, _redact_texts(formatted_traceback, job))


def _update_source_hashes(run: Run, job: Job) -> Run:
    """Return `run` with a single-use hash for each component that has used an undeclared input."""
    for kind, identity in job.identities.items():
        component_config = getattr(job.config, kind)
        if component_config.source == identity.single_use_hash:
            continue
        if reason := identity.find_single_use_reason():
            progress.report_warning(format_single_use_message(kind, component_config.label, reason))
            run = run.replace_source_hash(kind, identity.single_use_hash)
    return run


def _redact_texts(message: str, job: Job) -> str:
    """Return `message` without passages of the texts of the job's data set."""
    data = job.prepared_dataset.data
    if data is None or data.graph.texts is None:
        return message
    return redact_passages(message, data.ids, data.graph.texts)
