import numpy as np
import pytest

from graphtextack.attacks.injection.g2a2c.agent import Agent
from graphtextack.attacks.injection.g2a2c.attack import G2A2C
from graphtextack.attacks.injection.g2a2c.training import AgentTrainer
from graphtextack.benchmark.runtime.seeding import seed_global_generators


@pytest.fixture
def agent(view):
    """An untrained agent. torch's global generator stays seeded during the test."""
    with seed_global_generators(np.random.default_rng(0)):
        yield Agent(view.graph, view.embeddings, class_count=3, width=32, rng=np.random.default_rng(0))


def test_training_increases_reward(agent, view, rng):
    config = G2A2C(epochs=6, episodes=1024, learning_rate=0.005).training_config
    epoch_rewards = AgentTrainer(agent, view.oracle, config).train(view.scored_nodes[:48], rng)
    assert max(epoch_rewards[2:]) > 1.3 * epoch_rewards[0]


def test_training_updates_every_network(agent, view, rng):
    initial_weights = {name: weight.clone() for name, weight in agent.named_parameters()}
    config = G2A2C(epochs=1, episodes=256).training_config
    AgentTrainer(agent, view.oracle, config).train(view.scored_nodes[:48], rng)
    changed_modules = {
        name.partition(".")[0]
        for name, weight in agent.named_parameters()
        if (weight != initial_weights[name]).any()
    }
    assert changed_modules == {"generator", "sampler", "critic", "node_head", "edge_head", "class_head"}


def test_episode_links_to_target_then_to_its_neighbours(agent, view):
    target_node = view.scored_nodes[view.graph.degrees[view.scored_nodes].argmax()]
    steps = list(agent.run_episodes(np.array([target_node]), np.array([3])))
    assert steps[0].new_nodes[0].neighbours == (target_node,)
    assert len(set(steps[2].new_nodes[0].neighbours) & set(view.graph.neighbours(target_node))) == 2
