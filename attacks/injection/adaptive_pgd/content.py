"""The interface between the search and the kinds of content: vectors, texts and copies."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import torch

from graphtextack.attacks.injection.adaptive_pgd.layout import Layout
from graphtextack.attacks.injection.adaptive_pgd.objective import LayoutObjective
from graphtextack.benchmark import NewNode
from graphtextack.benchmark.graphs.arrays import Ints


@dataclass(frozen=True)
class Content:
    """The content of all new nodes.

    Attributes:
        vectors: Shape (new_node_count, feature_count). The features that the victim receives.
        items: Shape (new_node_count, item_count). The vocabulary indices of a discrete content, or else None.
    """

    vectors: torch.Tensor
    items: Ints | None = None


class ContentOptimizer(Protocol):
    """Optimises one kind of content for fixed edges."""

    def create_content(
        self, objective: LayoutObjective, guidance: float, previous: Content | None, new_nodes: Ints
    ) -> Content:
        """Return an initial content for `objective`.

        Args:
            objective: The objective for the current edges.
            guidance: The initial preference for the layout's target classes, as `Smoothing` defines it.
            previous: The content from which the nodes other than `new_nodes` start. None if there are none.
            new_nodes: The new nodes whose edges have changed.
        """

    def refine_content(self, objective: LayoutObjective, content: Content) -> Content:
        """Return `content` after one more round of optimisation of `objective`."""

    def create_nodes(self, layout: Layout, content: Content) -> list[NewNode]:
        """Return the new nodes with the edges of `layout` and with `content`."""
