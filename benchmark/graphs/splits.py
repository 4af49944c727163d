"""Dividing the labelled nodes into training, validation and test nodes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from graphtextack.benchmark.graphs.arrays import Ints, compute_offsets
from graphtextack.benchmark.runtime.errors import DataError

SPLIT_PARTS = ("train", "validation", "test")
# The label of a node that has no class.
UNLABELLED = -1
# The rule `per-class`: the maximum number of training nodes per class, and the number of validation nodes.
MAX_TRAIN_NODES_PER_CLASS = 20
VALIDATION_NODE_COUNT = 500

# The rule that `auto` selects for a data set without a given split.
_DEFAULT_RULE = "10/10/80"
_PARTS_BY_SPELLING = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
    **dict.fromkeys(["", "none", "null", "na", "n/a", "nan", "<na>", "#n/a", r"\n"], None),
}


class Split(NamedTuple):
    """Three disjoint arrays of node indices."""

    train: Ints
    validation: Ints
    test: Ints


def parse_split_part(value: str) -> str | None:
    """Return the member of `SPLIT_PARTS` that `value`, a cell of a split column, names.

    Returns None for a missing value such as "" or "nan". Raises `ValueError` for any other text.
    """
    try:
        return _PARTS_BY_SPELLING[value.strip().casefold()]
    except KeyError:
        raise ValueError(f"the split {value!r:.60} is none of train, val and test") from None


def assign_split_parts(node_count: int, members: Sequence[ArrayLike]) -> list[str | None]:
    """Return the member of `SPLIT_PARTS` that each node belongs to, or None for a node in no part.

    Args:
        node_count: The number of nodes.
        members: For each of `SPLIT_PARTS`, a boolean mask of shape (node_count,) or an array of node indices.

    Raises:
        DataError: A mask has the wrong length, or a node is in two parts.
    """
    parts = np.full(node_count, None, object)
    for part, selection in zip(SPLIT_PARTS, map(np.asarray, members), strict=True):
        if selection.dtype == bool and len(selection) != node_count:
            raise DataError(
                f"there are {node_count:,} nodes but the {part} mask has {len(selection):,} entries"
            )
        if any(parts[selection]):
            row = next(row for row in np.arange(node_count)[selection] if parts[row])
            raise DataError(f"a node is in both the {parts[row]} and the {part} set (row {row})")
        parts[selection] = part
    return parts.tolist()


def validate_split_rule(rule: str) -> str:
    """Return `rule` if it is auto, given, per-class or percentages `A/B/C`. Otherwise raise `ValueError`."""
    if rule in ("auto", "given", "per-class"):
        return rule
    percentages = re.fullmatch(r"([1-9]\d?)/([1-9]\d?)/([1-9]\d?)", rule)
    if percentages and sum(map(int, percentages.groups())) == 100:
        return rule
    # `Component` prefixes this message with the parameter and its value.
    raise ValueError(
        "choose auto, given, per-class, or three percentages that add up to 100, such as 10/10/80"
    )


def draw_split(rule: str, labels: Ints, given_split: Split | None, rng: np.random.Generator) -> Split:
    """Return the split of the labelled nodes under `rule`.

    Args:
        rule: A rule that `validate_split_rule` accepts. `auto` is `given` if there is a `given_split`, and
            otherwise 10/10/80.
        labels: Shape (node_count,). The class of each node, or `UNLABELLED`.
        given_split: The split that the data set provides, if any.
        rng: The generator of a random split. The size of each part does not depend on it.

    Raises:
        DataError: `rule` is `given` and `given_split` is None, or a part is empty.
    """
    if rule == "auto":
        rule = _DEFAULT_RULE if given_split is None else "given"
    split = given_split if rule == "given" else _draw_random_split(rule, labels, rng)
    if split is None:
        raise DataError("split=given, but the data has no split of its own")
    for part, nodes in zip(SPLIT_PARTS, split, strict=True):
        if not len(nodes):
            raise DataError(f"split={rule} leaves no labelled node in the {part} set")
    return split


def _draw_random_split(rule: str, labels: Ints, rng: np.random.Generator) -> Split:
    """Draw the training nodes stratified by class, and the validation nodes uniformly from the remainder."""
    nodes = rng.permutation(np.flatnonzero(labels != UNLABELLED))
    node_labels = labels[nodes]
    class_sizes = np.bincount(node_labels)
    train_quotas, validation_count = _compute_part_sizes(rule, class_sizes)
    is_training = _rank_within_class(node_labels, class_sizes) < train_quotas[node_labels]
    # Without a second shuffle, the first remaining nodes would favour the classes that filled their quota first.
    remaining_nodes = rng.permutation(nodes[~is_training])
    return Split(
        train=np.sort(nodes[is_training]),
        validation=np.sort(remaining_nodes[:validation_count]),
        test=np.sort(remaining_nodes[validation_count:]),
    )


def _compute_part_sizes(rule: str, class_sizes: Ints) -> tuple[Ints, int]:
    """Return the number of training nodes of each class, at least 1, and the number of validation nodes."""
    if rule == "per-class":
        return np.clip(class_sizes // 2, 1, MAX_TRAIN_NODES_PER_CLASS), VALIDATION_NODE_COUNT
    train_fraction, validation_fraction, _ = (int(percentage) / 100 for percentage in rule.split("/"))
    train_quotas = np.maximum(1, np.round(train_fraction * class_sizes)).astype(np.int64)
    validation_count = max(1, round(validation_fraction * int(class_sizes.sum())))
    return train_quotas, validation_count


def _rank_within_class(labels: Ints, class_sizes: Ints) -> Ints:
    """Return, for each entry of `labels`, the number of earlier entries with the same label."""
    order = np.argsort(labels, kind="stable")
    class_offsets = compute_offsets(class_sizes)[:-1]
    ranks = np.empty(len(labels), np.int64)
    ranks[order] = np.arange(len(labels)) - class_offsets.repeat(class_sizes)
    return ranks
