"""Word-level text features, for attacks without access to the victim's encoder."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

from graphtextack.attacks.surrogate import Surrogate
from graphtextack.benchmark import View
from graphtextack.benchmark.graphs.arrays import Floats, Ints

STOP_WORDS: frozenset[str] = ENGLISH_STOP_WORDS
# Two or more letters of any script.
WORD_PATTERN = re.compile(r"[^\W\d_]{2,}")


@dataclass(frozen=True)
class BagOfWords:
    """Binary word features of a collection of texts.

    Attributes:
        vocabulary: The words that occur in the most texts, in descending order, without stop words.
        features: 1 where a text contains a word and otherwise 0, of shape (texts, words).
    """

    vocabulary: list[str]
    features: Floats

    @classmethod
    def from_texts(cls, texts: tuple[str, ...] | None, max_vocabulary_size: int = 500) -> BagOfWords:
        """Return the features of `texts` for a vocabulary of at most `max_vocabulary_size` words."""
        vectorizer = CountVectorizer(
            binary=True, stop_words="english", token_pattern=WORD_PATTERN.pattern, dtype=np.float32
        )
        occurrences = vectorizer.fit_transform(texts or ())
        document_frequencies = np.asarray(occurrences.sum(0))[0]
        word_indices = np.argsort(-document_frequencies, kind="stable")[:max_vocabulary_size]
        vocabulary = vectorizer.get_feature_names_out()[word_indices].tolist()
        return cls(vocabulary, occurrences[:, word_indices].toarray())


def predict_labels(view: View) -> Ints:
    """Return the class of each node of `view`, as predicted by a GCN surrogate.

    The surrogate's input is a bag of words or, if the graph has no texts, the graph's feature vectors.
    """
    graph = view.graph
    features = graph.x if graph.texts is None else BagOfWords.from_texts(graph.texts).features
    return Surrogate.fit_gcn(view, features).labels


def truncate_text(text: str, max_length: int) -> str:
    """Return at most `max_length` characters of `text`, cut at a space unless its first word is too long."""
    if len(text) <= max_length:
        return text
    complete_words = text[: max_length + 1].rpartition(" ")[0]
    return complete_words or text[:max_length]
