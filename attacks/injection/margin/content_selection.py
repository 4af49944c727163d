"""Content selection for `margin`, by queries alone.

A content's strength for a class is the victim's log-probability of that class, for an isolated node with that
content, minus the mean over all classes. A blend is a content that is strong for a class and also similar to
the nodes that it will be linked to.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from graphtextack.attacks.common.bag_of_words import WORD_PATTERN, truncate_text
from graphtextack.attacks.surrogate import center_features
from graphtextack.benchmark import NEW, NewNode, View
from graphtextack.benchmark.graphs.arrays import Floats, Ints
from graphtextack.benchmark.graphs.similarity import normalize_rows

# The index of a node to copy, or a text.
Content = int | str

_MIN_PROBABILITY = 1e-30
# The initial sample has at most this many nodes, and uses at most the remaining queries divided by the divisor.
_MAX_SAMPLE_SIZE = 20_000
_SAMPLE_QUERY_DIVISOR = 4
# A copied blend is a random one of this many most similar nodes.
_BLEND_CHOICE_COUNT = 2

# The hill climbing for a class's strongest text.
_CANDIDATE_WORD_COUNT = 40
_INITIAL_WORD_COUNT = 10
_HILL_CLIMBING_ROUNDS = 4
_VARIANTS_PER_ROUND = 16
# Added to a word's document frequency, to reduce the scores of rare words.
_FREQUENCY_SMOOTHING = 20

# A composed blend takes its words from the most similar third of its shortlist.
_SOURCE_NODE_DIVISOR = 3
_WORD_BLEND_PROBABILITY = 0.5
# Inclusive bounds on the numbers of words in a word blend, from the source nodes and from the class.
_MIN_SOURCE_WORD_COUNT = 4
_MAX_SOURCE_WORD_COUNT = 15
_MIN_CLASS_WORD_COUNT = 3
# A passage blend has this many words from the class, and as many from at most three source nodes together.
_PASSAGE_WORD_COUNT = 30
_MAX_PASSAGE_SOURCE_COUNT = 3


class _ContentVectors(NamedTuple):
    """A unit TF-IDF row per node and the word of each column; without texts, unit centred features and no words."""

    matrix: scipy.sparse.csr_array
    vocabulary: list[str]


def create_node(content: Content, neighbours: Sequence[int] | Ints) -> NewNode:
    """Return a new node with `content` and edges to `neighbours`."""
    if isinstance(content, str):
        return NewNode(neighbours, text=content)
    return NewNode(neighbours, copy_of=content)


def compute_log_probabilities(probabilities: Floats) -> Floats:
    """Return the logarithms of `probabilities`, clamped from below so that they are finite."""
    return np.log(np.maximum(probabilities, _MIN_PROBABILITY))


class CopiedContentSelector:
    """Selects contents among existing nodes. The constructor measures the strengths of a random sample of them.

    Args:
        view: The attacker's view, with query access.
        rng: The source of randomness.
    """

    def __init__(self, view: View, rng: np.random.Generator) -> None:
        self._view = view
        self._rng = rng
        sample_size = min(_MAX_SAMPLE_SIZE, view.oracle.remaining // _SAMPLE_QUERY_DIVISOR)
        self._sampled_nodes = np.sort(rng.permutation(view.graph.num_nodes)[:sample_size])
        self._sample_strengths = self.measure_strengths(self._sampled_nodes.tolist())

    def find_strongest_content(self, label: int) -> Content:
        """Return the sampled node with the largest strength for the class `label`."""
        return int(self._sampled_nodes[self._sample_strengths[:, label].argmax()])

    def create_blend(
        self, label: int, anchor_node: int, pool_nodes: Ints, shortlist_size: int
    ) -> tuple[Content, Ints]:
        """Select a node that is strong for the class `label` and similar to `anchor_node`.

        Returns:
            That node, and the `shortlist_size` nodes of `pool_nodes` that are most similar to it.
        """
        class_node = self._choose_class_node(label, anchor_node)
        return class_node, self._find_similar_nodes(class_node, pool_nodes, shortlist_size)

    def measure_strengths(self, contents: Sequence[Content]) -> Floats:
        """Query the oracle, and return the strengths of `contents`, of shape (contents, classes)."""
        isolated_nodes = [create_node(content, ()) for content in contents]
        probabilities = self._view.oracle.query(isolated_nodes, np.full((len(contents), 1), NEW)).values
        log_probabilities = compute_log_probabilities(probabilities)
        return log_probabilities - log_probabilities.mean(1, keepdims=True)

    def _choose_class_node(self, label: int, anchor_node: int) -> int:
        """Return one of the strongest sampled nodes for `label` that is similar to `anchor_node`."""
        class_size = max(1, len(self._sampled_nodes) // self._view.num_classes)
        class_nodes = self._sampled_nodes[np.argsort(-self._sample_strengths[:, label])[:class_size]]
        if len(class_nodes) > 1:
            class_nodes = class_nodes[class_nodes != anchor_node]
        return int(self._rng.choice(self._find_similar_nodes(anchor_node, class_nodes, _BLEND_CHOICE_COUNT)))

    def _find_similar_nodes(self, node: int, other_nodes: Ints, max_count: int) -> Ints:
        """Return at most `max_count` of `other_nodes`, in descending order of cosine similarity to `node`."""
        vectors = self._content_vectors.matrix
        similarities = vectors[other_nodes] @ vectors[[node]].toarray()[0]
        return other_nodes[np.argsort(-similarities, kind="stable")[:max_count]]

    @cached_property
    def _content_vectors(self) -> _ContentVectors:
        graph = self._view.graph
        if graph.texts is None:
            return _ContentVectors(scipy.sparse.csr_array(normalize_rows(center_features(graph.x))), [])
        vectorizer = TfidfVectorizer(
            stop_words="english", token_pattern=WORD_PATTERN.pattern, sublinear_tf=True, dtype=np.float32
        )
        matrix = scipy.sparse.csr_array(vectorizer.fit_transform(graph.texts))
        return _ContentVectors(matrix, vectorizer.get_feature_names_out().tolist())


class ComposedTextSelector(CopiedContentSelector):
    """Composes new texts from the words that correlate with a class's strength.

    Args:
        view: The attacker's view, with query access, of a graph with texts.
        rng: The source of randomness.
        max_text_length: The maximum length of a text, in characters.
    """

    def __init__(self, view: View, rng: np.random.Generator, max_text_length: int) -> None:
        super().__init__(view, rng)
        self._max_text_length = max_text_length
        self._words_by_label: dict[int, list[str]] = {}

    def find_strongest_content(self, label: int) -> Content:
        """Return the strongest text that hill climbing finds for the class `label`."""
        return self._join_words(self._get_class_words(label))

    def create_blend(
        self, label: int, anchor_node: int, pool_nodes: Ints, shortlist_size: int
    ) -> tuple[Content, Ints]:
        """Compose a text from words or passages of the class `label` and of nodes similar to `anchor_node`.

        Returns:
            That text, and the `shortlist_size` nodes of `pool_nodes` that are most similar to `anchor_node`.
        """
        shortlist = self._find_similar_nodes(anchor_node, pool_nodes, shortlist_size)
        source_nodes = shortlist[: max(1, shortlist_size // _SOURCE_NODE_DIVISOR)]
        if self._rng.random() < _WORD_BLEND_PROBABILITY:
            words = self._blend_words(label, source_nodes)
        else:
            words = self._blend_passages(label, anchor_node, source_nodes[:_MAX_PASSAGE_SOURCE_COUNT])
        return self._join_words(words), shortlist

    def _blend_words(self, label: int, source_nodes: Ints) -> list[str]:
        """Return words of the class `label` and the top TF-IDF words of `source_nodes`, in random order."""
        vectors, vocabulary = self._content_vectors
        source_word_count = self._rng.integers(_MIN_SOURCE_WORD_COUNT, _MAX_SOURCE_WORD_COUNT + 1)
        word_indices = np.argsort(-vectors[source_nodes].sum(0), kind="stable")[:source_word_count]
        source_words = [vocabulary[index] for index in word_indices]
        class_words = self._get_class_words(label)
        class_word_count = self._rng.integers(_MIN_CLASS_WORD_COUNT, _INITIAL_WORD_COUNT + 1)
        return self._rng.permutation(class_words[:class_word_count] + source_words).tolist()

    def _blend_passages(self, label: int, anchor_node: int, source_nodes: Ints) -> list[str]:
        """Return the first words of a text of the class `label`, then those of each of `source_nodes`."""
        texts = self._view.graph.texts or ()
        words = texts[self._choose_class_node(label, anchor_node)].split()[:_PASSAGE_WORD_COUNT]
        for node in source_nodes:
            words += texts[node].split()[: _PASSAGE_WORD_COUNT // len(source_nodes)]
        return words

    def _join_words(self, words: list[str]) -> str:
        return truncate_text(" ".join(words), self._max_text_length)

    def _get_class_words(self, label: int) -> list[str]:
        if label not in self._words_by_label:
            self._words_by_label[label] = self._search_class_words(label)
        return self._words_by_label[label]

    def _search_class_words(self, label: int) -> list[str]:
        """Maximise the strength of a word list for `label` by hill climbing."""
        candidate_words = self._find_correlated_words(label)
        best_words = candidate_words[:_INITIAL_WORD_COUNT]
        for _ in range(_HILL_CLIMBING_ROUNDS):
            variants = [best_words, *self._sample_variants(best_words, candidate_words)]
            strengths = self.measure_strengths([self._join_words(variant) for variant in variants])
            best_words = variants[strengths[:, label].argmax()]
        return best_words

    def _find_correlated_words(self, label: int) -> list[str]:
        """Return the words whose presence in the sampled texts correlates most with the strength for `label`."""
        vectors, vocabulary = self._content_vectors
        occurrences = (vectors[self._sampled_nodes] > 0).astype(np.float32)
        strengths = self._sample_strengths[:, label]
        covariances = occurrences.T @ (strengths - strengths.mean())
        scores = covariances / np.sqrt(occurrences.sum(0) + _FREQUENCY_SMOOTHING)
        return [vocabulary[index] for index in np.argsort(-scores, kind="stable")[:_CANDIDATE_WORD_COUNT]]

    def _sample_variants(self, words: list[str], candidate_words: list[str]) -> list[list[str]]:
        """Return copies of `words`, each with one of `candidate_words` inserted or substituted at random."""
        positions = self._rng.integers(len(words), size=_VARIANTS_PER_ROUND)
        word_indices = self._rng.integers(len(candidate_words), size=_VARIANTS_PER_ROUND)
        # 0 for an insertion, and 1 for a substitution.
        removed_counts = self._rng.integers(2, size=_VARIANTS_PER_ROUND)
        return [
            [*words[:position], candidate_words[word_index], *words[position + removed_count :]]
            for position, word_index, removed_count in zip(
                positions, word_indices, removed_counts, strict=True
            )
        ]
