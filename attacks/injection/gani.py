"""GANI: injection with a genetic search for each new node's neighbours."""

from __future__ import annotations

from functools import partial

import numpy as np
from pydantic import Field

from graphtextack.attacks.common.surrogate_evaluator import (
    FitnessFunction,
    SurrogateEvaluator,
    mark_first_occurrences,
)
from graphtextack.attacks.surrogate import Surrogate, find_best_nodes
from graphtextack.benchmark import Injection, InjectionAttack, InjectionBudget, NewNode, View
from graphtextack.benchmark.graphs.arrays import Floats, Ints


class GANI(InjectionAttack):
    """A genetic algorithm links a typical node of one class to the other classes' most vulnerable nodes.

    Fang et al. 2024, "GANI: Global Attacks on Graph Neural Networks via Imperceptible Node Injections".
    Fitness is the number of scored nodes that a linear surrogate misclassifies (see `SurrogateEvaluator`). Ties
    are broken by the larger drop in the neighbours' homophily.

    Adaptations:
    - The content is a copy of the existing node nearest its class's centroid, not the class's frequent words.
    - Labels are the surrogate's clean predictions. By default the original reads the true labels.
    - Degrees are the budget's, with no cap at twice the mean.
    - On a large graph, a random sample of `pool` nodes is ranked for each new node, not all nodes.

    Attributes:
        population: The number of individuals. An individual is a set of neighbours.
        generations: The number of generations per new node.
        crossover: The probability that a pair of individuals exchanges half of its neighbours.
        mutation: The probability that one of an individual's neighbours is replaced.
        keep: The fraction of the ranked nodes that the search can use as neighbours.
        pool: The maximum number of nodes that are ranked.
    """

    name = "gani"
    access = ("embeddings",)

    population: int = Field(40, ge=2)
    generations: int = Field(100, ge=1)
    crossover: float = Field(0.5, ge=0, le=1)
    mutation: float = Field(0.3, ge=0, le=1)
    keep: float = Field(0.5, gt=0, le=1)
    pool: int = Field(4000, ge=1)

    def run(self, view: View, budget: InjectionBudget, rng: np.random.Generator) -> Injection:
        """Return a node for each degree of `budget` against the scored nodes of `view`, drawing from `rng`."""
        graph = view.graph
        surrogate = Surrogate.fit_linear(view)
        evaluator = SurrogateEvaluator(view, surrogate, len(budget.degrees))
        labels = surrogate.labels
        classes = np.unique(labels)
        prototypes = {label: _find_prototype_node(view.embeddings, labels, label) for label in classes}
        is_same_class_edge = labels[graph.rows] == labels[graph.indices]
        same_class_counts = np.bincount(graph.rows, is_same_class_edge, graph.num_nodes)
        node_degrees = graph.degrees.copy()

        new_nodes = []
        for degree in budget.degrees:
            label = classes[rng.integers(len(classes))]
            copy_of = prototypes[label]
            homophily_drops = compute_homophily_drops(same_class_counts, node_degrees)
            compute_fitness = partial(_compute_fitness, evaluator, copy_of, homophily_drops)
            candidate_nodes = self._select_candidate_nodes(compute_fitness, labels, label, degree, rng)
            if degree == 1:
                neighbours = candidate_nodes[:1]
            else:
                neighbours = self.search_neighbours(compute_fitness, candidate_nodes, degree, rng)
            evaluator.commit(neighbours, copy_of)
            node_degrees[neighbours] += 1
            new_nodes.append(NewNode(neighbours, copy_of=copy_of))
        return Injection(new_nodes)

    def search_neighbours(
        self, compute_fitness: FitnessFunction, candidate_nodes: Ints, degree: int, rng: np.random.Generator
    ) -> Ints:
        """Return the `degree` distinct `candidate_nodes` with the best `compute_fitness` that evolution finds.

        All random choices are drawn from `rng`.
        """
        parents = np.stack(
            [rng.choice(candidate_nodes, degree, replace=False) for _ in range(self.population)]
        )
        parent_fitness = compute_fitness(parents)
        for _ in range(self.generations):
            offspring = self._apply_crossover(parents, rng)
            self._apply_mutation(offspring, candidate_nodes, rng)
            _replace_duplicates(offspring, candidate_nodes, rng)
            is_changed = (offspring != parents).any(1)
            offspring_fitness = parent_fitness.copy()
            offspring_fitness[is_changed] = compute_fitness(offspring[is_changed])

            individuals = np.concatenate([parents, offspring])
            fitness_values = np.concatenate([parent_fitness, offspring_fitness])
            winners = _select_tournament_winners(fitness_values, rng)
            parents = individuals[winners]
            parent_fitness = fitness_values[winners]
        return parents[parent_fitness.argmax()]

    def _select_candidate_nodes(
        self,
        compute_fitness: FitnessFunction,
        labels: Ints,
        label: int,
        degree: int,
        rng: np.random.Generator,
    ) -> Ints:
        """Return the best nodes outside the class `label`, in descending order of their fitness as one edge."""
        eligible_nodes = np.flatnonzero(labels != label)
        if len(eligible_nodes) < degree:
            eligible_nodes = np.arange(len(labels))
        sampled_nodes = rng.permutation(eligible_nodes)[: max(self.pool, degree)]
        ranked_nodes = sampled_nodes[np.argsort(-compute_fitness(sampled_nodes[:, None]), kind="stable")]
        return ranked_nodes[: max(degree, int(self.keep * len(ranked_nodes)))]

    def _apply_crossover(self, parents: Ints, rng: np.random.Generator) -> Ints:
        """Return a copy of `parents` in which random pairs have exchanged the first half of their neighbours."""
        parent_count, degree = parents.shape
        pairs = rng.permutation(parent_count)[: parent_count // 2 * 2].reshape(-1, 2)
        pairs = pairs[rng.random(len(pairs)) < self.crossover]
        offspring = parents.copy()
        offspring[pairs, : degree // 2] = parents[pairs[:, ::-1], : degree // 2]
        return offspring

    def _apply_mutation(self, offspring: Ints, candidate_nodes: Ints, rng: np.random.Generator) -> None:
        """Replace one neighbour in random rows of `offspring`, in place."""
        offspring_count, degree = offspring.shape
        rows = np.flatnonzero(rng.random(offspring_count) < self.mutation)
        replacements = rng.choice(candidate_nodes, len(rows))
        columns = rng.integers(degree, size=len(rows))
        offspring[rows, columns] = replacements


def compute_homophily_drops(same_class_counts: Floats | Ints, degrees: Ints) -> Floats:
    """Return how much each node's homophily decreases if it gains a neighbour of another class.

    A node's homophily is its entry of `same_class_counts` divided by its entry of `degrees`.
    """
    return same_class_counts / np.maximum(degrees * (degrees + 1), 1)


def _find_prototype_node(features: Floats, labels: Ints, label: int) -> int:
    """Return the node of the class `label` that is nearest the class's centroid."""
    class_nodes = np.flatnonzero(labels == label)
    class_features = features[class_nodes]
    (index,) = find_best_nodes(class_features, class_features.mean(0, keepdims=True), nearest=True)
    return int(class_nodes[index])


def _compute_fitness(
    evaluator: SurrogateEvaluator, copy_of: int, homophily_drops: Floats, neighbours: Ints
) -> Floats:
    error_counts = evaluator.compute_error_increase(neighbours, copy_of).error_counts
    # A homophily drop is at most 1/2, so the mean only breaks ties between error counts.
    return error_counts + homophily_drops[neighbours].mean(1)


def _replace_duplicates(individuals: Ints, candidate_nodes: Ints, rng: np.random.Generator) -> None:
    """Replace each repeated neighbour in a row of `individuals` by an unused candidate node, in place."""
    is_duplicate = ~mark_first_occurrences(individuals)
    for row in np.flatnonzero(is_duplicate.any(1)):
        used_nodes = individuals[row][~is_duplicate[row]]
        unused_nodes = np.setdiff1d(candidate_nodes, used_nodes, assume_unique=True)
        individuals[row, is_duplicate[row]] = rng.choice(unused_nodes, is_duplicate[row].sum(), replace=False)


def _select_tournament_winners(fitness_values: Floats, rng: np.random.Generator) -> Ints:
    """Pair all individuals at random, and return the index of the fitter one of each pair."""
    first, second = rng.permutation(len(fitness_values)).reshape(2, -1)
    return np.where(fitness_values[first] >= fitness_values[second], first, second)
