"""Conversion of a PyG `Data` to a data set."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse

from graphtextack.benchmark.contracts.dataset import Dataset
from graphtextack.benchmark.datasets.in_memory import InMemoryDataset
from graphtextack.benchmark.datasets.labels import LabelList, LabelRules
from graphtextack.benchmark.datasets.user_graph import GIVEN_SPLIT_RULES, UserGraph, WeightedEdges
from graphtextack.benchmark.datasets.values import convert_to_array, convert_to_features, normalize_name
from graphtextack.benchmark.graphs.splits import assign_split_parts
from graphtextack.benchmark.runtime.errors import DataError

_TEXT_ATTRIBUTES = ("texts", "text", "raw_texts", "raw_text")
# The attribute of each part of the split is named PREFIX_SUFFIX.
_PART_PREFIXES = (("train",), ("val", "valid"), ("test",))
_PART_SUFFIXES = ("mask", "masks", "idx", "index")
# Values of `numpy.dtype.kind`.
_INTEGER_KINDS = "iu"
_NUMERIC_KINDS = "biuf"


def from_pyg(
    data: Any,
    *,
    texts: Sequence[str] | None = None,
    class_names: Sequence[str] | None = None,
    name: str = "graph",
    split: str = "auto",
    class_labels: LabelList = (),
    missing_labels: LabelList = (),
) -> Dataset:
    """Return a data set for a PyG graph. Edges are treated as undirected and unweighted.

    Args:
        data: A homogeneous `Data` with `y`, and with `edge_index` or `adj_t`. Its `train_mask`, `val_mask` and
            `test_mask` are the given split; of several splits, the first is used.
        texts: One text per node; by default the attribute `texts`, `text`, `raw_texts` or `raw_text`. Without
            texts, the feature vectors `x` are used.
        class_names: The name of each class index in `y`; by default the attribute `label_names`.
        name: The data set's name in tables and messages.
        split: The split rule; see `Dataset`.
        class_labels: Labels that are classes although they resemble missing values. Any other negative label,
            and NaN, marks a node as unlabelled.
        missing_labels: Further labels that mark a node as unlabelled.

    Raises:
        DataError: If an attribute is missing or invalid, or the graph exceeds a size limit.
    """
    if hasattr(data, "node_types"):
        raise DataError("a heterogeneous graph is not supported; convert it with `to_homogeneous`")
    if class_names is None:
        class_names = getattr(data, "label_names", None)
    labels, rules = _read_labels(data, class_names, LabelRules.from_lists(class_labels, missing_labels))
    if texts is None:
        texts = _get_first_attribute(data, _TEXT_ATTRIBUTES)
    x = getattr(data, "x", None)
    user_graph = UserGraph(
        ids=range(len(labels)),
        labels=labels,
        read_edges=lambda: _read_edges(data),
        texts=None if texts is None else _read_texts(texts),
        features=convert_to_features(x, "`x`") if texts is None and x is not None else None,
        parts=_read_parts(data, len(labels)) if split in GIVEN_SPLIT_RULES else None,
        label_source="`y`",
        text_source="`texts`",
        edge_source="the PyG graph",
        locate_row="row {}".format,
    )
    graph = user_graph.to_labelled_graph(rules)
    # PyG lists an undirected edge twice, so repeated edges are not reported.
    dropped = {**graph.dropped, "repeated edges": 0}
    return InMemoryDataset.from_graph(replace(graph, dropped=dropped), name, split)


def _get_first_attribute(data: Any, names: Iterable[str]) -> Any:
    """Return the first of the attributes `names` that is not None, or else None."""
    values = (getattr(data, name, None) for name in names)
    return next((value for value in values if value is not None), None)


def _check_row_order(values: Any, name: str) -> None:
    """Raise unless iterating over `values` gives one item per node, in node order."""
    is_table = hasattr(values, "columns")
    if is_table or isinstance(values, str | bytes | Mapping | Set) or not isinstance(values, Iterable):
        raise DataError(f"{name} must be a sequence with one item per node, not a {type(values).__name__}")
    if hasattr(values, "iloc") and _is_shuffled_range(np.asarray(values.index)):  # type: ignore[attr-defined]
        raise DataError(f"{name} is a Series with a shuffled index; pass `.sort_index()` or `.tolist()`")


def _is_shuffled_range(index: np.ndarray) -> bool:
    if index.dtype.kind not in _INTEGER_KINDS:
        return False
    positions = np.arange(len(index))
    return np.array_equal(np.sort(index), positions) and not np.array_equal(index, positions)


def _read_labels(data: Any, class_names: Any, rules: LabelRules) -> tuple[list[Any], LabelRules]:
    """Return one label per node, and `rules` with each of `class_names` declared as a class."""
    y = _read_label_array(data)
    if y.dtype.kind in _NUMERIC_KINDS:
        class_indices = _convert_to_class_indices(y, rules)
        if class_names is None:
            return class_indices, rules
        return _apply_class_names(class_indices, class_names, rules)
    if class_names is not None:
        raise DataError(f"`class_names` requires class indices in `y`, got values of type {y.dtype}")
    # NumPy converts a NaN among strings to "nan", so a list is used as it is.
    labels = list(data.y) if isinstance(data.y, list) else y.tolist()
    return labels, rules


def _read_label_array(data: Any) -> np.ndarray:
    if getattr(data, "y", None) is None:
        raise DataError("the PyG graph has no `y`")
    y = convert_to_array(data.y, "`y`")
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    if y.ndim != 1:
        raise DataError(f"`y` must hold one class index per node, got shape {y.shape}")
    return y


def _convert_to_class_indices(y: np.ndarray, rules: LabelRules) -> list[int | None]:
    """Return the numeric `y` as integers, with None for NaN and for a negative value that `rules` omit."""
    declared_labels = rules.declared_labels
    class_indices: list[int | None] = []
    for row, value in enumerate(y.astype(np.float64).tolist()):
        if math.isnan(value):
            class_indices.append(None)
        elif not value.is_integer():
            raise DataError(f"`y` must hold one class index per node, got {value} in row {row}")
        elif value < 0 and str(int(value)) not in declared_labels:
            class_indices.append(None)
        else:
            class_indices.append(int(value))
    return class_indices


def _apply_class_names(
    class_indices: list[int | None], class_names: Any, rules: LabelRules
) -> tuple[list[Any], LabelRules]:
    """Return `class_indices` as names, except those in `missing_labels`, and `rules` with the names as classes."""
    named_indices = {
        index for index in class_indices if index is not None and str(index) not in rules.missing_labels
    }
    name_by_index = _read_class_names(class_names, named_indices)
    class_labels = rules.class_labels | (set(name_by_index.values()) - rules.missing_labels)
    labels = [None if index is None else name_by_index.get(index, index) for index in class_indices]
    return labels, replace(rules, class_labels=class_labels)


def _read_class_names(class_names: Any, class_indices: set[int]) -> dict[int, str]:
    """Return the name of each of `class_indices`, from the sequence or mapping `class_names`."""
    if not isinstance(class_names, Mapping):
        _check_row_order(class_names, "`class_names`")
        class_names = dict(enumerate(class_names))
    names = {index: normalize_name(str(class_names.get(index, ""))) for index in sorted(class_indices)}
    if "" in names.values() or len(set(names.values())) < len(names):
        raise DataError(
            "`class_names` (or `label_names`) must hold a different name for each class in `y`, "
            f"got {names!r:.200}"
        )
    return names


def _read_edges(data: Any) -> WeightedEdges:
    if getattr(data, "edge_index", None) is None:
        return _read_adjacency(_get_first_attribute(data, ("adj_t", "adj")))
    edge_index = convert_to_array(data.edge_index, "`edge_index`")
    if edge_index.ndim != 2 or len(edge_index) != 2 or edge_index.dtype.kind not in _INTEGER_KINDS:
        raise DataError(
            "`edge_index` must hold integers and have shape (2, edge_count), "
            f"got type {edge_index.dtype} and shape {edge_index.shape}"
        )
    weights = getattr(data, "edge_weight", None)
    if weights is not None:
        weights = convert_to_features(weights, "`edge_weight`")
    return WeightedEdges(edge_index.T, weights)


def _read_adjacency(adjacency: Any) -> WeightedEdges:
    if adjacency is None:
        raise DataError("the PyG graph has no `edge_index`")
    if hasattr(adjacency, "to_scipy"):  # torch_sparse.SparseTensor
        adjacency = adjacency.to_scipy(layout="coo")
    if hasattr(adjacency, "to_sparse_coo"):  # torch.Tensor
        entries = adjacency.to_sparse_coo().coalesce()
        pairs = convert_to_array(entries.indices(), "`adj_t`").T
        return WeightedEdges(pairs, convert_to_features(entries.values(), "`adj_t`"))
    entries = scipy.sparse.coo_array(adjacency)
    return WeightedEdges(np.stack(entries.coords, axis=1), entries.data)


def _read_texts(values: Any) -> list[str]:
    _check_row_order(values, "`texts`")
    texts = list(values)
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            raise DataError(f"the text in row {row} is a {type(text).__name__}, not a string")
    return texts


def _read_parts(data: Any, node_count: int) -> list[str | None] | None:
    """Return each node's part of the given split, or None if `data` has no masks."""
    masks = [_get_mask(data, prefixes) for prefixes in _PART_PREFIXES]
    missing_names = [
        f"{prefixes[0]}_mask" for prefixes, mask in zip(_PART_PREFIXES, masks, strict=True) if mask is None
    ]
    if len(missing_names) == len(masks):
        return None
    if missing_names:
        raise DataError(
            f"a split needs all of train_mask, val_mask and test_mask, and the graph has no {missing_names[0]}; "
            "add it, or draw a random split with split='10/10/80'"
        )
    parts = assign_split_parts(node_count, [_read_mask(mask, node_count) for mask in masks])
    if not any(parts):
        raise DataError("train_mask, val_mask and test_mask are all empty")
    return parts


def _get_mask(data: Any, prefixes: Sequence[str]) -> Any:
    names = (f"{prefix}_{suffix}" for suffix in _PART_SUFFIXES for prefix in prefixes)
    return _get_first_attribute(data, names)


def _read_mask(mask: Any, node_count: int) -> np.ndarray:
    """Return a boolean mask or row indices, for a `mask` of any numeric type or for a list of row indices."""
    values = _select_first_split(mask, node_count)
    if values.dtype == bool or (len(values) == node_count and np.isin(values, (0, 1)).all()):
        return values.astype(bool)
    is_index_list = values.dtype.kind in _INTEGER_KINDS and len(np.unique(values)) == len(values)
    if not is_index_list or ((values < 0) | (values >= node_count)).any():
        raise DataError(
            f"a mask must hold {node_count:,} booleans, or distinct node indices from 0 to {node_count - 1}, "
            f"got {len(values):,} values of type {values.dtype}: {np.array2string(values, threshold=10)}"
        )
    return values


def _select_first_split(mask: Any, node_count: int) -> np.ndarray:
    """Return `mask` as an array, reduced to its first split if it has one per row or per column."""
    # The splits in a list may differ in length, so the first is selected before the conversion.
    if _is_nested_list(mask) and len(mask) != node_count:
        mask = mask[0]
    values = convert_to_array(mask, "a mask")
    if values.ndim != 2:
        return values
    has_row_per_node = len(values) == node_count
    return values[:, 0] if has_row_per_node else values[0]


def _is_nested_list(values: Any) -> bool:
    if not isinstance(values, list | tuple) or not values:
        return False
    return hasattr(values[0], "__len__") and np.ndim(values[0]) > 0
