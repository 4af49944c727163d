"""Comparison of a stored record with the same run, recomputed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from graphtextack.benchmark.runtime.terminal import sanitize_line
from graphtextack.benchmark.store.record import Record, Run, RunConfig

# In points of accuracy or F1. It is the same on all hardware, so no field of a record can increase it.
TOLERANCE = 0.5
# Where rounding is known to differ, a larger difference than this fails, and a smaller one is approximate.
MAX_APPROXIMATE_DIFFERENCE = 4.0
# The same limit for a victim whose training amplifies rounding errors. docs/publishing.md has the measurements.
MAX_SENSITIVE_DIFFERENCE = 6.0
_MAX_APPROXIMATE_QUERY_RATIO = 1.25
_STEALTH_TOLERANCE = 0.01
_COUNT_TOLERANCE = 1e-9

Outcome = Literal["verified", "approximate", "FAILED"]


@dataclass(frozen=True)
class VerificationResult:
    """The outcome for one run. Only `verified` confirms its record; `approximate` is inconclusive."""

    config: RunConfig
    outcome: Outcome
    explanation: str

    def __str__(self) -> str:
        return sanitize_line(f"{self.outcome:<12} {self.config}: {self.explanation}")


def compare_runs(
    stored: Record, rescored: Run, rerun: Run | None, tolerance: float | None
) -> VerificationResult:
    """Return whether the recomputed runs confirm `stored`.

    Args:
        stored: The record to verify.
        rescored: The result of scoring its stored perturbation again.
        rerun: The result of executing its attack again, if that was requested.
        tolerance: The score difference, in points, within which a run is verified on any hardware. If it is
            None, `TOLERANCE` applies, and a run whose rounding is known to differ can be approximate.
    """
    for run in (rescored, rerun):
        if run is not None and run.record.status != "ok":
            return VerificationResult(stored.config, "FAILED", str(run.record.reason))
    if tolerance is None:
        caveats = _list_rounding_caveats(stored, rescored.record)
        score_limit = _get_approximate_limit(stored.config) if caveats else TOLERANCE
    else:
        caveats = []
        score_limit = tolerance
    mismatches = list(_find_rescoring_mismatches(stored, rescored.record, score_limit))
    if rerun is not None:
        if rerun.perturbation == rescored.perturbation:
            # The encoder's rounding can change the path of a search without changing its result.
            mismatches += _find_query_mismatches(stored, rerun.record, is_exact=not caveats)
        elif _is_same_environment(stored, rescored.record):
            mismatches.append("the attack now makes another perturbation")
        else:
            caveats.append("the attack makes another perturbation on other hardware or library versions")
            mismatches += _find_approximate_rerun_mismatches(stored, rerun.record, score_limit)
    if mismatches:
        return VerificationResult(stored.config, "FAILED", "; ".join(mismatches))
    return _create_passing_result(stored, rescored.record, score_limit, caveats)


def _create_passing_result(
    stored: Record, rescored: Record, score_limit: float, caveats: list[str]
) -> VerificationResult:
    difference = _compute_max_score_difference(stored, rescored)
    explanation = "; ".join([f"off by {difference:.2f} points of {score_limit:g} allowed", *caveats])
    return VerificationResult(stored.config, "approximate" if caveats else "verified", explanation)


def _list_rounding_caveats(stored: Record, rescored: Record) -> list[str]:
    """Return the reasons why rounding makes the comparison approximate. There are none in the same environment."""
    if _is_same_environment(stored, rescored):
        return []
    if stored.config.precision == "bf16":
        return ["bf16 on other hardware or library versions"]
    if _is_sensitive(stored.config) and _compute_max_score_difference(stored, rescored) > TOLERANCE:
        return ["this victim's training amplifies the rounding of other hardware or library versions"]
    return []


def _get_approximate_limit(config: RunConfig) -> float:
    return MAX_SENSITIVE_DIFFERENCE if _is_sensitive(config) else MAX_APPROXIMATE_DIFFERENCE


def _is_sensitive(config: RunConfig) -> bool:
    """Return whether the victim is anything but an undefended `gcn` or `mlp` of at most two layers."""
    is_shallow = config.target.name in ("gcn", "mlp") and config.target.parameters.get("depth", 2) <= 2
    return config.is_defended or not is_shallow


def _is_same_environment(stored: Record, recomputed: Record) -> bool:
    has_same_versions = stored.versions.items() <= recomputed.versions.items()
    return has_same_versions and stored.has_same_arithmetic(recomputed.hardware)


def _flatten_scores(record: Record) -> dict[str, float]:
    """Return every score of `record`, keyed by the name that a mismatch message uses for it."""
    scores = {}
    for setting, score in record.scores.items():
        for metric, value in score:
            scores[f"{metric} under {setting}"] = value
    if record.mlp_accuracy is not None:
        scores["mlp_accuracy"] = record.mlp_accuracy
    return scores


def _compute_max_score_difference(stored: Record, rescored: Record) -> float:
    """Return the largest absolute difference, in points, among the scores that both records have."""
    stored_scores = _flatten_scores(stored)
    return max(
        abs(stored_scores.get(name, value) - value) for name, value in _flatten_scores(rescored).items()
    )


def _find_rescoring_mismatches(stored: Record, rescored: Record, score_limit: float) -> Iterator[str]:
    """Compare the fields that rescoring determines: scores, stealth metrics, change counts and the victim's traits."""
    yield from _find_mismatches(_flatten_scores(stored), _flatten_scores(rescored), score_limit)
    yield from _find_mismatches(dict(stored.stealth or ()), dict(rescored.stealth or ()), _STEALTH_TOLERANCE)
    yield from _find_mismatches(stored.changes, rescored.changes, _COUNT_TOLERANCE)
    if stored.victim is not None:
        # These decide which runs a worst case needs.
        for name in ("victim", "is_adaptive"):
            if getattr(stored, name) != getattr(rescored, name):
                yield _format_mismatch(name, getattr(stored, name), getattr(rescored, name))


def _find_approximate_rerun_mismatches(stored: Record, rerun: Record, score_limit: float) -> Iterator[str]:
    """Compare the scores and query counts of a `rerun` with a different perturbation, within the wider limits."""
    rerun_limit = max(score_limit, _get_approximate_limit(stored.config))
    yield from _find_mismatches(_flatten_scores(stored), _flatten_scores(rerun), rerun_limit)
    yield from _find_query_mismatches(stored, rerun, is_exact=False)


def _find_query_mismatches(stored: Record, rerun: Record, *, is_exact: bool) -> Iterator[str]:
    max_ratio = 1 if is_exact else _MAX_APPROXIMATE_QUERY_RATIO
    for name in ("queries", "predictions"):
        stored_count = getattr(stored.cost, name)
        rerun_count = getattr(rerun.cost, name)
        if max(stored_count, rerun_count) > min(stored_count, rerun_count) * max_ratio:
            yield _format_mismatch(name, stored_count, rerun_count)


def _find_mismatches(
    recorded: Mapping[str, float], recomputed: Mapping[str, float], limit: float
) -> Iterator[str]:
    """Yield a message for each key that only one mapping has, or whose values differ by more than `limit`."""
    for name in {**recorded, **recomputed}:
        if name not in recorded or name not in recomputed or abs(recorded[name] - recomputed[name]) > limit:
            yield _format_mismatch(name, recorded.get(name), recomputed.get(name))


def _format_mismatch(name: str, recorded: object, recomputed: object) -> str:
    return f"{name} is recorded as {recorded} but recomputed as {recomputed}"
