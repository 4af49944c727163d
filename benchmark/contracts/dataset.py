"""The data set contract."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator

from graphtextack.benchmark.contracts.component import Component
from graphtextack.benchmark.contracts.dataset_validation import (
    validate_class_names,
    validate_column_lengths,
    validate_count,
    validate_edges,
    validate_features,
    validate_size,
    validate_unique_ids,
)
from graphtextack.benchmark.graphs.arrays import Floats, Ints, freeze_array
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.graphs.splits import SPLIT_PARTS, UNLABELLED, Split, validate_split_rule
from graphtextack.benchmark.runtime.errors import DataError
from graphtextack.benchmark.runtime.hashing import compute_hash

SplitRule = Annotated[str, AfterValidator(validate_split_rule)]


@dataclass(frozen=True, eq=False)
class LabelledGraph:
    """A loaded data set. Create one with `assemble`.

    Nodes are sorted by id and classes by name, so no result depends on the order of the source's rows.

    Attributes:
        graph: The edges, with either texts or features.
        ids: Each node's id in the source.
        labels: Each node's index in `class_names`, or `UNLABELLED`, with shape (num_nodes,).
        class_names: The name of each class.
        given_split: The labelled nodes of each part of the source's split, if it has one.
        dropped: The number of the source's edges that were dropped, by reason.
    """

    graph: Graph
    ids: tuple[str, ...]
    labels: Ints
    class_names: tuple[str, ...]
    given_split: Split | None = None
    dropped: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def assemble(
        cls,
        *,
        ids: Sequence[Any],
        labels: Sequence[str | None],
        edges: ArrayLike,
        texts: Sequence[str] | None = None,
        features: ArrayLike | None = None,
        parts: Sequence[str | None] | None = None,
        classes: Sequence[str] = (),
        sort_classes: Callable[[Iterable[str]], list[str]] = sorted,
    ) -> LabelledGraph:
        """Validate columns with one row per node, and return the data set that they describe.

        Args:
            ids: A unique id per node. Ids are converted to strings.
            labels: Each node's class name, or None or NaN for an unlabelled node.
            edges: Pairs of row indices, with shape (edge_count, 2), in either direction. Self-loops and
                repeated edges are dropped, and counted in `dropped`.
            texts: Each node's text. Leading and trailing whitespace is removed.
            features: Finite numbers with shape (len(ids), num_features). Pass either this or `texts`.
            parts: Each node's part of the source's split: "train", "validation", "test" or None.
            classes: Additional class names, which no node needs to have.
            sort_classes: Returns the class names in the order of their indices.

        Raises:
            DataError: If a column is invalid, the graph exceeds the size limits or has no edge, or the
                nodes have fewer than two classes.
        """
        node_ids = list(map(str, ids))
        label_names = list(map(_convert_label, labels))
        validate_size(len(node_ids), edges, texts)
        if (texts is None) == (features is None):
            raise DataError(
                "a graph needs either texts or feature vectors: pass exactly one of `texts` and `features`"
            )
        matrix = None if features is None else np.asarray(features, np.float32)
        validate_column_lengths(len(node_ids), labels=label_names, texts=texts, features=matrix, parts=parts)
        validate_unique_ids(node_ids)
        if matrix is not None:
            validate_features(matrix)
        class_names = tuple(sort_classes({*validate_class_names(label_names), *classes}))
        pairs = validate_edges(edges, len(node_ids))

        # Node i is the row `order[i]`.
        order = sorted(range(len(node_ids)), key=node_ids.__getitem__)
        graph = _create_graph(order, pairs, texts, matrix)
        class_indices = _encode_labels([label_names[row] for row in order], class_names)
        self_loop_count = int((pairs[:, 0] == pairs[:, 1]).sum())
        return cls(
            graph=graph,
            ids=tuple(node_ids[row] for row in order),
            labels=class_indices,
            class_names=class_names,
            given_split=None if parts is None else _create_split(order, parts, class_indices),
            dropped={
                "self-loops": self_loop_count,
                "repeated edges": len(pairs) - self_loop_count - graph.num_edges,
            },
        )

    def expect(
        self, nodes: int, edges: int | range, classes: int, split: tuple[int, ...] = ()
    ) -> LabelledGraph:
        """Return this data set if it has the expected counts, and raise `DataError` otherwise.

        Args:
            nodes: The expected number of nodes.
            edges: The expected number of undirected edges, or a range of accepted numbers.
            classes: The expected number of classes.
            split: The expected numbers of training, validation and test nodes in `given_split`, if any.
        """
        validate_count("nodes", self.graph.num_nodes, nodes)
        validate_count("edges", self.graph.num_edges, edges)
        validate_count("classes", len(self.class_names), classes)
        for part, part_nodes, expected_count in zip(SPLIT_PARTS, self.given_split or (), split, strict=False):
            validate_count(f"{part} nodes", len(part_nodes), expected_count)
        return self

    @cached_property
    def digest(self) -> str:
        """A hash of the edges, the content, the labels, the ids, the class names and the given split."""
        graph = self.graph
        content = (graph.indptr, graph.indices, graph.texts, graph.features, self.labels)
        return compute_hash(*content, self.ids, self.class_names, *(self.given_split or ()))


class Dataset(Component):
    """The base class of data sets. A subclass sets `name` and implements `load`.

    Attributes:
        split: `given` (the source's split); `per-class` (20 training nodes per class, 500 validation nodes,
            and the rest as test nodes); percentages such as `10/10/80`; or `auto`, which is `given` if the
            source has a split and `10/10/80` otherwise.
    """

    kind = "dataset"

    split: SplitRule = "auto"

    @abstractmethod
    def load(self) -> LabelledGraph:
        """Return the data, created with `LabelledGraph.assemble`."""


def _convert_label(label: object) -> str | None:
    if label is None or (isinstance(label, float) and np.isnan(label)):
        return None
    return str(label)


def _create_graph(
    order: list[int], edges: Ints, texts: Sequence[str] | None, features: Floats | None
) -> Graph:
    """Return the graph whose node i has the row `order[i]` of `texts` or `features`."""
    graph = Graph.from_edges(
        len(order),
        np.argsort(order)[edges],
        texts=None if texts is None else [texts[row].strip() for row in order],
        features=None if features is None else features[order],
    )
    if not graph.num_edges:
        raise DataError("the graph has no edge between two different nodes")
    return graph


def _encode_labels(label_names: Sequence[str | None], class_names: Sequence[str]) -> Ints:
    class_indices = {name: index for index, name in enumerate(class_names)}
    return freeze_array(
        np.array([UNLABELLED if name is None else class_indices[name] for name in label_names])
    )


def _create_split(order: list[int], parts: Sequence[str | None], labels: Ints) -> Split:
    """Return the labelled nodes of each part. Node i has the part `parts[order[i]]` and the label `labels[i]`."""
    node_parts = np.array([parts[row] or "" for row in order])
    is_labelled = labels != UNLABELLED
    return Split(*(np.flatnonzero((node_parts == part) & is_labelled) for part in SPLIT_PARTS))
