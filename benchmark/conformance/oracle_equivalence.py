"""Comparing the oracle's probabilities with those of a full forward pass."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from graphtextack.benchmark.contracts.budget import Budget
from graphtextack.benchmark.contracts.injection_budget import InjectionBudget
from graphtextack.benchmark.contracts.perturbation import Candidate, Injection, NewNode, TextEdit, TextEdits
from graphtextack.benchmark.contracts.text_budget import TextBudget
from graphtextack.benchmark.graphs.arrays import Floats
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.nn.inference import create_full_pass
from graphtextack.benchmark.oracle.oracle import NEW, Oracle
from graphtextack.benchmark.scoring.torch_victim import TorchVictim

# The approximate number of query batches, which are spaced evenly between the commits.
_BATCH_COUNT = 4
# One candidate for each of the node lists in `measure_query_errors`.
_CANDIDATES_PER_BATCH = 4
_RANDOM_QUERY_NODE_COUNT = 3

# A synthetic text is `_COPY_PREFIX` and the index of a node whose features it repeats, or the seed of a random
# vector. Few nodes are repeated, so that duplicates are frequent.
_COPY_PREFIX = "="
_COPIED_NODE_COUNT = 8
_TEXT_SEED_COUNT = 1000
_COPY_TEXT_PROBABILITY = 0.4
# The probability that a new node has `text` and not `copy_of`.
_NEW_TEXT_PROBABILITY = 0.5
_MAX_RANDOM_NEIGHBOURS = 3
# Limits that no candidate reaches.
_MAX_DEGREE = 9
_MAX_TEXT_LENGTH = 9


def measure_oracle_error(
    victim: TorchVictim,
    graph: Graph,
    *,
    commit_count: int = 8,
    use_text_edits: bool = False,
    reference: torch.nn.Module | None = None,
) -> float:
    """Return the largest absolute error of the oracle in any probability, over random queries and commits.

    Args:
        victim: The victim whose query engine is tested.
        graph: The clean graph, with features.
        commit_count: The number of commits. Batches of queries for near, far and new nodes lie between them.
        use_text_edits: Whether the candidates are text edits, and not new nodes.
        reference: The model whose full pass gives the expected probabilities. The default is `victim.model`.
    """
    comparison = _OracleComparison(victim, graph, commit_count, use_text_edits, reference or victim.model)
    # A node can be edited only once, and one must remain for the queries.
    step_count = min(commit_count, graph.num_nodes - 1) if use_text_edits else commit_count
    batch_interval = max(1, commit_count // _BATCH_COUNT)
    errors = []
    for step in range(step_count):
        if step % batch_interval == 0 or step == commit_count - 1:
            errors.extend(comparison.measure_query_errors())
        comparison.commit_random_candidate()
    errors.append(comparison.measure_committed_error())
    # Unlike `max`, this propagates NaN.
    return float(np.max(errors))


class _UnlimitedTextBudget(TextBudget):
    def allows(self, edit: TextEdit) -> bool:
        return True


class _OracleComparison:
    """An oracle for `victim` on `graph`, with random candidates and the full pass of `reference_model`."""

    def __init__(
        self,
        victim: TorchVictim,
        graph: Graph,
        step_count: int,
        use_text_edits: bool,
        reference_model: torch.nn.Module,
    ) -> None:
        node_count = graph.num_nodes
        empty_texts = ("",) * node_count
        self._victim = victim
        self._graph = replace(graph, texts=empty_texts)
        self._use_text_edits = use_text_edits
        self._reference_model = reference_model
        self._rng = np.random.default_rng(graph.num_edges)
        self._unedited_nodes = list(range(node_count))

        budget: Budget
        if use_text_edits:
            budget = _UnlimitedTextBudget(tuple(range(node_count)), empty_texts)
        else:
            budget = InjectionBudget((_MAX_DEGREE,) * step_count, node_count, _MAX_TEXT_LENGTH)
        create_engine = partial(victim.create_query_engine, self._graph)
        self._oracle = Oracle(create_engine, self._graph, self._encode_texts, budget)

    def measure_query_errors(self) -> list[float]:
        """Query one batch of random candidates, and return the largest error for each."""
        candidates = [self._draw_candidate() for _ in range(_CANDIDATES_PER_BATCH)]
        updated_nodes = list(map(_get_updated_node, candidates))
        random_nodes = self._rng.choice(self._oracle.num_nodes, _RANDOM_QUERY_NODE_COUNT).tolist()
        # `NEW` is -1, which is also the new node's index in the result of a full pass.
        node_lists = [
            [*range(self._oracle.num_nodes), updated_nodes[0]],
            [updated_nodes[1]],
            random_nodes,
            [random_nodes[0], updated_nodes[3]],
        ]
        results = self._oracle.query(candidates, node_lists)
        errors = []
        for candidate, nodes, actual in zip(candidates, node_lists, results, strict=True):
            expected = self._compute_full_pass([*self._oracle.commits, candidate])[nodes]
            errors.append(np.abs(actual - expected).max())
        return errors

    def measure_committed_error(self) -> float:
        """Return the largest error over all nodes of the committed graph."""
        return np.abs(self._oracle.predictions() - self._compute_full_pass(self._oracle.commits)).max()

    def commit_random_candidate(self) -> None:
        candidate = self._draw_candidate()
        self._oracle.commit(candidate)
        if isinstance(candidate, TextEdit):
            self._unedited_nodes.remove(candidate.node)

    def _draw_candidate(self) -> Candidate:
        rng = self._rng
        text = self._draw_text()
        if self._use_text_edits:
            return TextEdit(int(rng.choice(self._unedited_nodes)), text)
        node_count = self._graph.num_nodes
        random_neighbours = rng.choice(node_count, rng.integers(_MAX_RANDOM_NEIGHBOURS + 1))
        # Half of the new nodes also link to the node with the highest degree or the one with the lowest.
        extreme_nodes = [self._graph.degrees.argmax(), self._graph.degrees.argmin()]
        extreme_neighbours = rng.choice(extreme_nodes, rng.integers(2))
        neighbours = {*random_neighbours, *extreme_neighbours}
        if rng.random() < _NEW_TEXT_PROBABILITY:
            return NewNode(neighbours, text=text)
        return NewNode(neighbours, copy_of=int(rng.integers(node_count)))

    def _draw_text(self) -> str:
        if self._rng.random() < _COPY_TEXT_PROBABILITY:
            node = self._rng.integers(min(self._graph.num_nodes, _COPIED_NODE_COUNT))
            return f"{_COPY_PREFIX}{node}"
        return str(self._rng.integers(_TEXT_SEED_COUNT))

    def _encode_texts(self, texts: Sequence[str]) -> Floats:
        """Return the features of synthetic `texts`. Random vectors have the mean and variance of the graph's."""
        x = self._graph.x
        mean = x.mean(0)
        std = x.std(0)
        rows = []
        for text in texts:
            if text.startswith(_COPY_PREFIX):
                rows.append(x[int(text.removeprefix(_COPY_PREFIX))])
            else:
                rows.append(np.random.default_rng(int(text)).normal(mean, std))
        return np.array(rows, np.float32)

    @torch.no_grad()
    def _compute_full_pass(self, candidates: Sequence[Any]) -> Floats:
        """Return the reference model's probabilities for all nodes, after `candidates` and the victim's filter."""
        perturbation = TextEdits(candidates) if self._use_text_edits else Injection(candidates)
        graph = self._victim.apply_filter(perturbation.apply(self._graph, self._encode_texts))
        logits = create_full_pass(self._reference_model, graph)()
        return logits.softmax(1).cpu().numpy()


def _get_updated_node(candidate: Candidate) -> int:
    return candidate.node if isinstance(candidate, TextEdit) else NEW
