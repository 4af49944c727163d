"""Replacement of word sequences from a data set by references, so that an attack's text can be shared."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

# This many consecutive words that also occur in a text of the data set are a passage.
_MIN_WORD_COUNT = 5

_NGram = tuple[str, ...]


class TextReference(NamedTuple):
    """The half-open range from `start` to `end` of the words, or the characters, in the text of a node."""

    node_id: str
    start: int
    end: int


class TextLocation(NamedTuple):
    """The index `start` of a word, or a character, in the text of a node."""

    node_id: str
    start: int


# Literal text, or a reference to a text of the data set. In JSON, a reference is a list of three items.
Piece = str | TextReference


def replace_word_passages(
    queries: set[str], ids: Sequence[str], texts: Sequence[str]
) -> dict[str, list[Piece]]:
    """Split each of `queries` that contains a passage from `texts`, which belong to the nodes `ids`.

    Returns the pieces of those queries, with references to ranges of words. `restore_word_passages` is the
    inverse.
    """
    query_ngrams = {ngram for query in queries for ngram in _list_ngrams(query.split(" "))}
    if not query_ngrams:
        return {}
    index = _NGramIndex(query_ngrams, ids, texts)
    pieces_by_query = {}
    for query in queries:
        # Only spaces separate a query's words, so that joining them restores it exactly.
        pieces = list(index.split_words(query.split(" ")))
        if any(isinstance(piece, TextReference) for piece in pieces):
            pieces_by_query[query] = _merge_literals(pieces)
    return pieces_by_query


def restore_word_passages(pieces: Sequence[Piece], text_by_id: Mapping[str, str]) -> str:
    """Return `pieces` joined by spaces, with each reference replaced by its words from `text_by_id`."""

    def read_words(reference: TextReference) -> str:
        return " ".join(text_by_id[reference.node_id].split()[reference.start : reference.end])

    return " ".join(expand_references(pieces, read_words))


def expand_references(pieces: Sequence[Piece], expand_reference: Callable[[TextReference], str]) -> list[str]:
    """Return `pieces` with `expand_reference` applied to each reference, which may be a list from JSON."""
    return [piece if isinstance(piece, str) else expand_reference(TextReference(*piece)) for piece in pieces]


def count_common_items(
    first: Sequence[str], first_start: int, second: Sequence[str], second_start: int
) -> int:
    """Return the length of the common prefix of `first[first_start:]` and `second[second_start:]`."""
    max_count = min(len(first) - first_start, len(second) - second_start)
    common_count = 0
    while (
        common_count < max_count and first[first_start + common_count] == second[second_start + common_count]
    ):
        common_count += 1
    return common_count


class _NGramIndex:
    """The first location, in the order of node ids, of each of some n-grams in a data set."""

    def __init__(self, ngrams: set[_NGram], ids: Sequence[str], texts: Sequence[str]) -> None:
        self._locations: dict[_NGram, TextLocation] = {}
        self._words_by_id: dict[str, list[str]] = {}
        for node_id, text in zip(ids, texts, strict=True):
            words = text.split()
            if ngrams.isdisjoint(_list_ngrams(words)):
                continue
            self._words_by_id[node_id] = words
            for start, ngram in enumerate(_list_ngrams(words)):
                if ngram in ngrams:
                    location = TextLocation(node_id, start)
                    self._locations[ngram] = min(self._locations.get(ngram, location), location)

    def split_words(self, words: list[str]) -> Iterator[Piece]:
        """Yield a reference for each passage in `words`, extended as far as it matches, and each other word."""
        position = 0
        while position < len(words):
            location = self._locations.get(tuple(words[position : position + _MIN_WORD_COUNT]))
            if location is None:
                yield words[position]
                position += 1
                continue
            node_id, start = location
            word_count = count_common_items(words, position, self._words_by_id[node_id], start)
            yield TextReference(node_id, start, start + word_count)
            position += word_count


def _list_ngrams(words: list[str]) -> Iterator[_NGram]:
    return zip(*(words[start:] for start in range(_MIN_WORD_COUNT)), strict=False)


def _merge_literals(pieces: Sequence[Piece]) -> list[Piece]:
    """Join the consecutive literal words in `pieces`."""
    merged_pieces: list[Piece] = []
    for is_literal, group in groupby(pieces, lambda piece: isinstance(piece, str)):
        if is_literal:
            merged_pieces.append(" ".join(map(str, group)))
        else:
            merged_pieces.extend(group)
    return merged_pieces
