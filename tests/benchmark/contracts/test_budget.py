from itertools import permutations

import numpy as np
import pytest

from factories import create_test_context
from graphtextack.benchmark import (
    EdgeFlips,
    FlipBudget,
    Injection,
    InjectionBudget,
    NewNode,
    TextBudget,
    TextEdit,
    TextEdits,
)
from graphtextack.benchmark.contracts.budget import parse_rate
from graphtextack.benchmark.registry.registry import ComponentRegistries
from graphtextack.benchmark.runtime.errors import BudgetError, ConfigError
from graphtextack.benchmark.scoring.attack_execution import draw_budget

INJECTION_BUDGET = InjectionBudget(degrees=(1, 3, 2), original_node_count=10, text_length=5)
TEN_WORDS = "one two three four five six seven eight nine ten"
TWO_LONG_SUBSTITUTIONS = TEN_WORDS.replace("one", "X" * 12).replace("two", "Y" * 12)
TEXT_BUDGET = TextBudget(nodes=(0,), texts=(TEN_WORDS, "other"))


def create_new_node(degree):
    return NewNode(range(degree), copy_of=0)


@pytest.mark.parametrize("degrees", [*permutations((1, 2, 3)), (0, 0, 3), (1,), ()], ids=str)
def test_injection_with_reordered_or_unused_degrees_is_valid(degrees):
    INJECTION_BUDGET.validate_perturbation(Injection(map(create_new_node, degrees)))


def test_injection_with_too_many_high_degrees_raises():
    with pytest.raises(BudgetError, match="has 2 edges; the largest degree left in the budget is 1"):
        INJECTION_BUDGET.validate_perturbation(Injection(map(create_new_node, (2, 2, 2))))


@pytest.mark.parametrize(
    ("budget", "perturbation", "message"),
    [
        (INJECTION_BUDGET, Injection([create_new_node(1)] * 4), "more new nodes than the budget's 3"),
        (INJECTION_BUDGET, Injection([NewNode([10], copy_of=0)]), "links to node 10"),
        (INJECTION_BUDGET, Injection([NewNode([-1], copy_of=0)]), "links to node -1"),
        (INJECTION_BUDGET, Injection([NewNode([1, 1], copy_of=0)]), "contain a duplicate"),
        (INJECTION_BUDGET, Injection([NewNode([1], copy_of=10)]), "copy_of=10"),
        (INJECTION_BUDGET, Injection([NewNode([1], text="sixsix")]), "6 characters"),
        (INJECTION_BUDGET, Injection([NewNode([1], text=np.ones(3))]), "must be a string"),
        (INJECTION_BUDGET, Injection([(1, 2)]), "must be a NewNode"),
        (INJECTION_BUDGET, EdgeFlips(), "must return Injection, not EdgeFlips"),
        (INJECTION_BUDGET, None, "not NoneType"),
        (InjectionBudget((1,), 10, None), Injection([NewNode([1], text="a")]), "no text"),
        (FlipBudget(1, 10), EdgeFlips([(0, 1), (0, 2)]), "more flips"),
        (FlipBudget(2, 10), EdgeFlips([(0, 1), (1, 0)]), "flipped twice"),
        (FlipBudget(2, 10), EdgeFlips([(1, 1)]), "two different nodes"),
        (FlipBudget(2, 10), EdgeFlips([(1, 10)]), "two different nodes"),
        (TEXT_BUDGET, TextEdits([TextEdit(1, "other")]), "not among"),
        (TEXT_BUDGET, TextEdits([TextEdit(0, TEN_WORDS)] * 2), "edited twice"),
        (TEXT_BUDGET, TextEdits([TextEdit(0, TEN_WORDS.upper())]), "too large"),
        (TEXT_BUDGET, TextEdits([TextEdit(0, TEN_WORDS + "-essay" * 20)]), "too large"),
    ],
)
def test_invalid_perturbation_raises_with_violated_limit(budget, perturbation, message):
    with pytest.raises(BudgetError, match=message):
        budget.validate_perturbation(perturbation)


def test_edit_within_only_word_limit_is_allowed():
    assert TEXT_BUDGET.allows(TextEdit(0, TWO_LONG_SUBSTITUTIONS))


def test_edit_within_only_character_limit_is_allowed():
    assert TEXT_BUDGET.allows(TextEdit(0, TEN_WORDS.replace("e", "é")))


def test_edit_beyond_both_limits_is_not_allowed():
    assert not TEXT_BUDGET.allows(TextEdit(0, TWO_LONG_SUBSTITUTIONS.replace("six", "sax")))


@pytest.mark.parametrize("value", ["0", "-0.1", "5", "nan", "5%", "", None])
def test_parse_rate_with_invalid_value_raises(value):
    with pytest.raises(ConfigError, match="out of range"):
        parse_rate(value)


def draw_named_budget(context, attack_name, rate):
    return draw_budget(context, ComponentRegistries().attacks.create_component(attack_name), rate)


def test_injection_budget_is_equal_for_different_attacks():
    context = create_test_context()
    assert draw_named_budget(context, "random", 0.5) == draw_named_budget(context, "graphtextack", 0.5)


def test_injection_budget_size_is_proportional_to_rate():
    budget = draw_named_budget(create_test_context(), "random", 0.5)
    assert len(budget.degrees) == 75
    assert budget.queries == 75 * 1500


def test_injection_budget_has_nonzero_degrees_of_clean_graph():
    context = create_test_context()
    budget = draw_named_budget(context, "random", 0.5)
    assert set(budget.degrees) <= set(context.graph.degrees.tolist()) - {0}


def test_injection_budget_at_tiny_rate_has_one_node():
    assert len(draw_named_budget(create_test_context(), "random", 1e-6).degrees) == 1
