"""A text report of one run: its scores, the flipped predictions, and the changes near them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from graphtextack.benchmark.contracts.setting import SETTINGS
from graphtextack.benchmark.graphs.arrays import Bools
from graphtextack.benchmark.graphs.splits import UNLABELLED
from graphtextack.benchmark.runtime.terminal import sanitize_line
from graphtextack.benchmark.scoring.explanation import RunExplanation

_MAX_EXAMPLES_PER_TRANSITION = 3
_MAX_NODES_PER_CHANGE = 8


def format_explanation(explanation: RunExplanation, max_item_count: int) -> str:
    """Return `explanation` as text, with at most `max_item_count` class transitions and as many changes."""
    lines = [
        *_describe_scores(explanation),
        "",
        *_describe_flip_counts(explanation),
        *_describe_transitions(explanation, max_item_count),
        "",
        *_describe_changes(explanation, max_item_count),
    ]
    return "\n".join(map(sanitize_line, lines))


def sort_flipped_first(nodes: Iterable[int], is_flipped: Bools) -> list[int]:
    """Return `nodes` with those in the node mask `is_flipped` first, and otherwise in the same order."""
    return sorted(nodes, key=lambda node: not is_flipped[node])


def _describe_scores(explanation: RunExplanation) -> Iterator[str]:
    yield str(explanation.record.config)
    for setting, score in explanation.record.scores.items():
        yield f"  {setting}: {score.clean_accuracy:.2f}% -> {score.accuracy:.2f}%"


def _describe_flip_counts(explanation: RunExplanation) -> Iterator[str]:
    is_flipped = explanation.is_flipped
    newly_incorrect_count = (is_flipped & (explanation.clean_classes == explanation.labels)).sum()
    newly_correct_count = (is_flipped & (explanation.attacked_classes == explanation.labels)).sum()
    if SETTINGS[explanation.setting].retrains:
        victim = f"the first refit ({explanation.setting})"
    else:
        victim = "the attacked victim"
    yield f"In {victim}, {is_flipped.sum()} of {explanation.is_scored.sum()} scored predictions flipped,"
    yield f"{newly_incorrect_count} of them from right to wrong and {newly_correct_count} from wrong to right:"


def _describe_transitions(explanation: RunExplanation, max_count: int) -> Iterator[str]:
    """Yield a line for each of the `max_count` most frequent pairs of clean and attacked class."""
    flipped_nodes = np.flatnonzero(explanation.is_flipped)
    clean_classes = explanation.clean_classes[flipped_nodes]
    attacked_classes = explanation.attacked_classes[flipped_nodes]
    transition_counts = Counter(zip(clean_classes.tolist(), attacked_classes.tolist(), strict=True))
    class_names = explanation.class_names
    for (clean_class, attacked_class), node_count in transition_counts.most_common(max_count):
        nodes = flipped_nodes[(clean_classes == clean_class) & (attacked_classes == attacked_class)]
        examples = ", ".join(explanation.node_ids[node] for node in nodes[:_MAX_EXAMPLES_PER_TRANSITION])
        yield f"  {node_count:>5}  {class_names[clean_class]} -> {class_names[attacked_class]}, such as {examples}"


def _describe_changes(explanation: RunExplanation, max_count: int) -> Iterator[str]:
    """Yield lines for the `max_count` changes with the most nearby flips, each with its affected nodes."""
    perturbation = explanation.perturbation
    is_flipped = explanation.is_flipped
    changes = explanation.select_top_changes(max_count)
    yield f"The {len(changes)} of {len(perturbation)} changes with the most flips around them:"
    for change_index, affected_nodes in changes:
        yield ""
        yield from perturbation.describe_change(change_index, explanation.clean_graph, explanation.node_ids)
        for node in sort_flipped_first(affected_nodes, is_flipped)[:_MAX_NODES_PER_CHANGE]:
            yield f"    {_describe_node(explanation, node)}"
        if len(affected_nodes) > _MAX_NODES_PER_CHANGE:
            yield f"    and {len(affected_nodes) - _MAX_NODES_PER_CHANGE} more"


def _describe_node(explanation: RunExplanation, node: int) -> str:
    """Return the id of `node`, its predicted class before and after the attack, its label and its status."""
    class_names = explanation.class_names
    clean_class = explanation.clean_classes[node]
    attacked_class = explanation.attacked_classes[node]
    prediction = class_names[clean_class]
    if attacked_class != clean_class:
        prediction += f" -> {class_names[attacked_class]}"
    label = explanation.labels[node]
    label_text = "no label" if label == UNLABELLED else f"label {class_names[label]}"
    if not explanation.is_scored[node]:
        status = "not scored"
    elif attacked_class != clean_class:
        status = "FLIPPED"
    else:
        status = "scored"
    return f"{explanation.node_ids[node]}: {prediction} ({label_text}; {status})"
