"""Properties that the searches of PSO and GANI share, on a fitness that is a sum of random node values."""

from typing import NamedTuple

import numpy as np
import pytest

from graphtextack.attacks.injection.gani import GANI
from graphtextack.attacks.injection.pso import PSO

DEGREE = 12
NODE_VALUES = np.random.default_rng(0).normal(size=500)


class SearchTrace(NamedTuple):
    best_neighbours: np.ndarray
    best_fitness: float
    # The fitness values of the initial population, then of the changed individuals in each iteration.
    fitness_batches: list[np.ndarray]


@pytest.fixture(params=[PSO, GANI])
def trace(request, rng):
    fitness_batches = []

    def compute_fitness(neighbours):
        fitness_values = NODE_VALUES[neighbours].sum(1)
        # PSO also evaluates single edges, which are not solutions.
        if neighbours.shape[1] == DEGREE:
            fitness_batches.append(fitness_values.copy())
        return fitness_values

    best_neighbours = request.param().search_neighbours(compute_fitness, np.arange(500), DEGREE, rng)
    return SearchTrace(best_neighbours, NODE_VALUES[best_neighbours].sum(), fitness_batches)


def test_search_returns_distinct_neighbours(trace):
    assert len(set(trace.best_neighbours)) == DEGREE


def test_search_returns_best_evaluated_solution(trace):
    assert trace.best_fitness == pytest.approx(np.concatenate(trace.fitness_batches).max())


def test_search_improves_on_first_iteration(trace):
    assert trace.best_fitness > np.concatenate(trace.fitness_batches[:2]).max()


def test_search_exceeds_random_search_with_equal_evaluation_count(trace):
    evaluation_count = sum(map(len, trace.fitness_batches))
    random_solutions = np.random.default_rng(0).choice(NODE_VALUES, (evaluation_count, DEGREE))
    assert trace.best_fitness > random_solutions.sum(1).max()
