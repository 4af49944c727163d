"""Detection of in-place changes to the graphs and labels that several runs share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from graphtextack.benchmark.graphs.arrays import Ints
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.graphs.supervision import Supervision
from graphtextack.benchmark.runtime.errors import AccessError
from graphtextack.benchmark.runtime.hashing import compute_hash
from graphtextack.benchmark.runtime.tracebacks import format_exception_summary


@contextmanager
def detect_mutation(
    actor: str, graphs: Sequence[Graph], supervision: Supervision, *arrays: Ints
) -> Iterator[None]:
    """Raise `AccessError`, naming `actor`, if the block modifies one of `graphs`, `supervision` or `arrays`."""

    def compute_fingerprint() -> object:
        graph_fingerprints = [(graph.compute_fingerprint(), graph.texts) for graph in graphs]
        labels = [value for value in vars(supervision).values() if not isinstance(value, Graph)]
        return graph_fingerprints, compute_hash(*labels, *arrays)

    initial_fingerprint = compute_fingerprint()
    error_message = f"{actor} edits the graph in place; it must work on a copy"
    try:
        yield
    except ValueError as error:
        if "read-only" in str(error):
            raise AccessError(f"{error_message}: {format_exception_summary(error)}") from error
        raise
    if compute_fingerprint() != initial_fingerprint:
        raise AccessError(error_message)
