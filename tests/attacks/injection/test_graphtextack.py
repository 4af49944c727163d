from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from factories import create_test_context, run_attack
from graphtextack.attacks.influence import IncrementalPageRank
from graphtextack.attacks.injection.graphtextack import Candidate, GeneticOperators, GraphTextack
from graphtextack.benchmark import InjectionBudget, run
from graphtextack.benchmark.runtime.errors import ConfigError
from graphtextack.benchmark.scoring.attack_execution import create_view
from measure.reference import PygGCN, ReferenceFitnessEvaluator


def create_reference(context):
    """Return an implementation of the fitness that uses a full PyG pass and networkx."""
    return ReferenceFitnessEvaluator(PygGCN.from_gcn_model(context.get_clean_victim().model), context.graph)


def compute_reference_fitness(context, new_nodes, alpha, beta):
    reference = create_reference(context)
    return [reference.compute_fitness(new_node, alpha, beta) for new_node in new_nodes]


def inject_first_nodes(contexts, **parameters):
    """Return the first node that GraphTextack with `parameters` injects in each of `contexts`."""
    return [
        run_attack(context, GraphTextack(**parameters), 0.001).perturbation.nodes[0] for context in contexts
    ]


def compute_mean_fitness(contexts, new_nodes, alpha, beta):
    fitness_values = [
        compute_reference_fitness(context, [new_node], alpha, beta)
        for context, new_node in zip(contexts, new_nodes, strict=True)
    ]
    return np.mean(fitness_values)


@pytest.fixture
def contexts():
    return [create_test_context(seed=seed) for seed in range(4)]


@pytest.mark.parametrize(("alpha", "beta", "tolerance"), [(1, 0, 1e-3), (0, 1, 0.01), (2, 0.05, 0.01)])
def test_fitness_equals_reference_implementation(alpha, beta, tolerance):
    context = create_test_context()
    operators = GeneticOperators([0] * 150, Random(0))
    candidates = [operators.sample_candidate(3) for _ in range(10)]
    oracle = create_view(context, ("queries",), InjectionBudget((3,), 150, None)).oracle
    influence = IncrementalPageRank(context.graph, 1)
    attack = GraphTextack(alpha=alpha, beta=beta)
    actual = attack.compute_fitness(candidates, oracle, influence, create_reference(context).confidence)
    expected = compute_reference_fitness(
        context, [candidate.to_new_node() for candidate in candidates], alpha, beta
    )
    np.testing.assert_allclose(actual, expected, rtol=tolerance)


@given(st.integers(1, 7), st.integers(0, 1000))
def test_crossover_inherits_distinct_neighbours_from_parents(degree, seed):
    operators = GeneticOperators([0, 1] * 4, Random(seed))
    first = operators.sample_candidate(degree)
    second = operators.sample_candidate(degree)
    child = operators.apply_crossover(first, second)
    assert len(set(child.neighbours)) == len(child.neighbours) == degree
    assert set(child.neighbours) <= {*first.neighbours, *second.neighbours}
    assert child.copy_of in (first.copy_of, second.copy_of)


@given(st.integers(1, 7), st.integers(0, 1000))
def test_mutation_changes_at_most_one_gene(degree, seed):
    operators = GeneticOperators([0, 1] * 4, Random(seed))
    parent = operators.sample_candidate(degree)
    mutant = operators.apply_mutation(parent)
    assert len(set(mutant.neighbours)) == len(mutant.neighbours) == degree
    changed_neighbour_count = len(set(mutant.neighbours) - set(parent.neighbours))
    assert changed_neighbour_count + int(mutant.copy_of != parent.copy_of) <= 1


@pytest.mark.parametrize(
    ("first_neighbours", "second_neighbours", "expected_neighbours"),
    [((0, 1, 2), (3, 4, 5), [(0, 4, 5), (0, 1, 5)]), ((0,), (3,), [(0,)])],
)
def test_crossover_combines_every_cut_with_either_content(
    first_neighbours, second_neighbours, expected_neighbours
):
    operators = GeneticOperators([0] * 9, Random(0))
    first = Candidate(first_neighbours, 7)
    second = Candidate(second_neighbours, 8)
    children = {operators.apply_crossover(first, second) for _ in range(100)}
    assert children == {
        Candidate(neighbours, copy_of) for neighbours in expected_neighbours for copy_of in (7, 8)
    }


def test_sample_content_is_uniform_over_predicted_classes():
    operators = GeneticOperators([0] * 99 + [5], Random(0))
    assert np.mean([operators.sample_content() == 99 for _ in range(1000)]) == pytest.approx(0.5, abs=0.06)


def test_evolution_increases_weighted_fitness_term(contexts):
    shift_nodes = inject_first_nodes(contexts, beta=0)
    pagerank_nodes = inject_first_nodes(contexts, alpha=0)
    first_generation_nodes = inject_first_nodes(contexts, beta=0, generations=1)

    best_shift = compute_mean_fitness(contexts, shift_nodes, alpha=1, beta=0)
    assert best_shift > 1.2 * compute_mean_fitness(contexts, first_generation_nodes, alpha=1, beta=0)
    assert best_shift > 1.2 * compute_mean_fitness(contexts, pagerank_nodes, alpha=1, beta=0)
    best_pagerank = compute_mean_fitness(contexts, pagerank_nodes, alpha=0, beta=1)
    assert best_pagerank > compute_mean_fitness(contexts, shift_nodes, alpha=0, beta=1)


def test_evolution_without_operators_returns_best_of_first_generation(contexts):
    expected = inject_first_nodes(contexts, beta=0, generations=1)
    assert inject_first_nodes(contexts, beta=0, crossover=0, mutation=0) == expected


def test_elites_equal_to_population_raises():
    with pytest.raises(ConfigError, match="fewer than the population"):
        GraphTextack(population=4, elites=4)


def test_graphtextack_on_cora_causes_larger_drop_than_preferential(real_data):
    runs = run(
        "cora", attack=["graphtextack", "preferential"], seeds=2, first_seed=100, refits=2, progress=False
    )
    assert runs.clean_accuracy.min() > 79
    drops = runs.groupby(["attack", "setting"])["drop"].mean()
    assert (drops["graphtextack"] > drops["preferential"] + 0.5).all()
