"""Discrete particle swarm optimisation of each new node's edges."""

from __future__ import annotations

from functools import partial

import numpy as np
from pydantic import Field
from scipy.special import expit

from graphtextack.attacks.common.surrogate_evaluator import (
    FitnessFunction,
    SurrogateEvaluator,
    mark_first_occurrences,
)
from graphtextack.attacks.surrogate import Surrogate
from graphtextack.benchmark import Injection, InjectionAttack, InjectionBudget, NewNode, View
from graphtextack.benchmark.graphs.arrays import Floats, Ints

_MAX_VELOCITY = 3
# The inertia decreases linearly over the iterations, from 0.8 toward 0.2.
_INITIAL_INERTIA = 0.8
_INERTIA_DECREASE = 0.6
# The mutation probability is 1 - this factor * (the fraction of changed coordinates).
_MUTATION_DECAY = 2
# Below 1/2, so that the probability term of the fitness only breaks ties between error counts.
_TIE_BREAK_WEIGHT = 0.49
# With fewer scored nodes per edge than this, all nodes are candidate neighbours.
_MIN_SCORED_NODES_PER_EDGE = 2


class PSO(InjectionAttack):
    """A particle swarm searches for the edges of each new node that maximise a GCN surrogate's errors.

    Zang et al. 2020, "Word-level Textual Adversarial Attacking as Combinatorial Optimization".

    Adaptations, the first two from appendix C.2 of the GraphTextack paper:
    - A coordinate is an edge's endpoint, not a word, and a new node copies a random node.
    - Fitness is the accuracy that a 2-layer GCN surrogate loses, with its clean predictions as labels (see
      `SurrogateEvaluator`). Ties are broken by the larger drop in probability.
    - Each new node has a separate swarm. The "original" position is a random set of scored nodes.
    - A coordinate's best replacement is the best of `options` random scored nodes, each evaluated as a single edge.
    - A move that would repeat an endpoint is rejected.

    Attributes:
        particles: The size of a swarm.
        iterations: The number of iterations per new node.
        options: The number of replacements that a mutation compares.
    """

    name = "pso"
    access = ("embeddings",)

    particles: int = Field(60, ge=1)
    iterations: int = Field(20, ge=1)
    options: int = Field(8, ge=1)

    def run(self, view: View, budget: InjectionBudget, rng: np.random.Generator) -> Injection:
        """Return a node for each degree of `budget` against the scored nodes of `view`, drawing from `rng`."""
        evaluator = SurrogateEvaluator(view, Surrogate.fit_gcn(view, view.embeddings), len(budget.degrees))
        new_nodes = []
        for degree in budget.degrees:
            copy_of = int(rng.integers(view.graph.num_nodes))
            candidate_nodes = view.scored_nodes
            if len(candidate_nodes) < _MIN_SCORED_NODES_PER_EDGE * degree:
                candidate_nodes = np.arange(view.graph.num_nodes)
            compute_fitness = partial(_compute_fitness, evaluator, copy_of)
            neighbours = self.search_neighbours(compute_fitness, candidate_nodes, degree, rng)
            evaluator.commit(neighbours, copy_of)
            new_nodes.append(NewNode(neighbours, copy_of=copy_of))
        return Injection(new_nodes)

    def search_neighbours(
        self, compute_fitness: FitnessFunction, candidate_nodes: Ints, degree: int, rng: np.random.Generator
    ) -> Ints:
        """Return the `degree` distinct `candidate_nodes` with the best `compute_fitness` that a swarm finds.

        All random choices are drawn from `rng`.
        """
        original = rng.choice(candidate_nodes, degree, replace=False)
        mutate_positions = partial(self._mutate_positions, original, compute_fitness, candidate_nodes, rng)
        positions = mutate_positions(np.tile(original, (self.particles, 1)), mutate_all=True)
        velocities = rng.uniform(-_MAX_VELOCITY, _MAX_VELOCITY, (self.particles, 1)).repeat(degree, axis=1)
        personal_best = positions.copy()
        personal_best_fitness = compute_fitness(positions)

        for progress in np.arange(self.iterations) / self.iterations:
            global_best = personal_best[personal_best_fitness.argmax()]
            inertia = _INITIAL_INERTIA - _INERTIA_DECREASE * progress
            attraction = _compute_attraction(positions, personal_best)
            attraction += _compute_attraction(positions, global_best)
            velocities = inertia * velocities + (1 - inertia) * attraction

            # The probability of a move toward the personal best has the same schedule as the inertia.
            previous_positions = positions
            positions = move_particles(positions, personal_best, velocities, inertia, rng)
            positions = move_particles(positions, global_best, velocities, 1 - inertia, rng)
            positions = mutate_positions(positions)

            moved_particles = np.flatnonzero((positions != previous_positions).any(1))
            new_fitness = compute_fitness(positions[moved_particles])
            is_improved = new_fitness > personal_best_fitness[moved_particles]
            improved_particles = moved_particles[is_improved]
            personal_best[improved_particles] = positions[improved_particles]
            personal_best_fitness[improved_particles] = new_fitness[is_improved]
        return personal_best[personal_best_fitness.argmax()]

    def _mutate_positions(
        self,
        original: Ints,
        compute_fitness: FitnessFunction,
        candidate_nodes: Ints,
        rng: np.random.Generator,
        positions: Ints,
        *,
        mutate_all: bool = False,
    ) -> Ints:
        """Return `positions` after replacing, in random particles, one coordinate that still equals `original`."""
        is_unchanged = positions == original
        mutation_probabilities = _MUTATION_DECAY * is_unchanged.mean(1) - (_MUTATION_DECAY - 1)
        is_selected = rng.random(len(positions)) < mutation_probabilities
        particles = np.flatnonzero(is_selected | mutate_all)

        options = rng.choice(candidate_nodes, (len(particles), self.options))
        option_fitness = compute_fitness(options.reshape(-1, 1)).reshape(options.shape)
        replacements = options[np.arange(len(particles)), option_fitness.argmax(1)]
        # The largest random key selects one of the unchanged coordinates uniformly.
        coordinates = np.where(is_unchanged, rng.random(positions.shape), 0).argmax(1)

        mutated_positions = positions.copy()
        mutated_positions[particles, coordinates[particles]] = replacements
        return _reject_duplicate_moves(mutated_positions, positions)


def move_particles(
    positions: Ints, destination: Ints, velocities: Floats, move_probability: float, rng: np.random.Generator
) -> Ints:
    """Return `positions` after a random move toward `destination`.

    Args:
        positions: The particles' coordinates, of shape (particles, degree).
        destination: One position for all particles, or one per particle.
        velocities: A moving particle copies each coordinate with the probability sigmoid(velocity).
        move_probability: The probability that a particle moves.
        rng: The source of randomness.
    """
    is_moving = rng.random((len(positions), 1)) < move_probability
    is_copied = rng.random(positions.shape) < expit(velocities)
    return _reject_duplicate_moves(np.where(is_moving & is_copied, destination, positions), positions)


def _compute_fitness(evaluator: SurrogateEvaluator, copy_of: int, positions: Ints) -> Floats:
    error_counts, probability_drops = evaluator.compute_error_increase(positions, copy_of)
    return error_counts + _TIE_BREAK_WEIGHT * probability_drops / (1 + np.abs(probability_drops))


def _compute_attraction(positions: Ints, destination: Ints) -> Ints:
    """Return the velocity term that is positive for the coordinates that differ from `destination`."""
    return np.where(positions == destination, -_MAX_VELOCITY, _MAX_VELOCITY)


def _reject_duplicate_moves(new_positions: Ints, old_positions: Ints) -> Ints:
    """Return `new_positions`, with the old position for each particle that would repeat a node."""
    is_valid = mark_first_occurrences(new_positions).all(1, keepdims=True)
    return np.where(is_valid, new_positions, old_positions)
