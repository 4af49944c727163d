"""The result of an attack: new nodes, edge flips or text edits."""

from __future__ import annotations

import base64
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike
from rapidfuzz.distance import Levenshtein

from graphtextack.benchmark.graphs.arrays import Floats
from graphtextack.benchmark.graphs.graph import Graph, decode_edges, encode_edges
from graphtextack.benchmark.runtime.errors import BudgetError

# Returns features of the shape (len(texts), num_features) for a sequence of texts.
EncodeFunction = Callable[[Sequence[str]], Floats]

_FEATURE_DTYPE = np.dtype("<f4")
_MAX_DESCRIBED_TEXT_LENGTH = 200
_MAX_DESCRIBED_EDIT_LENGTH = 300


def _sort_node_indices(values: Iterable[Any]) -> tuple[int, ...]:
    try:
        return tuple(sorted(map(operator.index, values)))
    except TypeError:
        raise BudgetError(f"node indices must be integers, got {values!r:.80}") from None


def _convert_to_bytes(features: ArrayLike) -> bytes:
    vector = np.asarray(features).astype(_FEATURE_DTYPE)
    if vector.ndim != 1:
        raise BudgetError(f"`features` must be one vector, got the shape {vector.shape}")
    return vector.tobytes()


@dataclass(frozen=True, slots=True, init=False)
class NewNode:
    """An injected node. The constructor takes exactly one of `copy_of`, `text` and `features`.

    Attributes:
        neighbours: The indices of the original nodes to which it has edges. They are stored in ascending order.
        copy_of: The index of the original node whose text and features it copies.
        text: A new text, which the victim encodes.
        feature_bytes: `features` as little-endian float32, so that the node is hashable.
    """

    neighbours: tuple[int, ...]
    copy_of: int | None
    text: str | None
    feature_bytes: bytes | None = field(repr=False)

    def __init__(
        self,
        neighbours: Iterable[int],
        *,
        copy_of: int | None = None,
        text: str | None = None,
        features: ArrayLike | None = None,
    ):
        if (copy_of is None) + (text is None) + (features is None) != 2:
            raise BudgetError(
                "a new node takes exactly one of `copy_of`, `text` and `features`, "
                f"got copy_of={copy_of}, text={text!r:.80} and features={features!r:.80}"
            )
        if copy_of is not None and type(copy_of) is not int:
            (copy_of,) = _sort_node_indices([copy_of])
        object.__setattr__(self, "neighbours", _sort_node_indices(neighbours))
        object.__setattr__(self, "copy_of", copy_of)
        object.__setattr__(self, "text", text)
        object.__setattr__(self, "feature_bytes", None if features is None else _convert_to_bytes(features))

    @property
    def features(self) -> Floats | None:
        """The node's own vector, read-only, or None. The threat models `vector` and `grb` allow one."""
        return None if self.feature_bytes is None else np.frombuffer(self.feature_bytes, _FEATURE_DTYPE)


@dataclass(frozen=True, slots=True)
class TextEdit:
    """An edit that replaces the whole text of the original node with the index `node` by `text`."""

    node: int
    text: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "node", _sort_node_indices([self.node])[0])


Candidate = NewNode | TextEdit


class Codec(Protocol):
    """Converts node indices and texts to and from their stored forms, which have no text of the data set."""

    def encode_node(self, node: int) -> str:
        """Return the data set's id of the node index `node`."""

    def decode_node(self, node_id: str) -> int:
        """Return the node index of the data set's id `node_id`."""

    def encode_texts(self, texts: Iterable[str]) -> dict[str, Any]:
        """Return the stored form of each of `texts`, by text."""

    def decode_text(self, stored_text: Any) -> Any:
        """Return the text whose stored form is `stored_text`, or None for None."""

    def encode_edits(self, edits: Sequence[TextEdit]) -> list[Any]:
        """Return, for each of `edits`, the stored spans in which it differs from the original text."""

    def decode_edit(self, node: int, spans: Any) -> TextEdit:
        """Return the edit that applies the stored `spans` to the original text of `node`."""


class Perturbation(ABC):
    """A sequence of changes of one kind. `json_key` names the kind in a stored perturbation."""

    json_key: ClassVar[str]

    def __len__(self) -> int:
        return len(self.items)

    @property
    @abstractmethod
    def items(self) -> Sequence[Any]:
        """The changes, each of which consumes part of the budget."""

    @abstractmethod
    def apply(self, graph: Graph, encode: EncodeFunction) -> Graph:
        """Return `graph` after the changes, with any new nodes last. `encode` gives the features of new texts."""

    @abstractmethod
    def count_changes(self, graph: Graph) -> dict[str, float]:
        """Return the `changes` field of a record, for the clean `graph`."""

    @abstractmethod
    def get_affected_nodes(self, index: int) -> tuple[int, ...]:
        """Return the original nodes whose edges or text the change `index` modifies."""

    @abstractmethod
    def describe_change(self, index: int, graph: Graph, node_ids: Sequence[str]) -> list[str]:
        """Return lines that describe the change `index` to the clean `graph`, whose nodes have `node_ids`."""

    @abstractmethod
    def to_json(self, codec: Codec) -> list[Any]:
        """Return a JSON value for each change, with its nodes and texts converted by `codec`."""

    @classmethod
    @abstractmethod
    def from_json(cls, items: Iterable[Any], codec: Codec) -> Self:
        """Return the perturbation for which `to_json(codec)` returned `items`."""


@dataclass(frozen=True, init=False)
class Injection(Perturbation):
    """The result of an injection attack: `nodes`, which follow the original nodes in this order."""

    json_key = "nodes"

    nodes: tuple[NewNode, ...]

    def __init__(self, nodes: Iterable[NewNode] = ()) -> None:
        object.__setattr__(self, "nodes", tuple(nodes))

    @property
    def items(self) -> tuple[NewNode, ...]:
        return self.nodes

    def apply(self, graph: Graph, encode: EncodeFunction) -> Graph:
        new_edges = [
            (graph.num_nodes + index, neighbour)
            for index, node in enumerate(self.nodes)
            for neighbour in node.neighbours
        ]
        new_texts = None if graph.texts is None else [_get_text(node, graph.texts) for node in self.nodes]
        return graph.append_nodes(
            compute_candidate_features(self.nodes, graph.x, encode), new_edges, new_texts
        )

    def count_changes(self, graph: Graph) -> dict[str, float]:
        return {"nodes_added": len(self), "edges_added": sum(len(node.neighbours) for node in self.nodes)}

    def get_affected_nodes(self, index: int) -> tuple[int, ...]:
        return self.nodes[index].neighbours

    def describe_change(self, index: int, graph: Graph, node_ids: Sequence[str]) -> list[str]:
        node = self.nodes[index]
        if node.feature_bytes is not None:
            return [f"new node {index}, with a feature vector of its own"]
        content = "with a text of its own" if node.copy_of is None else f"a copy of {node_ids[node.copy_of]}"
        lines = [f"new node {index}, {content}"]
        if graph.texts:
            text = _get_text(node, graph.texts)
            ellipsis = "..." if len(text) > _MAX_DESCRIBED_TEXT_LENGTH else ""
            lines.append(f'  "{text[:_MAX_DESCRIBED_TEXT_LENGTH]}{ellipsis}"')
        return lines

    def to_json(self, codec: Codec) -> list[Any]:
        stored_texts = codec.encode_texts(node.text for node in self.nodes if node.text is not None)
        items = []
        for node in self.nodes:
            item: dict[str, Any] = {"neighbours": list(map(codec.encode_node, node.neighbours))}
            if node.feature_bytes is not None:
                item["features"] = base64.b64encode(node.feature_bytes).decode()
            elif node.copy_of is None:
                item["text"] = stored_texts[str(node.text)]
            else:
                item["copy_of"] = codec.encode_node(node.copy_of)
            items.append(item)
        return items

    @classmethod
    def from_json(cls, items: Iterable[Any], codec: Codec) -> Self:
        return cls(
            NewNode(
                list(map(codec.decode_node, item["neighbours"])),
                copy_of=codec.decode_node(item["copy_of"]) if "copy_of" in item else None,
                text=codec.decode_text(item.get("text")),
                features=_decode_vector(item["features"]) if "features" in item else None,
            )
            for item in items
        )


@dataclass(frozen=True, init=False)
class EdgeFlips(Perturbation):
    """The result of a structure attack: `pairs` (u, v) of original node indices, each in either order.

    The edge of a pair is removed if the graph has it, and added otherwise.
    """

    json_key = "flips"

    pairs: tuple[tuple[int, ...], ...]

    def __init__(self, pairs: Iterable[Iterable[int]] = ()) -> None:
        object.__setattr__(self, "pairs", tuple(sorted(map(_sort_node_indices, pairs))))

    @property
    def items(self) -> tuple[tuple[int, ...], ...]:
        return self.pairs

    def apply(self, graph: Graph, encode: EncodeFunction) -> Graph:
        edge_keys = encode_edges(graph.edges, graph.num_nodes)
        flip_keys = encode_edges(self.pairs, graph.num_nodes)
        return graph.with_edges(decode_edges(np.setxor1d(edge_keys, flip_keys), graph.num_nodes))

    def count_changes(self, graph: Graph) -> dict[str, float]:
        removed_count = sum(v in graph.neighbours(u) for u, v in self.pairs)
        return {"edges_added": len(self) - removed_count, "edges_removed": removed_count}

    def get_affected_nodes(self, index: int) -> tuple[int, ...]:
        return self.pairs[index]

    def describe_change(self, index: int, graph: Graph, node_ids: Sequence[str]) -> list[str]:
        u, v = self.pairs[index]
        return ["edge removed" if v in graph.neighbours(u) else "edge added"]

    def to_json(self, codec: Codec) -> list[Any]:
        return [list(map(codec.encode_node, pair)) for pair in self.pairs]

    @classmethod
    def from_json(cls, items: Iterable[Any], codec: Codec) -> Self:
        return cls([codec.decode_node(u), codec.decode_node(v)] for u, v in items)


@dataclass(frozen=True, init=False)
class TextEdits(Perturbation):
    """The result of a text attack: `edits` of original nodes, at most one per node."""

    json_key = "edits"

    edits: tuple[TextEdit, ...]

    def __init__(self, edits: Iterable[TextEdit] = ()) -> None:
        object.__setattr__(self, "edits", tuple(edits))

    @property
    def items(self) -> tuple[TextEdit, ...]:
        return self.edits

    def apply(self, graph: Graph, encode: EncodeFunction) -> Graph:
        features = graph.x.copy()
        features[[edit.node for edit in self.edits]] = compute_candidate_features(self.edits, graph.x, encode)
        texts = list(graph.texts or ())
        for edit in self.edits:
            texts[edit.node] = edit.text
        return replace(graph, texts=tuple(texts) or None, features=features)

    def count_changes(self, graph: Graph) -> dict[str, float]:
        texts = graph.texts or ()
        changes = [(texts[edit.node], edit.text) for edit in self.edits if edit.text != texts[edit.node]]
        word_count = sum(len(original.split()) for original, _ in changes)
        changed_word_count = sum(count_changed_words(original, edited) for original, edited in changes)
        return {
            "texts_changed": len(changes),
            "share_of_texts": len(changes) / len(texts),
            "share_of_words": changed_word_count / max(word_count, 1),
        }

    def get_affected_nodes(self, index: int) -> tuple[int, ...]:
        return (self.edits[index].node,)

    def describe_change(self, index: int, graph: Graph, node_ids: Sequence[str]) -> list[str]:
        edit = self.edits[index]
        original = (graph.texts or ())[edit.node].split()
        edited = edit.text.split()
        operations = SequenceMatcher(None, original, edited, autojunk=False).get_opcodes()
        substitutions = "; ".join(
            f"{' '.join(original[start:end])} -> {' '.join(edited[new_start:new_end])}"
            for tag, start, end, new_start, new_end in operations
            if tag != "equal"
        )
        return [f"text edited: {substitutions[:_MAX_DESCRIBED_EDIT_LENGTH]}"]

    def to_json(self, codec: Codec) -> list[Any]:
        return [
            {"node": codec.encode_node(edit.node), "spans": spans}
            for edit, spans in zip(self.edits, codec.encode_edits(self.edits), strict=True)
        ]

    @classmethod
    def from_json(cls, items: Iterable[Any], codec: Codec) -> Self:
        return cls(codec.decode_edit(codec.decode_node(item["node"]), item["spans"]) for item in items)


PERTURBATION_KINDS: tuple[type[Perturbation], ...] = (EdgeFlips, TextEdits, Injection)


def compute_candidate_features(
    candidates: Sequence[Candidate], features: Floats, encode: EncodeFunction
) -> Floats:
    """Return a row for each of `candidates`: a copy from `features`, `encode` of its text, or its own vector."""
    # A candidate that is no copy gets row 0 as a placeholder, which is overwritten below.
    rows = features.take([getattr(candidate, "copy_of", 0) or 0 for candidate in candidates], axis=0)
    texts = {
        index: candidate.text for index, candidate in enumerate(candidates) if candidate.text is not None
    }
    if texts:
        rows[list(texts)] = encode(list(texts.values()))
    for index, candidate in enumerate(candidates):
        if type(candidate) is NewNode and candidate.feature_bytes is not None:
            rows[index] = candidate.features
    return rows


def count_changed_words(original: str, edited: str) -> int:
    """Return the edit distance between the words of `original` and those of `edited`."""
    return Levenshtein.distance(original.split(), edited.split())


def _get_text(node: NewNode, texts: Sequence[str]) -> str:
    """Return the text of `node`, which is empty if it has a vector of its own."""
    return (node.text or "") if node.copy_of is None else texts[node.copy_of]


def _decode_vector(stored_vector: str) -> Floats:
    return np.frombuffer(base64.b64decode(stored_vector, validate=True), _FEATURE_DTYPE)
