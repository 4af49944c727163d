"""The evaluation context in which the checks run."""

from __future__ import annotations

from typing import Any

from graphtextack.benchmark.contracts.dataset import LabelledGraph
from graphtextack.benchmark.contracts.defense import Defense
from graphtextack.benchmark.contracts.target import Target
from graphtextack.benchmark.datasets.in_memory import InMemoryDataset
from graphtextack.benchmark.encoders.encoder import Encoder
from graphtextack.benchmark.scoring.context import EvaluationContext

SYNTHETIC_DATASET_NAME = "toy"


def create_synthetic_context(columns: dict[str, Any], target: Target, defense: Defense) -> EvaluationContext:
    """Return a context for `target` and `defense` at seed 0. `columns` are passed to `LabelledGraph.assemble`."""
    data = LabelledGraph.assemble(**columns)
    dataset = InMemoryDataset.from_graph(data, SYNTHETIC_DATASET_NAME)
    encoder = None
    if data.graph.texts is not None:
        encoder = Encoder(target.encoder, prefix=target.prefix, precision=target.precision)
    return EvaluationContext(dataset, data, target, defense, seed=0, encoder=encoder)
