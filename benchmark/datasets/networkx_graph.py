"""Conversion of a networkx graph to a data set."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphtextack.benchmark.contracts.dataset import Dataset
from graphtextack.benchmark.datasets.in_memory import InMemoryDataset
from graphtextack.benchmark.datasets.labels import LabelList, LabelRules
from graphtextack.benchmark.datasets.user_graph import (
    GIVEN_SPLIT_RULES,
    UserGraph,
    WeightedEdges,
    parse_edge_weight,
)
from graphtextack.benchmark.datasets.values import convert_to_features, convert_to_text
from graphtextack.benchmark.graphs.limits import check_limits
from graphtextack.benchmark.graphs.splits import parse_split_part
from graphtextack.benchmark.runtime.errors import DataError
from graphtextack.benchmark.runtime.suggestions import format_unknown_name_error


def from_networkx(
    graph: Any,
    *,
    text: str | None = None,
    features: str | None = None,
    label: str | None = None,
    part: str | None = None,
    name: str = "graph",
    split: str = "auto",
    class_labels: LabelList = (),
    missing_labels: LabelList = (),
) -> Dataset:
    """Return a data set for a networkx graph. Edges are treated as undirected and unweighted.

    A default attribute name matches in any letter case.

    Args:
        graph: A networkx graph of any class.
        text: The node attribute that holds the text; by default `text`.
        features: The node attribute that holds the feature vector; by default `x`. Vectors are used if the
            nodes have no text, or if `features` is passed without `text`.
        label: The node attribute that holds the label; by default `label`.
        part: The node attribute that holds the part of the given split; by default `split`.
        name: The data set's name in tables and messages.
        split: The split rule; see `Dataset`.
        class_labels: Labels that are classes although they resemble missing values.
        missing_labels: Labels that mark a node as unlabelled.

    Raises:
        DataError: If an attribute is missing or invalid, or the graph exceeds a size limit.
    """
    check_limits(graph.number_of_nodes(), graph.number_of_edges())
    nodes = _NodeAttributes(graph)
    text_key = nodes.resolve_key("text", text, "text")
    feature_key = nodes.resolve_key("features", features, "x")
    label_key = nodes.resolve_key("label", label, "label")
    part_key = nodes.resolve_key("part", part, "split")
    if features is not None and text is None:
        text_key = None
    if text_key is None and feature_key is None:
        raise DataError(
            "no node has the attribute 'text' or 'x'; pass the attribute's name as text= or features="
        )
    if label_key is None:
        raise DataError("no node has the attribute 'label'; pass the attribute's name as label=")
    uses_given_split = split in GIVEN_SPLIT_RULES
    user_graph = UserGraph(
        ids=nodes.ids,
        labels=nodes.read_column(label_key),
        read_edges=lambda: _read_edges(graph),
        texts=None if text_key is None else nodes.read_required_column(text_key),
        features=_read_features(nodes, feature_key) if text_key is None else None,
        parts=_read_parts(nodes, part_key) if part_key is not None and uses_given_split else None,
        label_source=f"the attribute {label_key!r}",
        text_source=f"the attribute {text_key!r}",
        edge_source="the networkx graph",
        locate_row=nodes.locate_row,
    )
    data = user_graph.to_labelled_graph(LabelRules.from_lists(class_labels, missing_labels))
    return InMemoryDataset.from_graph(data, name, split)


class _NodeAttributes:
    """The attributes of a graph's nodes, with the defaults of a GraphML or GEXF file applied."""

    def __init__(self, graph: Any) -> None:
        defaults = graph.graph.get("node_default", {})
        self.ids = list(graph)
        self._rows = [defaults | attributes for _, attributes in graph.nodes(data=True)]
        self._keys = {key for row in self._rows for key in row}

    def resolve_key(self, parameter: str, requested_key: str | None, default_key: str) -> Any:
        """Return `requested_key`, which must exist, or else the key that matches `default_key`, if any.

        `parameter` is the keyword of `from_networkx` that supplied `requested_key`, for messages.
        """
        if requested_key is not None:
            if requested_key not in self._keys:
                message = format_unknown_name_error("node attribute", requested_key, map(str, self._keys))
                raise DataError(f"{parameter}: {message}")
            return requested_key
        if default_key in self._keys:
            return default_key
        matches = sorted(key for key in self._keys if str(key).casefold() == default_key)
        if len(matches) > 1:
            raise DataError(f"the nodes have the attributes {matches}; select one with {parameter}=")
        return matches[0] if matches else None

    def read_column(self, key: str) -> list[Any]:
        """Return each node's value for `key`, or None where it has none."""
        return [row.get(key) for row in self._rows]

    def read_required_column(self, key: str) -> list[Any]:
        """Return each node's value for `key`. Raises `DataError` if a node has none."""
        values = self.read_column(key)
        for row, value in enumerate(values):
            if value is None:
                raise DataError(f"{self.locate_row(row)} has no attribute {key!r}")
        return values

    def locate_row(self, row: int) -> str:
        """Describe the node at index `row` for a message."""
        return f"node {self.ids[row]!r}"


def _read_edges(graph: Any) -> WeightedEdges:
    row_by_node = {node: row for row, node in enumerate(graph)}
    default_weight = graph.graph.get("edge_default", {}).get("weight", 1)
    edges = list(graph.edges(data="weight", default=default_weight))
    pairs = [(row_by_node[source], row_by_node[target]) for source, target, _ in edges]
    weights = [parse_edge_weight(weight) for _, _, weight in edges]
    return WeightedEdges(pairs, weights)


def _read_features(nodes: _NodeAttributes, key: str) -> np.ndarray:
    vectors: list[np.ndarray] = []
    for row, value in enumerate(nodes.read_required_column(key)):
        location = f"the attribute {key!r} of {nodes.locate_row(row)}"
        vector = np.atleast_1d(convert_to_features(value, location).squeeze())
        if vectors and vector.shape != vectors[0].shape:
            raise DataError(
                f"{location} has shape {vector.shape}, but that of the first node has shape {vectors[0].shape}"
            )
        vectors.append(vector)
    return np.stack(vectors)


def _read_parts(nodes: _NodeAttributes, key: str) -> list[str | None]:
    parts = []
    for row, value in enumerate(nodes.read_column(key)):
        try:
            parts.append(parse_split_part(convert_to_text(value)))
        except ValueError as error:
            raise DataError(f"{nodes.locate_row(row)}, attribute {key!r}: {error}") from None
    return parts
