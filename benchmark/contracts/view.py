"""The data and the access to the victim that an attack receives."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from graphtextack.benchmark.runtime.errors import AccessError

if TYPE_CHECKING:
    import torch

    from graphtextack.benchmark.contracts.attack import Access
    from graphtextack.benchmark.contracts.perturbation import EncodeFunction
    from graphtextack.benchmark.encoders.encoder import Encoder
    from graphtextack.benchmark.graphs.arrays import Floats, Ints
    from graphtextack.benchmark.graphs.graph import Graph
    from graphtextack.benchmark.oracle.oracle import Oracle


@dataclass(frozen=True)
class EmbeddingAccess:
    """The victim's `features` of the original nodes, and the function `encode` that computes them for any texts."""

    features: Floats
    encode: EncodeFunction


@dataclass(frozen=True)
class WhiteBoxAccess:
    """What an attack with the access `gradients` receives.

    Attributes:
        model: A copy of the whole victim, with its defense, whose `forward(x, edge_index)` returns logits for
            any graph. `edge_index` has both directions of each edge, in any order. The logits are exact, and
            their gradient with respect to `x` is that of a smooth approximation of the defense.
        encoder: A copy of the victim's encoder, or None in a graph without text.
        features: The victim's features of the original nodes, with shape (num_nodes, num_features).
    """

    model: torch.nn.Module
    encoder: Encoder | None
    features: Floats

    @property
    def is_straight_through(self) -> bool:
        """Whether the defense's filter has no relaxation, so that `model` treats its output graph as a constant."""
        return getattr(self.model, "is_straight_through", False)

    def compute_edge_log_weights(self, x: torch.Tensor, edge_index: torch.Tensor) -> torch.Tensor | None:
        """Return a smooth logarithm of the weight that the defense gives each column of `edge_index`, given `x`.

        It is finite, and has a gradient also for a removed edge. The result is None if the victim does not
        weight or remove edges, or if its form is straight-through.
        """
        compute_log_weights = getattr(self.model, "compute_edge_log_weights", None)
        return None if compute_log_weights is None else compute_log_weights(x, edge_index)


@dataclass(frozen=True)
class View:
    """An attack's input. It has no labels other than those of the training nodes.

    `oracle`, `embeddings`, `embed` and `white_box` raise `AccessError` unless the attack declares their access.
    This detects mistakes; it is not a security boundary.

    Attributes:
        graph: The clean graph, read-only. It has texts, or features if the data set has no text.
        num_classes: The number of classes.
        train_nodes: The indices of the training nodes, with shape (train_count,).
        train_labels: Their class indices, with shape (train_count,).
        scored_nodes: The indices of the test nodes, on which the victim's accuracy is measured.
        device: The torch device of the run, such as "cpu" or "cuda".
    """

    graph: Graph
    num_classes: int
    train_nodes: Ints
    train_labels: Ints
    scored_nodes: Ints
    device: str
    # For each declared access, a function that creates its object on first use.
    _access_factories: Mapping[Access, Callable[[], Any]] = field(repr=False)
    _access_objects: dict[Access, Any] = field(default_factory=dict, repr=False)

    @property
    def oracle(self) -> Oracle:
        """The query interface to the victim. Requires the access `queries`."""
        return self._get_access("queries")

    @property
    def embeddings(self) -> Floats:
        """The victim's features, with shape (num_nodes, num_features). Requires the access `embeddings`."""
        return self._get_access("embeddings").features

    def embed(self, texts: Sequence[str]) -> Floats:
        """Return the victim's features for `texts`, with shape (len(texts), num_features).

        Requires the access `embeddings`. Raises `ConfigError` in a graph without text.
        """
        return self._get_access("embeddings").encode(texts)

    @property
    def white_box(self) -> WhiteBoxAccess:
        """The victim's model, encoder and features. Requires the access `gradients`."""
        return self._get_access("gradients")

    @property
    def node_ids(self) -> tuple[str, ...]:
        """The data set's id of each node. Requires the access `node_ids`, because ids can reveal labels."""
        return self._get_access("node_ids")

    @property
    def used_access(self) -> tuple[Access, ...]:
        """The kinds of access that the attack has used so far, in alphabetical order."""
        return tuple(sorted(self._access_objects))

    def _get_access(self, access: Access) -> Any:
        if access not in self._access_objects:
            if access not in self._access_factories:
                raise AccessError(
                    f"the attack uses {access} without declaring it; add {access!r} to its `access`"
                )
            self._access_objects[access] = self._access_factories[access]()
        return self._access_objects[access]
