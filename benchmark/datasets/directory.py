"""A user's graph, from a directory with a table of nodes and a table of edges."""

from __future__ import annotations

import codecs
import operator
from array import array
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from pydantic import Field, field_validator

from graphtextack.benchmark.contracts.component import format_component_spec
from graphtextack.benchmark.contracts.dataset import Dataset, LabelledGraph
from graphtextack.benchmark.datasets.labels import LabelRules
from graphtextack.benchmark.datasets.readers.table_file import NodeColumns, TableFile
from graphtextack.benchmark.datasets.readers.tables import estimate_row_count, read_rows
from graphtextack.benchmark.datasets.user_graph import (
    GIVEN_SPLIT_RULES,
    UserGraph,
    WeightedEdges,
    parse_edge_weight,
)
from graphtextack.benchmark.datasets.values import normalize_name
from graphtextack.benchmark.graphs.limits import check_limits
from graphtextack.benchmark.graphs.splits import SPLIT_PARTS, parse_split_part
from graphtextack.benchmark.runtime.errors import DataError

_DEFAULT_SPLIT_COLUMN = "split"


@dataclass
class _NodeTable:
    """The parsed node table. Each list has one item per node, in file order."""

    row_by_id: dict[str, int] = field(default_factory=dict)
    line_numbers: list[int] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    parts: list[str | None] = field(default_factory=list)


class DirectoryDataset(Dataset):
    """Your own graph: nodes.csv (id, text, label, optional split) and edges.csv (source, target).

    The directory's path is used as the name: `--dataset my/graph:text_column=abstract`.
    """

    name = "folder"

    path: str
    id_column: str = "id"
    text_column: str = "text"
    label_column: str = "label"
    split_column: str = "split"
    source_column: str = "source"
    target_column: str = "target"
    encoding: str = "utf-8"
    # Empty values are not stored, so that a run's identity is the same with and without these parameters.
    class_labels: str = Field("", exclude_if=operator.not_)
    missing_labels: str = Field("", exclude_if=operator.not_)

    @field_validator("path")
    @classmethod
    def _normalize_path(cls, path: str) -> str:
        return str(Path(path))

    @field_validator("encoding")
    @classmethod
    def _normalize_encoding(cls, encoding: str) -> str:
        try:
            # Unlike `codecs.lookup`, this also rejects codecs that are not text encodings.
            "".encode(encoding)
        except LookupError:
            raise ValueError("unknown encoding") from None
        return codecs.lookup(encoding).name

    @property
    def label(self) -> str:
        parameters = self.model_dump(mode="json", exclude_defaults=True, exclude={"path"})
        return format_component_spec(self.path, parameters)

    def load(self) -> LabelledGraph:
        directory = Path(self.path).expanduser()
        # utf-8-sig skips a byte-order mark.
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        node_file = TableFile.from_directory(directory, "nodes", encoding)
        edge_file = TableFile.from_directory(directory, "edges", encoding)
        # Reject an oversized file before parsing either.
        check_limits(edge_count=estimate_row_count(edge_file), location=str(edge_file.path))
        estimate_row_count(node_file)
        nodes = self._read_nodes(node_file)
        graph = UserGraph(
            ids=list(nodes.row_by_id),
            labels=nodes.labels,
            texts=nodes.texts,
            parts=nodes.parts,
            read_edges=lambda: self._read_edges(edge_file, nodes.row_by_id, node_file.path.name),
            label_source=f"{node_file.path}: the column {self.label_column!r}",
            text_source=f"{node_file.path}: the column {self.text_column!r}",
            edge_source=str(edge_file.path),
            locate_row=lambda row: node_file.format_location(nodes.line_numbers[row]),
        )
        data = graph.to_labelled_graph(LabelRules.from_lists(self.class_labels, self.missing_labels))
        self._check_given_split(data, node_file)
        return data

    def _check_given_split(self, data: LabelledGraph, node_file: TableFile) -> None:
        if data.given_split is None:
            return
        for part, nodes in zip(SPLIT_PARTS, data.given_split, strict=True):
            if not len(nodes):
                raise DataError(
                    f"{node_file.path}: the column {self.split_column!r} puts no labelled node in the {part} set. "
                    "Assign nodes to it, or draw a random split with DIRECTORY:split=10/10/80"
                )

    def _read_nodes(self, table: TableFile) -> _NodeTable:
        required_columns = [self.id_column, self.text_column, self.label_column]
        optional_columns = []
        if self.split_column == _DEFAULT_SPLIT_COLUMN:
            optional_columns.append(self.split_column)
        else:
            required_columns.append(self.split_column)
        rows = read_rows(
            table, required_columns, optional_columns, NodeColumns(self.text_column, self.label_column)
        )
        uses_given_split = self.split in GIVEN_SPLIT_RULES
        nodes = _NodeTable()
        total_length = 0
        for line_number, (raw_id, text, label, part) in rows:
            location = table.format_location(line_number)
            node_id = normalize_name(raw_id)
            if not node_id:
                raise DataError(f"{location}: the id is empty")
            if node_id in nodes.row_by_id:
                first_location = table.format_location(nodes.line_numbers[nodes.row_by_id[node_id]])
                raise DataError(f"{location}: the id {node_id!r} repeats {first_location}")
            row = len(nodes.line_numbers)
            total_length += len(node_id) + len(text) + len(label)
            check_limits(row + 1, 0, len(text), total_length, location=location)
            try:
                nodes.parts.append(parse_split_part(part) if uses_given_split else None)
            except ValueError as error:
                raise DataError(f"{location}: {error}") from None
            nodes.row_by_id[node_id] = row
            nodes.line_numbers.append(line_number)
            nodes.texts.append(text)
            nodes.labels.append(label)
        return nodes

    def _read_edges(self, table: TableFile, row_by_id: dict[str, int], node_filename: str) -> WeightedEdges:
        endpoints = array("q")
        weights = array("d")
        rows = read_rows(table, [self.source_column, self.target_column], ["weight"])
        for line_number, (*node_ids, weight) in rows:
            for node_id in node_ids:
                row = row_by_id.get(node_id)
                # Normalisation is slow, and most ids match without it.
                if row is None:
                    node_id = normalize_name(node_id)
                    row = row_by_id.get(node_id)
                if row is None:
                    cause = f"the id {node_id!r} is not in {node_filename}" if node_id else "an id is empty"
                    raise DataError(f"{table.format_location(line_number)}: {cause}")
                endpoints.append(row)
            weights.append(parse_edge_weight(weight) if weight else 1.0)
        return WeightedEdges(np.array(endpoints, np.int64).reshape(-1, 2), np.array(weights))
