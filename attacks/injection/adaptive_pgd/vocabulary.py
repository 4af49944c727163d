"""The items of which a discrete content consists: words for a text, or one original node for a copy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from graphtextack.attacks.common.bag_of_words import WORD_PATTERN, truncate_text
from graphtextack.attacks.surrogate import center_features
from graphtextack.benchmark import NewNode
from graphtextack.benchmark.graphs.arrays import Floats, Ints


class Vocabulary(Protocol):
    """A set of items, and the victim's features for a sequence of them.

    Attributes:
        item_vectors: Shape (vocabulary_size, feature_count). The centred features of each item alone.
        item_count: The number of items in one content.
    """

    item_vectors: Floats
    item_count: int

    def encode_items(self, items: Ints) -> Floats:
        """Return the victim's features for each row of `items`, of shape (row_count, item_count)."""

    def create_node(self, neighbours: Ints, items: Ints) -> NewNode:
        """Return the new node with edges to `neighbours`, and the content `items`, of shape (item_count,)."""


class NodeVocabulary:
    """The original nodes, with their `features`. A content is a copy of one of them."""

    item_count = 1

    def __init__(self, features: Floats) -> None:
        self._features = features
        self.item_vectors = center_features(features)

    def encode_items(self, items: Ints) -> Floats:
        """Return the features of the node in each row of `items`."""
        return self._features[items[:, 0]]

    def create_node(self, neighbours: Ints, items: Ints) -> NewNode:
        """Return a copy of the node in `items`, with edges to `neighbours`."""
        return NewNode(neighbours, copy_of=int(items[0]))


class WordVocabulary:
    """Words, each of which is encoded once. A content is a text of `item_count` of them.

    Args:
        words: The vocabulary.
        encode_texts: The victim's encoder.
        item_count: The number of words in a text.
        max_text_length: The number of characters at which a text is truncated.
    """

    def __init__(
        self,
        words: list[str],
        encode_texts: Callable[[Sequence[str]], Floats],
        item_count: int,
        max_text_length: int,
    ) -> None:
        self._words = words
        self._encode_texts = encode_texts
        self._max_text_length = max_text_length
        self.item_count = item_count
        self.item_vectors = center_features(encode_texts(words))

    def encode_items(self, items: Ints) -> Floats:
        """Return the encoding of the text of each row of `items`."""
        return self._encode_texts([self._join_words(row) for row in items])

    def create_node(self, neighbours: Ints, items: Ints) -> NewNode:
        """Return a node with the text of `items`, and with edges to `neighbours`."""
        return NewNode(neighbours, text=self._join_words(items))

    def _join_words(self, items: Ints) -> str:
        return truncate_text(" ".join(self._words[index] for index in items), self._max_text_length)


def find_frequent_words(texts: Sequence[str], max_word_count: int) -> list[str]:
    """Return at most `max_word_count` words, other than stop words, in descending order of their count of `texts`."""
    vectorizer = CountVectorizer(binary=True, stop_words="english", token_pattern=WORD_PATTERN.pattern)
    if not any(map(vectorizer.build_analyzer(), texts)):
        return []
    text_counts = np.asarray(vectorizer.fit_transform(texts).sum(0))[0]
    word_indices = np.argsort(-text_counts, kind="stable")[:max_word_count]
    return vectorizer.get_feature_names_out()[word_indices].tolist()
