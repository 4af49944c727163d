"""The conformance checks for an attack."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from graphtextack.benchmark.conformance.results import CheckResult, run_checks
from graphtextack.benchmark.conformance.seed_tracing import trace_seeds
from graphtextack.benchmark.conformance.synthetic_context import create_synthetic_context
from graphtextack.benchmark.conformance.synthetic_graph import create_synthetic_columns, shuffle_test_labels
from graphtextack.benchmark.contracts.attack import Attack
from graphtextack.benchmark.contracts.defense import Defense
from graphtextack.benchmark.contracts.perturbation import Perturbation
from graphtextack.benchmark.contracts.target import Target
from graphtextack.benchmark.contracts.threat_model import VectorThreatModel
from graphtextack.benchmark.registry.source_files import find_class_files
from graphtextack.benchmark.runtime.errors import ConfigError
from graphtextack.benchmark.runtime.seeding import Stream
from graphtextack.benchmark.scoring.attack_execution import draw_budget, execute_validated_attack
from graphtextack.benchmark.scoring.context import EvaluationContext

_BUDGET_RATE = 0.04
# Any stream other than `Stream.ATTACK`.
_ALTERNATIVE_STREAM = "another attack"


def check_attack(attack: Attack, target: Target) -> Iterator[CheckResult]:
    """Yield the results of executing `attack` against `target` several times, on a synthetic graph with texts."""
    checks = _AttackChecks(attack, target)
    return run_checks(
        {
            "stays within its budget and its declared access, and does not modify the graph": checks.check_validity,
            "gives the same result for the same seed": checks.check_determinism,
            "takes its randomness from the run's seed": checks.check_seed_usage,
            "does not depend on the test labels": checks.check_test_label_independence,
        }
    )


class _TracedRun(NamedTuple):
    """An attack's perturbation, and a description of each seeding call in the attack's source files."""

    perturbation: Perturbation
    seeding_calls: set[str]


class _AttackChecks:
    """Each `check_*` method returns a failure message, or None if `attack` passes."""

    def __init__(self, attack: Attack, target: Target) -> None:
        self._attack = attack
        self._target = target
        self._columns = create_synthetic_columns(text=True)
        self._context = create_synthetic_context(self._columns, target, Defense())
        self._source_files = set(find_class_files(type(attack)).values())

    def check_validity(self) -> str | None:
        # The harness raises for a violation of the budget or the access, here as in every run.
        if not len(self._reference_run.perturbation):
            return "it returns an empty perturbation"
        return None

    def check_determinism(self) -> str | None:
        if self._execute_attack(self._context) != self._reference_run.perturbation:
            return "two runs with the same seed differ; draw all randomness from `rng`, and keep no state between runs"
        return None

    def check_seed_usage(self) -> str | None:
        reference_calls = self._reference_run.seeding_calls
        if not reference_calls:
            return None
        constant_calls = reference_calls & self._trace_attack(_ALTERNATIVE_STREAM).seeding_calls
        if constant_calls:
            return (
                f"it calls {min(constant_calls)} regardless of the run's seed; draw all randomness from `rng`"
            )
        return None

    def check_test_label_independence(self) -> str | None:
        context = create_synthetic_context(shuffle_test_labels(self._columns), self._target, Defense())
        if self._execute_attack(context) != self._reference_run.perturbation:
            return "its perturbation changes when the test labels are shuffled"
        return None

    @cached_property
    def _reference_run(self) -> _TracedRun:
        return self._trace_attack(Stream.ATTACK)

    def _trace_attack(self, stream: str) -> _TracedRun:
        with trace_seeds(self._source_files) as seeding_calls:
            perturbation = self._execute_attack(self._context, stream)
        return _TracedRun(perturbation, seeding_calls)

    def _execute_attack(self, context: EvaluationContext, stream: str = Stream.ATTACK) -> Perturbation:
        if reason := self._attack.skip_reason(context.data.graph, self._target):
            raise ConfigError(f"it skips the synthetic graph: {reason}")
        threat_model = VectorThreatModel() if self._attack.needs_vectors else None
        budget = draw_budget(context, self._attack, _BUDGET_RATE, threat_model)
        return execute_validated_attack(context, self._attack, budget, stream).perturbation
