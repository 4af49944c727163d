"""The seed, budget and evaluation contexts that the speed cases share."""

from __future__ import annotations

from typing import Any

from graphtextack.benchmark.grid.config import GridConfig
from graphtextack.benchmark.grid.job import create_context
from graphtextack.benchmark.grid.planner import Planner
from graphtextack.benchmark.registry.registry import ComponentRegistries
from graphtextack.benchmark.runtime.hardware import ComputeResources
from graphtextack.benchmark.scoring.context import EvaluationContext
from measure.speed import graphs

SEED = 100
BUDGET_RATE = 0.05
SMALL_LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def create_benchmark_context(dataset: Any, target: Any = "gcn") -> EvaluationContext:
    """Return the context of an undefended run at `SEED`, planned as `graphtextack run` plans it.

    `dataset` and `target` are specifications or objects, as `run` accepts them.
    """
    grid = GridConfig.from_options(
        ComponentRegistries([graphs.__file__]),
        dataset=dataset,
        target=target,
        defense="none",
        # A grid requires an attack, but the context does not depend on it.
        attack="random",
        seeds=1,
        first_seed=SEED,
    )
    (job,) = Planner(ComputeResources()).plan_jobs([grid])
    return create_context(job)
