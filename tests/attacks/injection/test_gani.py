import numpy as np
import pytest

from graphtextack.attacks.common.surrogate_evaluator import ErrorIncrease, SurrogateEvaluator
from graphtextack.attacks.injection.gani import GANI, compute_homophily_drops
from graphtextack.attacks.surrogate import Surrogate
from graphtextack.benchmark import InjectionBudget
from graphtextack.benchmark.runtime.seeding import seed_global_generators


@pytest.fixture
def labels(view):
    """The labels of the surrogate that the attack trains in `run_seeded_attack`."""
    with seed_global_generators(np.random.default_rng(0)):
        return Surrogate.fit_linear(view).labels


def run_seeded_attack(attack, view, degrees):
    with seed_global_generators(np.random.default_rng(0)):
        return attack.run(view, InjectionBudget(degrees, 300, None), np.random.default_rng(0)).nodes


def test_gani_links_one_prototype_per_class_to_other_classes(view, labels):
    new_nodes = run_seeded_attack(GANI(generations=5), view, (1, 4, 3) * 4)
    assert all(labels[node.copy_of] not in labels[list(node.neighbours)] for node in new_nodes)
    assert len({node.copy_of for node in new_nodes}) == 3


def test_gani_with_equal_error_counts_selects_largest_homophily_drop(view, labels, monkeypatch):
    def compute_zero_increase(self, neighbours, copy_of):
        return ErrorIncrease(np.zeros(len(neighbours)), np.zeros(len(neighbours)))

    monkeypatch.setattr(SurrogateEvaluator, "compute_error_increase", compute_zero_increase)
    (new_node,) = run_seeded_attack(GANI(), view, (1,))
    graph = view.graph
    same_class_counts = np.array(
        [(labels[graph.neighbours(node)] == labels[node]).sum() for node in range(300)]
    )
    drops = compute_homophily_drops(same_class_counts, graph.degrees)
    assert drops[new_node.neighbours[0]] == drops[labels != labels[new_node.copy_of]].max() > 0


def test_homophily_drop_equals_difference_of_fractions():
    assert compute_homophily_drops(np.array([2]), np.array([3]))[0] == pytest.approx(2 / 3 - 2 / 4)
