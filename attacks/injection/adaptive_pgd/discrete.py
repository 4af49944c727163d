"""Gradient-guided search over discrete contents: texts and copies."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import torch

from graphtextack.attacks.injection.adaptive_pgd.content import Content
from graphtextack.attacks.injection.adaptive_pgd.layout import Layout
from graphtextack.attacks.injection.adaptive_pgd.objective import FlipObjective, LayoutObjective, Smoothing
from graphtextack.attacks.injection.adaptive_pgd.vectors import VectorOptimizer
from graphtextack.attacks.injection.adaptive_pgd.vocabulary import Vocabulary
from graphtextack.attacks.surrogate import find_best_nodes
from graphtextack.benchmark import NewNode
from graphtextack.benchmark.graphs.arrays import Bools, Floats, Ints
from graphtextack.benchmark.graphs.similarity import normalize_rows
from graphtextack.benchmark.nn.sparse import to_tensor

_SMOOTHING = Smoothing(slope=4.0, edge_reward=0.03)
# Matching pursuit approximates a vector whose length is this fraction of that of `item_count` parallel items.
_PURSUIT_LENGTH_FRACTION = 0.5
# A proposal replaces this fraction of a content's items, and at least one.
_SWAP_FRACTION = 0.1
# Each replacement is the best of this random fraction of the vocabulary, so that a rejected one is not repeated.
_VOCABULARY_SAMPLE_FRACTION = 0.3


class _Evaluation(NamedTuple):
    """A content with its objective's value, the scored nodes' terms, and the gradient by the content's vectors."""

    content: Content
    value: float
    node_values: torch.Tensor
    gradient: Floats


class DiscreteOptimizer:
    """Approximates optimised vectors by matching pursuit, then swaps items along the gradient.

    Before each swap, a new node may also adopt another's content. The items' own vectors only guide the
    proposals. A proposal is accepted on the victim's output for the true encoding.

    Args:
        objective: Supplies the clean features and the device.
        vocabulary: The items.
        vector_optimizer: Supplies the vectors to approximate.
        swap_count: The number of proposals per new node in each call of `refine_content`.
        rng: The source of randomness.
    """

    def __init__(
        self,
        objective: FlipObjective,
        vocabulary: Vocabulary,
        vector_optimizer: VectorOptimizer,
        swap_count: int,
        rng: np.random.Generator,
    ) -> None:
        self._vocabulary = vocabulary
        self._vector_optimizer = vector_optimizer
        self._swap_count = swap_count
        self._rng = rng
        self._device = objective.forward.device
        self._mean_features = objective.forward.graph.x.mean(0)

    def create_content(
        self, objective: LayoutObjective, guidance: float, previous: Content | None, new_nodes: Ints
    ) -> Content:
        """Give each of `new_nodes` the items that best match its optimised vector. See `ContentOptimizer`."""
        free_vectors = self._vector_optimizer.create_content(objective, guidance, previous, new_nodes).vectors
        items = self._pursue_directions(free_vectors.cpu().numpy()[new_nodes] - self._mean_features)
        content = self._encode_items(items)
        return content if previous is None else _replace_rows(previous, new_nodes, content)

    def refine_content(self, objective: LayoutObjective, content: Content) -> Content:
        """Return `content` after `swap_count` swaps per new node, of which those that raise `objective` are kept."""
        current = _evaluate_content(objective, content)
        for _ in range(self._swap_count):
            current = _accept_improvements(objective, current, _propose_sharing(current))
            current = _accept_improvements(
                objective, current, self._encode_items(self._propose_swaps(current))
            )
        return current.content

    def create_nodes(self, layout: Layout, content: Content) -> list[NewNode]:
        """Return the new nodes with the edges of `layout` and the items of `content`."""
        return [
            self._vocabulary.create_node(neighbours, items)
            for neighbours, items in zip(layout.neighbours, _get_items(content), strict=True)
        ]

    def _encode_items(self, items: Ints) -> Content:
        return Content(to_tensor(self._vocabulary.encode_items(items), self._device), items)

    def _pursue_directions(self, directions: Floats) -> Ints:
        """Return, for each row of `directions`, items whose vectors add up to a vector in that direction."""
        item_vectors = self._vocabulary.item_vectors
        item_count = self._vocabulary.item_count
        length = _PURSUIT_LENGTH_FRACTION * item_count * float(np.linalg.norm(item_vectors, axis=1).mean())
        residuals = length * normalize_rows(directions)
        columns = []
        for _ in range(item_count):
            columns.append(find_best_nodes(item_vectors, residuals, nearest=False))
            residuals = residuals - item_vectors[columns[-1]]
        return np.stack(columns, axis=1)

    def _propose_swaps(self, current: _Evaluation) -> Ints:
        """Return the items of `current`, with those least aligned with the gradient replaced by aligned ones."""
        item_vectors = self._vocabulary.item_vectors
        items = _get_items(current.content).copy()
        alignments = np.einsum("nif,nf->ni", item_vectors[items], current.gradient)
        noise = alignments.std(1, keepdims=True) * self._rng.normal(size=items.shape)
        replaced_count = math.ceil(_SWAP_FRACTION * items.shape[1])
        sample_size = math.ceil(_VOCABULARY_SAMPLE_FRACTION * len(item_vectors))
        for positions in np.argsort(alignments + noise, axis=1, kind="stable").T[:replaced_count]:
            sample = self._rng.permutation(len(item_vectors))[:sample_size]
            best_indices = find_best_nodes(item_vectors[sample], current.gradient, nearest=False)
            items[np.arange(len(items)), positions] = sample[best_indices]
        return items


def _evaluate_content(objective: LayoutObjective, content: Content) -> _Evaluation:
    vectors = content.vectors.clone().requires_grad_()
    node_values = objective.compute_node_values(vectors, _SMOOTHING)
    value = node_values.sum() + objective.compute_edge_reward(vectors, _SMOOTHING)
    (gradient,) = torch.autograd.grad(value, vectors)
    return _Evaluation(content, value.item(), node_values.detach(), gradient.cpu().numpy())


def _propose_sharing(current: _Evaluation) -> Content:
    """Return, for each new node, the content of `current` that best matches its gradient. It is already encoded."""
    content = current.content
    rows = find_best_nodes(content.vectors.cpu().numpy(), current.gradient, nearest=False)
    return _select_rows(content, rows)


def _accept_improvements(objective: LayoutObjective, current: _Evaluation, content: Content) -> _Evaluation:
    """Return the best of `current`, the proposed `content`, and their mixtures by each estimate of improvement."""
    proposal = _evaluate_content(objective, content)
    evaluations = [current, proposal]
    for is_improved in _estimate_improvements(objective, current, proposal):
        rows = np.flatnonzero(is_improved)
        mixture = _replace_rows(current.content, rows, _select_rows(content, rows))
        evaluations.append(_evaluate_content(objective, mixture))
    return max(evaluations, key=lambda evaluation: evaluation.value)


def _estimate_improvements(
    objective: LayoutObjective, current: _Evaluation, proposal: _Evaluation
) -> tuple[Bools, Bools]:
    """Return two estimates of which new nodes `proposal` improves, since it changes all of them at once.

    The trapezoidal rule on the gradients separates new nodes that affect the same scored node. The attributed
    change of the values also detects a discontinuity, such as a text that has become a duplicate.
    """
    displacements = (proposal.content.vectors - current.content.vectors).cpu().numpy()
    integrated_gains = ((current.gradient + proposal.gradient) * displacements).sum(1)
    attributed_gains = objective.attribute_values(proposal.node_values - current.node_values)
    return integrated_gains > 0, attributed_gains > 0


def _select_rows(content: Content, rows: Ints) -> Content:
    return Content(content.vectors[to_tensor(rows, content.vectors.device)], _get_items(content)[rows])


def _replace_rows(content: Content, rows: Ints, replacement: Content) -> Content:
    items = _get_items(content).copy()
    items[rows] = _get_items(replacement)
    row_index = to_tensor(rows, content.vectors.device)
    return Content(content.vectors.index_copy(0, row_index, replacement.vectors), items)


def _get_items(content: Content) -> Ints:
    assert content.items is not None
    return content.items
