"""The oracle's validation, query counting, caching and commits."""

import numpy as np
import pytest

from factories import create_test_context, run_attack
from graphtextack.benchmark import NEW, Injection, InjectionAttack, InjectionBudget, NewNode, Ragged
from graphtextack.benchmark.oracle import oracle as oracle_module
from graphtextack.benchmark.runtime.errors import BudgetError
from graphtextack.benchmark.scoring.attack_execution import create_view

NODE_COUNT = 150
TWO_EDGE_NODE = NewNode([4, 5], copy_of=1)
ONE_EDGE_NODE = NewNode([6], copy_of=2)


@pytest.fixture(scope="module")
def context():
    return create_test_context()


def create_oracle(context):
    return create_view(context, ("queries",), InjectionBudget((2, 1), NODE_COUNT, None)).oracle


@pytest.fixture
def oracle(context):
    return create_oracle(context)


def create_distinct_candidate(index):
    copied_node, neighbour = divmod(index, NODE_COUNT)
    return NewNode([neighbour], copy_of=copied_node)


def test_query_repeated_within_batch_is_counted_once(oracle):
    results = oracle.query([TWO_EDGE_NODE, ONE_EDGE_NODE, TWO_EDGE_NODE], [[4, NEW], [6], [4, NEW]])
    assert (oracle.queries, oracle.predictions_returned, oracle.remaining) == (2, 3, 2998)
    assert (results[0] == results[2]).all()


def test_query_repeated_with_reordered_neighbours_is_counted_once(oracle):
    first_result = oracle.query([TWO_EDGE_NODE], [[4, NEW]])[0]
    second_result = oracle.query([NewNode([5, 4], copy_of=1)], [[4, NEW]])[0]
    assert (second_result == first_result).all()
    assert oracle.queries == 1


def test_query_with_different_nodes_is_counted_again(oracle):
    oracle.query([TWO_EDGE_NODE], [[4, NEW]])
    oracle.query([TWO_EDGE_NODE], [[5]])
    assert oracle.queries == 2


def test_predictions_repeated_are_counted_once(oracle):
    oracle.predictions()
    oracle.predictions()
    assert oracle.queries == 1


def test_query_repeated_after_commit_is_evaluated_again(oracle):
    result_before_commit = oracle.query([TWO_EDGE_NODE], [[4, NEW]])[0]
    oracle.commit(NewNode([4], copy_of=3))
    assert oracle.queries == 1
    result_after_commit = oracle.query([TWO_EDGE_NODE], [[4, NEW]])[0]
    assert (result_after_commit != result_before_commit).any()
    assert oracle.queries == 2


def test_query_repeated_after_cache_eviction_is_counted_once(oracle, monkeypatch):
    monkeypatch.setattr(oracle_module, "_MAX_CACHED_BYTES", 0)
    first_result = oracle.query([TWO_EDGE_NODE], [[4]])[0]
    second_result = oracle.query([TWO_EDGE_NODE], [[4]])[0]
    assert oracle.queries == 1
    assert (first_result == second_result).all()


def test_query_larger_than_engine_batch_equals_single_queries(context, oracle):
    candidates = [create_distinct_candidate(index) for index in range(600)]
    node_lists = [[*candidate.neighbours, NEW] for candidate in candidates]
    results = oracle.query(candidates, node_lists)
    reference_oracle = create_oracle(context)
    for index in (0, 255, 256, 599):
        expected = reference_oracle.query([candidates[index]], [node_lists[index]])[0]
        np.testing.assert_allclose(results[index], expected, atol=1e-6)


def test_query_without_candidates_returns_no_items(oracle):
    assert len(oracle.query([], [])) == 0


def test_query_without_nodes_returns_no_rows(oracle):
    assert oracle.query([TWO_EDGE_NODE], [[]])[0].shape == (0, 3)


@pytest.mark.parametrize(
    ("candidates", "nodes", "message"),
    [
        ([TWO_EDGE_NODE], [[150]], "include node 150"),
        ([TWO_EDGE_NODE], [[-2]], "include node -2"),
        ([TWO_EDGE_NODE], [[0.5]], "integer indices, got dtype float64"),
        ([TWO_EDGE_NODE, ONE_EDGE_NODE], [[0]], "per candidate, got 1 lists for 2"),
        ([TWO_EDGE_NODE], Ragged(np.array([0, 5]), np.array([0])), r"ascend from 0 to 1, got \[0, 5\]"),
        ([NewNode([150], copy_of=0)], [[0]], "links to node 150"),
    ],
)
def test_query_with_invalid_input_raises(oracle, candidates, nodes, message):
    with pytest.raises(BudgetError, match=message):
        oracle.query(candidates, nodes)


def test_commit_over_budget_is_rejected(oracle):
    oracle.commit(TWO_EDGE_NODE)
    with pytest.raises(BudgetError, match="largest degree left in the budget is 1"):
        oracle.commit(TWO_EDGE_NODE)
    assert oracle.commits == (TWO_EDGE_NODE,)


class QueryExhaustingAttack(InjectionAttack):
    name = "query-exhausting"
    access = ("queries",)

    def run(self, view, budget, rng):
        view.oracle.commit(ONE_EDGE_NODE)
        for index in range(10**6):
            try:
                view.oracle.query([create_distinct_candidate(index)], [[NEW]])
            except Exception:
                continue


class CommitDroppingAttack(InjectionAttack):
    name = "commit-dropping"
    access = ("queries",)

    def run(self, view, budget, rng):
        view.oracle.commit(ONE_EDGE_NODE)
        return Injection()


def test_attack_that_exhausts_queries_ends_with_its_commits(context):
    result = run_attack(context, QueryExhaustingAttack, 0.001)
    assert result.perturbation == Injection([ONE_EDGE_NODE])
    assert result.queries == 1500


def test_perturbation_that_omits_commit_is_rejected(context):
    with pytest.raises(BudgetError, match="a commit is final"):
        run_attack(context, CommitDroppingAttack)
