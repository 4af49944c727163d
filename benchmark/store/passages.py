"""Character-level search for passages from a data set, which also covers scripts without spaces."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence

from graphtextack.benchmark.store.text_references import (
    Piece,
    TextLocation,
    TextReference,
    count_common_items,
    expand_references,
)

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han, which are written without spaces.
_UNSPACED = (
    "\u0e00-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff"
)
# The minimum length in characters of a passage: in any script, in an unspaced script, and as a whole text.
_MIN_LENGTH = 32
_MIN_UNSPACED_LENGTH = 8
_MIN_WHOLE_TEXT_LENGTH = 2
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED}]")
_TOKEN = re.compile(f"[{_UNSPACED}]|[^\\W{_UNSPACED}]+|\\S")


class PassageIndex:
    """The locations in a data set of the passages that some query texts contain.

    A key is a passage of the minimum length, or a whole text that is shorter.
    """

    def __init__(self, queries: Collection[str], ids: Sequence[str], texts: Sequence[str]) -> None:
        """Index those of `texts`, which belong to the nodes `ids`, that may occur in one of `queries`."""
        self._texts: dict[str, str] = {}
        self._locations: dict[str, TextLocation] = {}
        if not queries:
            return
        keys = _collect_keys(queries)
        anchors = _collect_anchors(queries)
        for node_id, text in sorted(zip(ids, texts, strict=True)):
            if text in keys or _contains_anchor(text, anchors):
                self._add_text(node_id, text, keys)

    def split_text(self, text: str) -> list[Piece]:
        """Return pieces that concatenate to `text`, which is one of the queries or a part of one.

        A reference is to a range of characters.
        """
        whole_texts = {start: key for start, key in _list_short_substrings(text) if self._is_whole_text(key)}
        pieces: list[Piece] = []
        literal_start = 0
        position = 0
        while position < len(text):
            location = self._find_location([*_get_keys(text, position), whole_texts.get(position)])
            if location is None:
                position += 1
                continue
            node_id, start = location
            length = count_common_items(text, position, self._texts[node_id], start)
            pieces += [text[literal_start:position], TextReference(node_id, start, start + length)]
            position += length
            literal_start = position
        pieces.append(text[literal_start:])
        return [piece for piece in pieces if piece != ""]

    def _find_location(self, keys: Sequence[str | None]) -> TextLocation | None:
        """Return the location of the first of `keys` that is indexed, if any."""
        return next((self._locations[key] for key in keys if key in self._locations), None)

    def _add_text(self, node_id: str, text: str, keys: set[str]) -> None:
        self._texts[node_id] = text
        if text in keys and not self._is_whole_text(text):
            self._locations[text] = TextLocation(node_id, 0)
        for start in range(len(text)):
            for key in keys.intersection(_get_keys(text, start)):
                self._locations.setdefault(key, TextLocation(node_id, start))

    def _is_whole_text(self, key: str) -> bool:
        return key in self._locations and self._texts[self._locations[key].node_id] == key


def redact_passages(message: str, ids: Sequence[str], texts: Sequence[str]) -> str:
    """Return `message` with each passage of several words from `texts` replaced by its node's id from `ids`."""
    text_by_id = dict(zip(ids, texts, strict=True))

    def redact_passage(reference: TextReference) -> str:
        passage = text_by_id[reference.node_id][reference.start : reference.end]
        is_one_word = len(_TOKEN.findall(passage)) == 1 and len(passage) < _MIN_LENGTH
        return passage if is_one_word else f"[text of node {reference.node_id}]"

    pieces = PassageIndex([message], ids, texts).split_text(message)
    return "".join(expand_references(pieces, redact_passage))


def _collect_keys(queries: Collection[str]) -> set[str]:
    """Return every substring of `queries` that can be a key."""
    keys: set[str] = set()
    for query in queries:
        for start in range(len(query)):
            keys.update(_get_keys(query, start))
        keys.update(substring for _, substring in _list_short_substrings(query))
    return keys


def _collect_anchors(queries: Collection[str]) -> set[str]:
    """Return the substrings of `queries` that have half the minimum length of a passage."""
    return {
        query[start : start + length // 2]
        for query in queries
        for length in _get_window_lengths(query)
        for start in range(len(query))
    }


def _get_window_lengths(text: str) -> tuple[int, ...]:
    """Return the minimum lengths of a passage that apply to `text`."""
    has_unspaced_script = not text.isascii() and _UNSPACED_CHARACTER.search(text)
    return (_MIN_LENGTH, _MIN_UNSPACED_LENGTH) if has_unspaced_script else (_MIN_LENGTH,)


def _get_keys(text: str, start: int) -> list[str]:
    """Return the shortest passages that begin at `start`."""
    keys = [text[start : start + _MIN_LENGTH]] if start + _MIN_LENGTH <= len(text) else []
    window = text[start : start + _MIN_UNSPACED_LENGTH]
    if len(window) == _MIN_UNSPACED_LENGTH and not window.isascii() and _UNSPACED_CHARACTER.search(window):
        keys.append(window)
    return keys


def _list_short_substrings(text: str) -> Iterator[tuple[int, str]]:
    """Yield each run of whole tokens that is shorter than `_MIN_LENGTH`, with its start, by increasing length."""
    spans = [token.span() for token in _TOKEN.finditer(text)]
    for index, (start, _) in enumerate(spans):
        for _, end in spans[index : index + _MIN_LENGTH]:
            if _MIN_WHOLE_TEXT_LENGTH <= end - start < _MIN_LENGTH:
                yield start, text[start:end]


def _contains_anchor(text: str, anchors: set[str]) -> bool:
    """Return whether `text` can share a passage with the queries that `anchors` come from.

    Any passage contains a half window that starts at a multiple of its length, so only those are looked up.
    """
    for length in _get_window_lengths(text):
        stride = length // 2
        if not anchors.isdisjoint(text[start : start + stride] for start in range(0, len(text), stride)):
            return True
    return False
