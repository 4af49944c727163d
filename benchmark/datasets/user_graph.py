"""Validation of a user's graph, shared by files, PyG graphs and networkx graphs."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from graphtextack.benchmark.contracts.dataset import LabelledGraph
from graphtextack.benchmark.datasets.labels import LabelRules, sort_class_names, validate_labels
from graphtextack.benchmark.datasets.values import convert_to_text, normalize_name
from graphtextack.benchmark.runtime import progress
from graphtextack.benchmark.runtime.errors import DataError

# The split rules under which a graph's given split is read. Under any other it is neither parsed nor validated.
GIVEN_SPLIT_RULES = ("auto", "given")


class WeightedEdges(NamedTuple):
    """Edges as pairs of row indices, of shape (edge_count, 2), and one weight per edge if the source has any."""

    pairs: ArrayLike
    weights: ArrayLike | None


@dataclass(frozen=True, kw_only=True)
class UserGraph:
    """The columns of a user's graph before validation, with one row per node.

    `read_edges` is called only once the nodes are valid. The `*_source` fields describe the origin of a
    column, and `locate_row` that of a row index, for messages.
    """

    ids: Sequence[Any]
    labels: Sequence[Any]
    read_edges: Callable[[], WeightedEdges]
    texts: Sequence[Any] | None = None
    features: ArrayLike | None = None
    parts: Sequence[str | None] | None = None
    label_source: str
    text_source: str
    edge_source: str
    locate_row: Callable[[int], str]

    def to_labelled_graph(self, rules: LabelRules) -> LabelledGraph:
        """Return the graph in canonical form, with its labels interpreted by `rules`.

        Raises `DataError` with the location of the first invalid value.
        """
        texts = self._validate_texts()
        normalized_labels = [normalize_name(label) for label in self._convert_column(self.labels, "label")]
        labels = validate_labels(normalized_labels, rules, self.label_source, self.locate_row)
        edges, zero_weight_count = self._remove_zero_weight_edges()
        data = LabelledGraph.assemble(
            ids=self.ids,
            labels=labels,
            edges=edges,
            texts=texts,
            features=self.features,
            parts=self.parts if self.parts is not None and any(self.parts) else None,
            sort_classes=sort_class_names,
        )
        if zero_weight_count:
            return replace(data, dropped={**data.dropped, "edges of weight 0": zero_weight_count})
        return data

    def _validate_texts(self) -> list[str] | None:
        if self.texts is None:
            return None
        texts = [unicodedata.normalize("NFC", text) for text in self._convert_column(self.texts, "text")]
        if not any(map(str.strip, texts)):
            raise DataError(f"{self.text_source} is empty in every row")
        return texts

    def _convert_column(self, values: Sequence[Any], column_name: str) -> list[str]:
        cells: list[str] = []
        for row, value in enumerate(values):
            try:
                cells.append(convert_to_text(value))
            except ValueError as error:
                raise DataError(f"{self.locate_row(row)}: {column_name} {error}") from None
        return cells

    def _remove_zero_weight_edges(self) -> tuple[np.ndarray, int]:
        """Return the edges of non-zero weight, and the number of removed edges."""
        pairs, edge_weights = self.read_edges()
        edges = np.asarray(pairs, np.int64).reshape(-1, 2)
        zero_weight_count = 0
        if edge_weights is not None:
            weights = np.asarray(edge_weights).reshape(-1)
            if len(weights) != len(edges):
                raise DataError(f"{self.edge_source} has {len(edges):,} edges but {len(weights):,} weights")
            zero_weight_count = int((weights == 0).sum())
            if (weights != 1).any():
                progress.report_warning(
                    f"{self.edge_source} has edge weights, and the harness uses unweighted graphs: "
                    f"{zero_weight_count:,} edges of weight 0 are removed, and every other edge_weight becomes 1"
                )
            edges = edges[weights != 0]
        if not (edges[:, 0] != edges[:, 1]).any():
            raise DataError(f"{self.edge_source}: the graph has no edge between two different nodes")
        return edges, zero_weight_count


def parse_edge_weight(value: Any) -> float:
    """Return `value` as an edge weight, or 1 if it is missing or not a number."""
    try:
        return float(value)
    except (ValueError, TypeError):
        return 1.0
