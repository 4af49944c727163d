"""Perturbations as JSON, with the data set's node ids and with references in place of its texts."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from rapidfuzz.distance import Levenshtein

from graphtextack.benchmark.contracts.perturbation import PERTURBATION_KINDS, Perturbation, TextEdit
from graphtextack.benchmark.runtime.errors import DataError
from graphtextack.benchmark.store.passages import PassageIndex
from graphtextack.benchmark.store.text_references import (
    Piece,
    TextReference,
    expand_references,
    replace_word_passages,
    restore_word_passages,
)


class _Span(NamedTuple):
    """A half-open range of characters in the original text, and the text that replaces it."""

    start: int
    end: int
    replacement: str


class PerturbationCodec:
    """Serialises perturbations of a graph whose nodes have `node_ids` and, unless it is None, `texts`."""

    def __init__(self, node_ids: Sequence[str], texts: Sequence[str] | None) -> None:
        self._node_ids = node_ids
        self._texts = texts or ()

    def serialize_perturbation(self, perturbation: Perturbation) -> str:
        """Return `perturbation` as compact JSON."""
        return json.dumps({perturbation.json_key: perturbation.to_json(self)}, separators=(",", ":"))

    def deserialize_perturbation(self, content: str) -> Perturbation:
        """Return the perturbation in the JSON `content`. Raises `DataError` if it does not fit the graph."""
        try:
            json_object = json.loads(content)
            for kind in PERTURBATION_KINDS:
                if kind.json_key in json_object:
                    return kind.from_json(json_object[kind.json_key], self)
            raise KeyError("nodes, flips or edits")
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise DataError(f"a stored perturbation does not fit its data set ({error!r})") from error

    def encode_node(self, node: int) -> str:
        """Return the id of the node index `node`."""
        return self._node_ids[node]

    def decode_node(self, node_id: str) -> int:
        """Return the node index of `node_id`. Raises `KeyError` if the graph has no such node."""
        return self._nodes_by_id[node_id]

    def encode_texts(self, texts: Iterable[str]) -> dict[str, Any]:
        """Return the stored form of each of `texts`: itself, or pieces if it has a passage from the data set.

        Passages of words are replaced first, and then passages of characters in the literal text that remains.
        """
        distinct_texts = set(texts)
        if not distinct_texts:
            return {}
        pieces_by_text: dict[str, list[Piece]] = {text: [text] for text in distinct_texts}
        pieces_by_text |= replace_word_passages(distinct_texts, self._node_ids, self._texts)
        stored_literals = self._encode_literals(chain.from_iterable(pieces_by_text.values()))
        stored_texts = {}
        for text, pieces in pieces_by_text.items():
            stored_pieces = [stored_literals[piece] if isinstance(piece, str) else piece for piece in pieces]
            stored_texts[text] = text if stored_pieces == [text] else stored_pieces
        return stored_texts

    def decode_text(self, stored_text: Any) -> Any:
        """Return the text for `stored_text`, a value of `encode_texts`. Anything but a list is returned as it is."""
        if not isinstance(stored_text, list):
            return stored_text
        pieces = [
            self._join_character_pieces(piece["characters"]) if isinstance(piece, dict) else piece
            for piece in stored_text
        ]
        return restore_word_passages(pieces, self._texts_by_id)

    def encode_edits(self, edits: Sequence[TextEdit]) -> list[Any]:
        """Return, for each of `edits`, its changed spans as (start, end, stored replacement)."""
        spans_by_edit = [_find_changed_spans(self._texts[edit.node], edit.text) for edit in edits]
        stored_texts = self.encode_texts(span.replacement for spans in spans_by_edit for span in spans)
        return [[(start, end, stored_texts[text]) for start, end, text in spans] for spans in spans_by_edit]

    def decode_edit(self, node: int, spans: Any) -> TextEdit:
        """Return the edit that applies `spans`, an item of `encode_edits`, to the text of `node`."""
        text = self._texts[node]
        for start, end, replacement in reversed(spans):
            text = text[:start] + self.decode_text(replacement) + text[end:]
        return TextEdit(node, text)

    @cached_property
    def _nodes_by_id(self) -> dict[str, int]:
        return {node_id: node for node, node_id in enumerate(self._node_ids)}

    @cached_property
    def _texts_by_id(self) -> dict[str, str]:
        return dict(zip(self._node_ids, self._texts, strict=False))

    def _encode_literals(self, pieces: Iterable[Piece]) -> dict[str, Any]:
        """Return the stored form of each literal in `pieces`: itself, or its pieces under `characters`."""
        literals = {piece for piece in pieces if isinstance(piece, str)}
        index = PassageIndex(literals, self._node_ids, self._texts)
        stored_literals: dict[str, Any] = {}
        for literal in literals:
            character_pieces = index.split_text(literal)
            has_reference = any(not isinstance(piece, str) for piece in character_pieces)
            stored_literals[literal] = {"characters": character_pieces} if has_reference else literal
        return stored_literals

    def _join_character_pieces(self, pieces: Sequence[Piece]) -> str:
        def read_characters(reference: TextReference) -> str:
            return self._texts_by_id[reference.node_id][reference.start : reference.end]

        return "".join(expand_references(pieces, read_characters))


def _find_changed_spans(original: str, edited: str) -> list[_Span]:
    """Return the spans of a minimal edit from `original` to `edited`, with adjacent spans merged."""
    spans: list[_Span] = []
    for tag, start, end, new_start, new_end in Levenshtein.opcodes(original, edited).as_list():
        if tag == "equal":
            continue
        replacement = edited[new_start:new_end]
        if spans and spans[-1].end == start:
            previous_span = spans.pop()
            spans.append(_Span(previous_span.start, end, previous_span.replacement + replacement))
        else:
            spans.append(_Span(start, end, replacement))
    return spans
