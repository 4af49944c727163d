"""Validation of a user's labels, shared by files, PyG graphs and networkx graphs."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from graphtextack.benchmark.datasets.values import normalize_name
from graphtextack.benchmark.graphs import limits
from graphtextack.benchmark.runtime import progress
from graphtextack.benchmark.runtime.errors import DataError

# How R, pandas, databases and spreadsheets write a missing value.
_NULL_TOKENS = frozenset(
    ["NA", "N/A", "n/a", "<NA>", "nan", "NaN", "NaT", "NULL", "null", "None", r"\N", "#N/A", "#NULL!"]
)
# In any letter case, these may mean either a class or a missing value.
_AMBIGUOUS_TOKENS = frozenset(
    [
        *map(str.casefold, _NULL_TOKENS),
        *("?", "-", "--", ".", "nil", "n.a.", "undefined", "missing", "unlabeled", "unlabelled"),
        *("#value!", "#ref!", "#name?", "#div/0!", "#num!"),
    ]
)
_NEGATIVE_INTEGER = re.compile(r"-0*[1-9]\d*([.,]0+)?")
# With more distinct labels per labelled node than this, the column holds identifiers or measurements.
_MAX_CLASSES_PER_NODE = 0.9
_MIN_CLASS_COUNT = 2
# The Unicode categories of format and control characters.
_INVISIBLE_CATEGORIES = ("Cf", "Cc")
# The combining grapheme joiner and the variation selectors.
_INVISIBLE_MARKS = re.compile("[\u034f\ufe00-\ufe0f]")

# One label, several separated by `|`, or a collection of labels.
LabelList = str | int | Iterable[str | int]


@dataclass(frozen=True)
class LabelRules:
    """The labels that the user has declared to be classes, and those declared to mean "unlabelled"."""

    class_labels: frozenset[str] = frozenset()
    missing_labels: frozenset[str] = frozenset()

    @classmethod
    def from_lists(cls, class_labels: LabelList, missing_labels: LabelList) -> LabelRules:
        """Parse `class_labels` and `missing_labels`. Raises `DataError` if a label is in both."""
        rules = cls(_parse_label_list(class_labels), _parse_label_list(missing_labels))
        if conflicts := rules.class_labels & rules.missing_labels:
            raise DataError(f"the label {min(conflicts)!r} is in both class_labels and missing_labels")
        return rules

    @property
    def declared_labels(self) -> frozenset[str]:
        return self.class_labels | self.missing_labels


def validate_labels(
    labels: Sequence[str], rules: LabelRules, source: str, locate_row: Callable[[int], str]
) -> list[str | None]:
    """Return each node's class name, or None for an unlabelled node.

    Args:
        labels: One normalised label per node, empty where it is missing.
        rules: The user's declarations, which override the detection of null tokens.
        source: The column or attribute that `labels` come from, for messages.
        locate_row: Returns the location of a row index, for messages.

    Raises:
        DataError: If a declared label does not occur, a label is ambiguous, two labels differ only in spelling,
            or the number of classes is implausible.
    """

    def locate_label(label: str) -> str:
        return locate_row(labels.index(label))

    label_counts = Counter(filter(None, labels))
    _check_declared_labels(label_counts, rules, source)
    declared_labels = rules.declared_labels
    undeclared_labels = [label for label in label_counts if label not in declared_labels]
    _check_ambiguous_labels(undeclared_labels, locate_label)
    null_labels = list(filter(_is_null_token, undeclared_labels))
    if null_labels:
        _report_null_labels(null_labels, label_counts, source)
    for label in (*null_labels, *rules.missing_labels):
        del label_counts[label]
    _check_class_count(label_counts, source)
    _check_spellings(label_counts, locate_label)
    _check_classes_per_node(label_counts, source)
    return [label if label in label_counts else None for label in labels]


def sort_class_names(class_names: Iterable[str]) -> list[str]:
    """Return `class_names` in numeric order if all are integers, so that 10 follows 9, and else in text order."""
    names = sorted(class_names)
    if all(re.fullmatch(r"-?\d{1,18}", name) for name in names):
        return sorted(names, key=int)
    return names


def _parse_label_list(labels: Any) -> frozenset[str]:
    if isinstance(labels, str):
        labels = labels.split("|")
    elif not isinstance(labels, Iterable):
        labels = [labels]
    return frozenset(normalize_name(str(label)) for label in labels) - {""}


def _is_null_token(label: str) -> bool:
    return label in _NULL_TOKENS or _NEGATIVE_INTEGER.fullmatch(label) is not None


def _check_declared_labels(label_counts: Counter[str], rules: LabelRules, source: str) -> None:
    for parameter, declared_labels in vars(rules).items():
        if absent_labels := declared_labels - set(label_counts):
            raise DataError(f"{source} has no label {min(absent_labels)!r}, which {parameter} names")


def _check_ambiguous_labels(undeclared_labels: Iterable[str], locate_label: Callable[[str], str]) -> None:
    for label in undeclared_labels:
        if label.casefold() in _AMBIGUOUS_TOKENS and not _is_null_token(label):
            raise DataError(
                f"{locate_label(label)}: the label {label!r} may be a class or a missing value; "
                f"pass class_labels={label} or missing_labels={label}"
            )


def _report_null_labels(null_labels: Sequence[str], label_counts: Counter[str], source: str) -> None:
    node_count = sum(label_counts[label] for label in null_labels)
    progress.report_warning(
        f"{source}: {node_count:,} nodes with the label {', '.join(map(repr, null_labels)):.200} are "
        f"treated as unlabelled. If that is a class, pass class_labels={'|'.join(null_labels):.200}"
    )


def _check_class_count(label_counts: Counter[str], source: str) -> None:
    if len(label_counts) < _MIN_CLASS_COUNT:
        content = f"only {next(iter(label_counts))!r}" if label_counts else "no label"
        raise DataError(f"{source} holds {content}; at least {_MIN_CLASS_COUNT} classes are required")
    if len(label_counts) > limits.MAX_CLASS_COUNT:
        raise DataError(
            f"{source} holds {len(label_counts):,} different labels, "
            f"more than the limit of {limits.MAX_CLASS_COUNT:,} classes"
        )


def _check_classes_per_node(label_counts: Counter[str], source: str) -> None:
    class_count = len(label_counts)
    node_count = label_counts.total()
    if class_count > _MIN_CLASS_COUNT and class_count > _MAX_CLASSES_PER_NODE * node_count:
        raise DataError(
            f"{source} holds {class_count:,} different labels for {node_count:,} nodes, so these are "
            "not classes; name the column or attribute that holds the classes"
        )


def _check_spellings(class_names: Iterable[str], locate_label: Callable[[str], str]) -> None:
    """Raise if two labels look alike, since one class would silently become two."""
    first_spellings: dict[str, str] = {}
    for label in class_names:
        first_spelling = first_spellings.setdefault(_fold_label(label), label)
        if first_spelling != label:
            raise DataError(
                f"{locate_label(label)}: the label {label!r} looks like {first_spelling!r} of "
                f"{locate_label(first_spelling)}; use one spelling per class"
            )


def _fold_label(label: str) -> str:
    """Remove differences of case, spacing, invisible characters, trailing punctuation and `.0`."""
    folded = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    folded = "".join(
        character for character in folded if unicodedata.category(character) not in _INVISIBLE_CATEGORIES
    )
    folded = _INVISIBLE_MARKS.sub("", folded).strip().rstrip(".,;")
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", folded)
