"""The search loop of black-box text attacks: one search per node, with the queries of all searches batched.

An attack writes a generator that yields a `TextQuery` and receives the victim's answer, and passes it to
`run_searches`, which counts the queries and keeps the best edit for each node.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from graphtextack.benchmark import Oracle, TextBudget, TextEdit, TextEdits, View
from graphtextack.benchmark.contracts.budget import QUERIES_PER_TEXT
from graphtextack.benchmark.graphs.arrays import Floats
from graphtextack.benchmark.runtime import progress

_MAX_CONCURRENT_SEARCHES = 256

# The start and the exclusive end of a range of characters.
Span = tuple[int, int]
# The new text for each span.
Replacements = dict[Span, str]


class EditScore(NamedTuple):
    """The effect of an edit on a node's prediction. As a tuple, it ranks a flip above any drop in confidence."""

    is_flipped: bool
    confidence_drop: float


_CLEAN_SCORE = EditScore(is_flipped=False, confidence_drop=0.0)


@dataclass
class TextSearchState:
    """The state of the search for one node's edit.

    Attributes:
        node: The attacked node.
        text: Its original text.
        clean_probabilities: Its class probabilities on the clean graph, of shape (classes,).
        budget: The limits on an edit.
        remaining_queries: The number of texts that may still be queried for this node.
        best_edit: The best edit within the budget so far, or None if none has flipped or weakened the prediction.
        best_score: The score of `best_edit`.
    """

    node: int
    text: str
    clean_probabilities: Floats
    budget: TextBudget
    remaining_queries: int
    best_edit: TextEdit | None = None
    best_score: EditScore = _CLEAN_SCORE

    @property
    def label(self) -> int:
        """The predicted class on the clean graph."""
        return int(self.clean_probabilities.argmax())

    @property
    def is_flipped(self) -> bool:
        """Whether `best_edit` changes the predicted class."""
        return self.best_score.is_flipped

    def is_within_budget(self, text: str) -> bool:
        """Return whether the budget allows `text` as the node's new text."""
        return self.budget.allows(TextEdit(self.node, text))

    def record_candidate(self, text: str, probabilities: Floats) -> None:
        """Make `text` the best edit if it is within the budget and its `probabilities` have a higher score."""
        score = EditScore(
            is_flipped=bool(probabilities.argmax() != self.label),
            confidence_drop=float(self.clean_probabilities[self.label] - probabilities[self.label]),
        )
        if score > self.best_score and self.is_within_budget(text):
            self.best_edit = TextEdit(self.node, text)
            self.best_score = score


@dataclass(frozen=True)
class TextQuery:
    """Candidate `texts` for one node. With `is_probe`, they only provide information and are never the result."""

    texts: Sequence[str]
    is_probe: bool = False


# A search yields queries, receives probabilities of shape (texts, classes) for each, and may return at any time.
# It is not resumed once its node's prediction has flipped or no queries remain.
Search = Generator[TextQuery, Floats, None]


class _PendingSearch(NamedTuple):
    """A suspended search, and the query whose answer it needs."""

    state: TextSearchState
    search: Search
    query: TextQuery


def run_searches(
    view: View, budget: TextBudget, create_search: Callable[[TextSearchState], Search]
) -> TextEdits:
    """Run a search for each node of `budget`, and return each node's best edit.

    Every query is evaluated on the clean graph, so the searches are independent.

    Args:
        view: A view with the access `queries`.
        budget: The editable nodes, and the limits on an edit.
        create_search: Returns the search for a node's state.
    """
    states = create_search_states(view, budget)
    with progress.track_progress("texts", len(states)) as advance:
        for start in range(0, len(states), _MAX_CONCURRENT_SEARCHES):
            batch = states[start : start + _MAX_CONCURRENT_SEARCHES]
            pending = _start_searches(batch, create_search)
            advance(len(batch) - len(pending))
            while pending:
                previous_count = len(pending)
                pending = _resume_searches(view.oracle, pending)
                advance(previous_count - len(pending))
    return collect_best_edits(states)


def create_search_states(view: View, budget: TextBudget) -> list[TextSearchState]:
    """Return the initial state for each node of `budget`. This uses one query to the oracle of `view`."""
    clean_probabilities = view.oracle.predictions(budget.nodes)
    states = [
        TextSearchState(node, budget.texts[node], probabilities, budget, QUERIES_PER_TEXT)
        for node, probabilities in zip(budget.nodes, clean_probabilities, strict=True)
    ]
    if states:
        # The query for the clean predictions is charged to the first node.
        states[0].remaining_queries -= 1
    return states


def execute_queries(oracle: Oracle, requests: Sequence[tuple[TextSearchState, TextQuery]]) -> list[Floats]:
    """Send all `requests` to `oracle` in one batch, and return probabilities of shape (texts, classes) for each.

    A query is truncated to its state's remaining queries. The state is charged for the texts and, unless the
    query is a probe, records them as candidates.
    """
    text_groups = [query.texts[: state.remaining_queries] for state, query in requests]
    edits: list[TextEdit] = []
    for (state, _), texts in zip(requests, text_groups, strict=True):
        edits.extend(TextEdit(state.node, text) for text in texts)
    all_probabilities = oracle.query(edits, [[edit.node] for edit in edits]).values
    group_ends = np.cumsum(list(map(len, text_groups)))
    answers = np.split(all_probabilities, group_ends[:-1])
    for (state, query), texts, answer in zip(requests, text_groups, answers, strict=True):
        state.remaining_queries -= len(texts)
        if not query.is_probe:
            for text, probabilities in zip(texts, answer, strict=True):
                state.record_candidate(text, probabilities)
    return answers


def collect_best_edits(states: Iterable[TextSearchState]) -> TextEdits:
    """Return the best edit of each of the `states` that has one."""
    return TextEdits(state.best_edit for state in states if state.best_edit is not None)


def replace_spans(text: str, replacements: Replacements) -> str:
    """Return `text` with `replacements` applied. Their spans refer to `text`, and must not overlap."""
    for (start, end), replacement in sorted(replacements.items(), reverse=True):
        text = text[:start] + replacement + text[end:]
    return text


def _start_searches(
    states: Sequence[TextSearchState], create_search: Callable[[TextSearchState], Search]
) -> list[_PendingSearch]:
    """Create a search for each of the `states`, and return those that yield a first query."""
    searches = [create_search(state) for state in states]
    pending = []
    for state, search in zip(states, searches, strict=True):
        query = next(search, None)
        if query is not None:
            pending.append(_PendingSearch(state, search, query))
    return pending


def _resume_searches(oracle: Oracle, pending: Sequence[_PendingSearch]) -> list[_PendingSearch]:
    """Answer the queries of the `pending` searches, and return the searches that yield another query."""
    answers = execute_queries(oracle, [(state, query) for state, _, query in pending])
    still_pending = []
    for (state, search, _), answer in zip(pending, answers, strict=True):
        if state.is_flipped or not state.remaining_queries:
            continue
        try:
            next_query = search.send(answer)
        except StopIteration:
            continue
        still_pending.append(_PendingSearch(state, search, next_query))
    return still_pending
