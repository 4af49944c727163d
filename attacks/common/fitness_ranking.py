"""Sorting the population of an evolutionary search by fitness."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from graphtextack.benchmark.graphs.arrays import Floats


class FitnessRanker[Candidate: Hashable]:
    """Sorts populations, and evaluates each distinct candidate only once.

    Args:
        compute_fitness: Maps a non-empty list of distinct candidates to one fitness value per candidate.
    """

    def __init__(self, compute_fitness: Callable[[list[Candidate]], Floats]) -> None:
        self._compute_fitness = compute_fitness
        self._cache: dict[Candidate, float] = {}

    def sort_by_fitness(self, population: list[Candidate]) -> list[Candidate]:
        """Return `population` in descending order of fitness. Candidates with equal fitness keep their order."""
        uncached = [candidate for candidate in dict.fromkeys(population) if candidate not in self._cache]
        if uncached:
            self._cache.update(zip(uncached, self._compute_fitness(uncached).tolist(), strict=True))
        return sorted(population, key=self._cache.__getitem__, reverse=True)
