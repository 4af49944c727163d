from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest

from factories import SyntheticDataset, create_test_context, create_view_and_budget
from graphtextack.attacks.text.search import TextQuery, TextSearchState, run_searches
from graphtextack.attacks.text.viper import VIPER
from graphtextack.benchmark import TextBudget, TextEdits, run
from graphtextack.benchmark.conformance.synthetic_graph import TOPICS
from graphtextack.benchmark.contracts.budget import QUERIES_PER_TEXT

TOPIC_WORDS = np.ravel(list(TOPICS.values()))


class SearchOutcome(NamedTuple):
    budget: TextBudget
    states: list[TextSearchState]
    edits: TextEdits
    # The number of texts that were sent to the oracle, by node.
    query_counts: Counter


@pytest.fixture
def context(tiny_encoder):
    return create_test_context(target="mlp", encoder=tiny_encoder)


@pytest.fixture
def outcome(context, monkeypatch):
    """The outcome of a search that probes once, and then replaces the first two words at random forever."""
    view, budget = create_view_and_budget(context, VIPER(), 0.2)
    rng = np.random.default_rng(0)
    states = []
    query_counts = Counter()
    original_query = view.oracle.query

    def count_queries(candidates, nodes):
        query_counts.update(edit.node for edit in candidates)
        return original_query(candidates, nodes)

    def create_search(state):
        states.append(state)
        yield TextQuery(["choir opera", "oven flour", "mast deck"], is_probe=True)
        unchanged_words = state.text.split()[2:]
        while True:
            yield TextQuery([" ".join([*rng.choice(TOPIC_WORDS, 2), *unchanged_words]) for _ in range(7)])

    monkeypatch.setattr(view.oracle, "query", count_queries)
    edits = run_searches(view, budget, create_search)
    return SearchOutcome(budget, states, edits, query_counts)


def test_run_searches_stops_at_flip_or_query_limit(outcome):
    assert {state.is_flipped for state in outcome.states} == {True, False}
    assert all(state.is_flipped or state.remaining_queries == 0 for state in outcome.states)
    assert any(state.remaining_queries > 100 for state in outcome.states)


def test_run_searches_charges_each_node_for_its_queries_up_to_limit(outcome):
    charged_counts = {state.node: QUERIES_PER_TEXT - state.remaining_queries for state in outcome.states}
    # The first node is also charged for the clean predictions.
    expected_counts = outcome.query_counts + Counter([outcome.states[0].node])
    assert charged_counts == expected_counts
    assert max(expected_counts.values()) == QUERIES_PER_TEXT


def test_run_searches_returns_valid_edits_that_lower_confidence(context, outcome):
    outcome.budget.validate_perturbation(outcome.edits)
    perturbed_graph = outcome.edits.apply(context.graph, context.encode_texts)
    probabilities = context.get_clean_victim().predict_probabilities(perturbed_graph)
    for state in outcome.states:
        assert probabilities[state.node, state.label] < state.clean_probabilities[state.label]
        assert (probabilities[state.node].argmax() != state.label) == state.is_flipped


def test_run_with_train_budget_records_shares_for_text_attack_only(tiny_encoder):
    runs = run(
        SyntheticDataset(text=True),
        target=f"gcn:epochs=20,encoder={tiny_encoder}",
        attack=["hotflip", "random"],
        budget="train",
        setting="evasion",
        seeds=1,
        progress=False,
    ).set_index("attack")

    # The graph has 150 nodes, of which 30 are training nodes.
    assert runs.share_of_texts["hotflip"] == pytest.approx(30 / 150, abs=0.02)
    assert 0.1 < runs.share_of_words["hotflip"] <= 0.2
    assert runs.status["random"] == "skipped"
