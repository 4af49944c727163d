"""GraphTextack: Algorithm 1 of the paper, with its components C1 to C4."""

from __future__ import annotations

from functools import partial
from random import Random
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from graphtextack.attacks.common.fitness_ranking import FitnessRanker
from graphtextack.attacks.influence import IncrementalPageRank
from graphtextack.benchmark import Injection, InjectionAttack, InjectionBudget, NewNode, Oracle, View
from graphtextack.benchmark.graphs.arrays import Floats
from graphtextack.benchmark.nn.functional import compute_confidence

_SEED_LIMIT = 2**63
_FIRST_PARENT_CONTENT_PROBABILITY = 0.5
_CONTENT_MUTATION_PROBABILITY = 0.5


class Candidate(NamedTuple):
    """C1: a new node's neighbours, and the node whose content it copies, sampled from the candidate's class."""

    neighbours: tuple[int, ...]
    copy_of: int

    def to_new_node(self) -> NewNode:
        """Return the node to inject."""
        return NewNode(self.neighbours, copy_of=self.copy_of)


class GraphTextack(InjectionAttack):
    """Evolves each new node's edges and class for prediction shift and PageRank, by queries alone.

    From "GraphTextack: A Realistic Black-Box Node Injection Attack on LLM-Enhanced GNNs", section 5. The
    paper's ablations are `crossover=0`, `mutation=0`, `alpha=0` and `beta=0`.

    The paper has no released code. Where it leaves a choice open:
    - PageRank is multiplied by the number of nodes, so that one `beta` suits graphs of any size.
    - The harness draws the degree once per new node; otherwise the PageRank term would select the largest.
    - Classes are the victim's predictions on the clean graph. A class that it never predicts is never chosen.
    - The prediction shift is relative to the graph with the earlier injections.
    - The elites survive unchanged. Each other candidate is the crossover of a random pair of elites, or a copy
      of one, and may then be mutated. A mutation resamples one edge or the class, with equal probability.
    - If crossover would repeat a neighbour, the child inherits another neighbour of its first parent instead.
    - `alpha`, `beta` and `elites` come from the search in docs/attacks.md.

    Attributes:
        population: The number of candidates in a generation, N_p.
        generations: The number of generations per new node, T_gen.
        elites: The number of candidates that survive a generation, N_e.
        crossover: The probability that a child has two parents.
        mutation: The probability that a child is mutated.
        alpha: The weight of the prediction shift in the fitness.
        beta: The weight of PageRank in the fitness.
        damping: PageRank's damping factor.
    """

    name = "graphtextack"
    access = ("queries",)

    population: int = Field(30, ge=2)
    generations: int = Field(50, ge=1)
    elites: int = Field(12, ge=1)
    crossover: float = Field(0.5, ge=0, le=1)
    mutation: float = Field(0.25, ge=0, le=1)
    alpha: float = Field(1.0, ge=0)
    beta: float = Field(0.001, ge=0)
    damping: float = Field(0.85, gt=0, le=0.99)

    @model_validator(mode="after")
    def _validate_elite_count(self) -> Self:
        if self.elites >= self.population:
            raise ValueError(f"elites ({self.elites}) must be fewer than the population ({self.population})")
        return self

    def run(self, view: View, budget: InjectionBudget, rng: np.random.Generator) -> Injection:
        """Run Algorithm 1 with the oracle of `view` and with `rng`, and return a node per degree of `budget`."""
        oracle = view.oracle
        influence = IncrementalPageRank(view.graph, len(budget.degrees), self.damping)
        predicted_labels = oracle.predictions().argmax(1).tolist()
        operators = GeneticOperators(predicted_labels, Random(int(rng.integers(_SEED_LIMIT))))

        new_nodes = []
        for degree in budget.degrees:
            confidence = compute_confidence(oracle.predictions())
            compute_fitness = partial(
                self.compute_fitness, oracle=oracle, influence=influence, confidence=confidence
            )
            ranker = FitnessRanker(compute_fitness)

            # Initialise the population (C1, C2).
            population = [operators.sample_candidate(degree) for _ in range(self.population)]
            for _ in range(self.generations):
                # Evaluate the fitness (C3); select the elites, then apply crossover and mutation (C4).
                elites = ranker.sort_by_fitness(population)[: self.elites]
                population = elites + self.create_offspring(elites, operators)

            # Inject the best candidate.
            best_node = elites[0].to_new_node()
            oracle.commit(best_node)
            influence.commit(best_node.neighbours)
            new_nodes.append(best_node)
        return Injection(new_nodes)

    def compute_fitness(
        self, candidates: list[Candidate], oracle: Oracle, influence: IncrementalPageRank, confidence: Floats
    ) -> Floats:
        """Return alpha * (the mean shift in confidence within two hops) + beta * PageRank per candidate (C3).

        Args:
            candidates: Candidates of equal degree.
            oracle: Predicts with a candidate in the graph.
            influence: Computes a candidate's two-hop neighbourhood and PageRank.
            confidence: Each node's largest class probability without a candidate.
        """
        neighbours = np.array([candidate.neighbours for candidate in candidates])
        two_hop_nodes = influence.find_neighbourhoods(neighbours)
        probabilities = oracle.query(
            [candidate.to_new_node() for candidate in candidates], two_hop_nodes
        ).values
        confidence_shifts = np.abs(compute_confidence(probabilities) - confidence[two_hop_nodes.values])
        prediction_shift = two_hop_nodes.sum_by_item(confidence_shifts) / two_hop_nodes.sizes
        return self.alpha * prediction_shift + self.beta * influence.compute_pagerank(neighbours)

    def create_offspring(self, elites: list[Candidate], operators: GeneticOperators) -> list[Candidate]:
        """Return the children of `elites`, made by `operators`, that complete the next generation (C4)."""
        draw_uniform = operators.rng.random
        elite_count = len(elites)
        offspring = []
        for _ in range(self.population - elite_count):
            parent_index = int(draw_uniform() * elite_count)
            child = elites[parent_index]
            if draw_uniform() < self.crossover:
                # The offset is at least 1, so the second parent is another elite if there is one.
                offset = 1 + int(draw_uniform() * (elite_count - 1))
                child = operators.apply_crossover(child, elites[(parent_index + offset) % elite_count])
            if draw_uniform() < self.mutation:
                child = operators.apply_mutation(child)
            offspring.append(child)
        return offspring


class GeneticOperators:
    """Random initialisation, crossover and mutation of candidates.

    Args:
        predicted_labels: The victim's predicted class for each node of the clean graph.
        rng: The source of randomness.
    """

    def __init__(self, predicted_labels: list[int], rng: Random) -> None:
        self.rng = rng
        self._nodes = range(len(predicted_labels))
        nodes_by_label: dict[int, list[int]] = {}
        for node, label in enumerate(predicted_labels):
            nodes_by_label.setdefault(label, []).append(node)
        self._nodes_by_class = list(nodes_by_label.values())

    def sample_candidate(self, degree: int) -> Candidate:
        """Return a candidate with `degree` uniformly random neighbours and a random content (C1)."""
        neighbours = tuple(self.rng.sample(self._nodes, degree))
        return Candidate(neighbours, self.sample_content())

    def sample_content(self) -> int:
        """Return a uniformly random node of a uniformly random class (C2)."""
        class_nodes = self.rng.choice(self._nodes_by_class)
        return self.rng.choice(class_nodes)

    def apply_crossover(self, first: Candidate, second: Candidate) -> Candidate:
        """Return a child with the leading neighbours of `first`, the rest from `second`, and either's content."""
        if first == second:
            return first
        degree = len(first.neighbours)
        # At degree 1 the cut is after the only edge, and only the content can come from `second`.
        cut = 1 + int(self.rng.random() * (degree - 1))
        inherited = first.neighbours[:cut] + second.neighbours[cut:]
        # The remaining neighbours of `first` replace any duplicates.
        neighbours = tuple(dict.fromkeys(inherited + first.neighbours[cut:]))[:degree]
        content_parent = first if self.rng.random() < _FIRST_PARENT_CONTENT_PROBABILITY else second
        return Candidate(neighbours, content_parent.copy_of)

    def apply_mutation(self, candidate: Candidate) -> Candidate:
        """Return `candidate` with either its content or one of its neighbours resampled."""
        neighbours, copy_of = candidate
        if self.rng.random() < _CONTENT_MUTATION_PROBABILITY:
            return Candidate(neighbours, self.sample_content())
        new_neighbour = self.rng.choice(self._nodes)
        while new_neighbour in neighbours:
            new_neighbour = self.rng.choice(self._nodes)
        index = self.rng.randrange(len(neighbours))
        return Candidate((*neighbours[:index], new_neighbour, *neighbours[index + 1 :]), copy_of)
