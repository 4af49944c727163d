import numpy as np

from graphtextack.attacks.common.fitness_ranking import FitnessRanker


def compute_lengths(candidates):
    return np.array([len(candidate) for candidate in candidates], float)


def test_sort_by_fitness_with_ties_keeps_population_order():
    assert FitnessRanker(compute_lengths).sort_by_fitness(["b", "cc", "a", "b"]) == ["cc", "b", "a", "b"]


def test_sort_by_fitness_with_repeated_candidates_evaluates_each_once():
    batches = []

    def compute_fitness(candidates):
        batches.append(candidates)
        return compute_lengths(candidates)

    ranker = FitnessRanker(compute_fitness)
    for population in (["a", "b", "a"], ["b", "c"], ["c", "a"]):
        ranker.sort_by_fitness(population)
    assert batches == [["a", "b"], ["c"]]
