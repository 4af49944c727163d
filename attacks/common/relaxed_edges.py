"""A GCN's logits as a function of continuous weights on the candidate edges of new nodes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch

from graphtextack.attacks.common.injected_forward_pass import NeighbourLists
from graphtextack.attacks.common.vector_problem import VectorProblem
from graphtextack.benchmark.graphs.arrays import Ints
from graphtextack.benchmark.nn.sparse import SparseMatrix, to_tensor

# These keep the number of weights linear in the number of new nodes.
_MAX_BLOCK_NODE_COUNT = 256
_MAX_SAMPLED_CANDIDATE_COUNT = 4096


class EdgeBlock(NamedTuple):
    """The candidate edges of consecutive new nodes.

    Attributes:
        new_rows: The indices of the new nodes, counted from the first new node.
        candidates: Shape (candidate_count,). The original nodes to which each of them may link.
        weights: Shape (new_row_count, candidate_count). The weight of each edge, which requires a gradient.
    """

    new_rows: slice
    candidates: torch.Tensor
    weights: torch.Tensor


class RelaxedEdges:
    """Weighted edges from new nodes with fixed vectors to the scored nodes.

    Attributes:
        blocks: The weights, initially 1 on the current edges and 0 elsewhere. The candidates of a block are its
            current neighbours and the scored nodes, or a sample of 4,096 of those if there are more.
    """

    def __init__(
        self,
        problem: VectorProblem,
        neighbour_lists: NeighbourLists,
        vectors: torch.Tensor,
        rng: np.random.Generator,
    ) -> None:
        """Relax the edges `neighbour_lists` of new nodes with `vectors` in `problem`. `rng` samples candidates."""
        graph = problem.surrogate.graph
        self._model = problem.surrogate.model
        self._adjacency = SparseMatrix(graph.adjacency(), problem.device)
        self._clean_degrees = to_tensor(graph.degrees.astype(np.float32), problem.device)
        self._original_messages = to_tensor(graph.x, problem.device) @ self._model.weights[0]
        self._new_messages = vectors @ self._model.weights[0]
        self._edge_counts = [len(neighbours) for neighbours in neighbour_lists]
        self.blocks = [
            _create_block(problem, neighbour_lists, slice(start, start + _MAX_BLOCK_NODE_COUNT), rng)
            for start in range(0, len(neighbour_lists), _MAX_BLOCK_NODE_COUNT)
        ]

    def compute_logits(self) -> torch.Tensor:
        """Return the logits of the original nodes under the current weights, which must not be negative."""
        original_degrees = self._clean_degrees
        for block in self.blocks:
            original_degrees = original_degrees.index_add(0, block.candidates, block.weights.sum(0))
        new_degrees = torch.cat([block.weights.sum(1) for block in self.blocks])
        original_scale = (original_degrees + 1).rsqrt()[:, None]
        new_scale = (new_degrees + 1).rsqrt()[:, None]

        original = self._original_messages
        new = self._new_messages
        for layer, weight in enumerate(self._model.weights):
            if layer > 0:
                original = original @ weight
                new = new @ weight
            original, new = self._sum_messages(original_scale * original, new_scale * new)
            original = self._model.update_state(layer, original_scale * original, original)
            new = self._model.update_state(layer, new_scale * new, new)
        return original

    def select_neighbours(self) -> list[list[int]]:
        """Return the candidates of the largest weights for each new node, as many as it had edges."""
        neighbour_lists = []
        for block in self.blocks:
            order = block.weights.argsort(dim=1, descending=True, stable=True)
            ranked_candidates = block.candidates[order].cpu().numpy()
            for candidates, degree in zip(ranked_candidates, self._edge_counts[block.new_rows], strict=True):
                neighbour_lists.append(candidates[:degree].tolist())
        return neighbour_lists

    def _sum_messages(self, original: torch.Tensor, new: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Return (A + I) times the rows `original` and `new`, where A is the weighted adjacency matrix."""
        original_sums = self._adjacency @ original + original
        new_sums = []
        for block in self.blocks:
            original_sums.index_add_(0, block.candidates, block.weights.T @ new[block.new_rows])
            new_sums.append(block.weights @ original.index_select(0, block.candidates))
        return original_sums, torch.cat(new_sums) + new


def _create_block(
    problem: VectorProblem, neighbour_lists: NeighbourLists, new_rows: slice, rng: np.random.Generator
) -> EdgeBlock:
    block_lists = neighbour_lists[new_rows]
    sampled_nodes = rng.permutation(problem.scored_nodes)[:_MAX_SAMPLED_CANDIDATE_COUNT]
    candidates: Ints = np.union1d(sampled_nodes, np.concatenate(block_lists))
    weights = np.array([np.isin(candidates, neighbours) for neighbours in block_lists], np.float32)
    return EdgeBlock(
        new_rows, to_tensor(candidates, problem.device), to_tensor(weights, problem.device).requires_grad_()
    )
