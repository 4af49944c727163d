"""A small synthetic graph for the conformance checks."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphtextack.benchmark.graphs.arrays import Floats, Ints
from graphtextack.benchmark.graphs.splits import SPLIT_PARTS

# The characteristic words of each class.
TOPICS = {
    "cooking": ["flour", "butter", "oven", "sauce", "onion", "pepper", "bread", "roast", "sugar", "garlic"],
    "sailing": ["mast", "harbour", "anchor", "tide", "deck", "sail", "wind", "rope", "boat", "wave"],
    "singing": ["choir", "tenor", "melody", "verse", "chorus", "pitch", "opera", "voice", "song", "rhythm"],
}
_NEUTRAL_WORDS = [
    "the",
    "and",
    "with",
    "often",
    "good",
    "new",
    "people",
    "day",
    "long",
    "small",
    "work",
    "place",
]
WORDS = _NEUTRAL_WORDS + [word for words in TOPICS.values() for word in words]

_CLASS_NAMES = list(TOPICS)
_CLASS_COUNT = len(TOPICS)

# The first nodes are isolated, and the next one is a hub with an edge to every sixth node.
_ISOLATED_NODE_COUNT = 3
_HUB_NODE = _ISOLATED_NODE_COUNT
_HUB_STRIDE = 6
_SAMPLED_PAIRS_PER_NODE = 6
_INTER_CLASS_EDGE_PROBABILITY = 0.06

_FEATURE_COUNT = 12
_CLASS_SIGNAL = 0.35
_NOISE_STD = 0.25

# A text is drawn from `WORDS` and this many more copies of its class's words.
_TOPIC_WORD_COPIES = 3
_MIN_WORD_COUNT = 10
_MAX_WORD_COUNT = 15


def create_synthetic_columns(nodes: int = 150, seed: int = 0, text: bool = False) -> dict[str, Any]:
    """Return the keyword arguments of `LabelledGraph.assemble` for a graph with one community per class.

    The graph has three classes, a hub, isolated nodes and a 20/20/60 split.

    Args:
        nodes: The number of nodes.
        seed: The seed of the edges and the content.
        text: Whether the nodes have texts, and not feature vectors. Either is correlated with the class.
    """
    rng = np.random.default_rng(seed)
    classes = np.arange(nodes) % _CLASS_COUNT
    labels = [_CLASS_NAMES[class_index] for class_index in classes]
    columns: dict[str, Any] = {
        "ids": [f"n{node}" for node in range(nodes)],
        "labels": labels,
        "edges": _draw_edges(classes, rng),
        "parts": [_get_split_part(node, nodes) for node in range(nodes)],
    }
    if text:
        columns["texts"] = [_draw_text(label, rng) for label in labels]
    else:
        columns["features"] = _draw_features(classes, rng)
    return columns


def shuffle_test_labels(columns: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of `columns` in which the labels of the test nodes are permuted."""
    test_rows = [row for row, part in enumerate(columns["parts"]) if part == "test"]
    labels = np.array(columns["labels"])
    labels[test_rows] = np.random.default_rng(0).permutation(labels[test_rows])
    return columns | {"labels": labels.tolist()}


def _draw_edges(classes: Ints, rng: np.random.Generator) -> Ints:
    node_count = len(classes)
    us, vs = rng.integers(_ISOLATED_NODE_COUNT, node_count, size=(2, _SAMPLED_PAIRS_PER_NODE * node_count))
    is_edge = (classes[us] == classes[vs]) | (rng.random(len(us)) < _INTER_CLASS_EDGE_PROBABILITY)
    hub_edges = [(_HUB_NODE, node) for node in range(_HUB_STRIDE, node_count, _HUB_STRIDE)]
    return np.concatenate([np.stack([us[is_edge], vs[is_edge]], axis=1), hub_edges])


def _get_split_part(node: int, node_count: int) -> str:
    """Return "train" for the first fifth of the nodes, "validation" for the second, and "test" for the rest."""
    quintile = 5 * node // node_count
    return SPLIT_PARTS[min(quintile, len(SPLIT_PARTS) - 1)]


def _draw_features(classes: Ints, rng: np.random.Generator) -> Floats:
    class_means = _CLASS_SIGNAL * np.eye(_CLASS_COUNT, _FEATURE_COUNT)
    return class_means[classes] + _NOISE_STD * rng.normal(size=(len(classes), _FEATURE_COUNT))


def _draw_text(label: str, rng: np.random.Generator) -> str:
    vocabulary = TOPICS[label] * _TOPIC_WORD_COPIES + WORDS
    word_count = rng.integers(_MIN_WORD_COUNT, _MAX_WORD_COUNT + 1)
    return " ".join(rng.choice(vocabulary, word_count))
