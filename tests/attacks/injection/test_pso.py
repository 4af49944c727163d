import numpy as np
import pytest

from graphtextack.attacks.injection.pso import move_particles

POSITIONS = np.array([[1, 2, 3], [4, 5, 6]])
DESTINATION = np.array([7, 8, 9])


def test_move_particles_with_large_velocity_reaches_destination(rng):
    assert (move_particles(POSITIONS, DESTINATION, np.full((2, 3), 50.0), 1, rng) == DESTINATION).all()


@pytest.mark.parametrize(("velocity", "move_probability"), [(-50.0, 1), (50.0, 0)])
def test_move_particles_with_negative_velocity_or_zero_probability_keeps_positions(
    rng, velocity, move_probability
):
    velocities = np.full((2, 3), velocity)
    assert (move_particles(POSITIONS, DESTINATION, velocities, move_probability, rng) == POSITIONS).all()
