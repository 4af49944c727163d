"""Advantage actor-critic training of the G²A2C agent, with rewards from the oracle."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from graphtextack.attacks.injection.g2a2c.agent import Agent
from graphtextack.benchmark import Oracle
from graphtextack.benchmark.graphs.arrays import Bools, Floats, Ints
from graphtextack.benchmark.nn.optimizer import Adam

# The consecutive episodes of a batch that have the same target node and share a baseline.
EPISODES_PER_TARGET = 4

_FLIP_REWARD = 10.0
_PROBABILITY_EPSILON = 1e-12
_DEVIATION_EPSILON = 1e-8


@dataclass(frozen=True)
class TrainingConfig:
    """The training parameters of `G2A2C`, which describes them."""

    max_epoch_count: int
    episodes_per_epoch: int
    batch_size: int
    patience: int
    max_edges_per_episode: int
    learning_rate: float
    discount: float


@dataclass(frozen=True)
class _Trajectories:
    """A batch of episodes. All fields except the scalar `kl_penalty` have the shape (steps, episodes)."""

    rewards: Floats
    is_active: Bools
    log_probabilities: torch.Tensor
    critic_values: torch.Tensor
    kl_penalty: torch.Tensor


class AgentTrainer:
    """Trains `agent` according to `config`, with the clean predictions of `oracle` as labels."""

    def __init__(self, agent: Agent, oracle: Oracle, config: TrainingConfig) -> None:
        self._agent = agent
        self._oracle = oracle
        self._config = config
        self._optimizer = Adam(agent.parameters(), config.learning_rate)
        clean_probabilities = oracle.predictions()
        self._labels = clean_probabilities.argmax(1)
        self._clean_losses = -np.log(clean_probabilities.max(1))

    def train(self, target_nodes: Ints, rng: np.random.Generator) -> list[float]:
        """Train on `target_nodes`, shuffled by `rng`, and restore the weights of the best epoch.

        Returns:
            The mean reward per episode in each epoch.
        """
        epoch_rewards: list[float] = []
        best_weights = None
        for epoch in range(self._config.max_epoch_count):
            batch_rewards = self._train_epoch(rng.permutation(target_nodes))
            if not batch_rewards:
                break
            epoch_rewards.append(float(np.mean(batch_rewards)))
            if epoch_rewards[-1] == max(epoch_rewards):
                best_weights = {name: weight.clone() for name, weight in self._agent.state_dict().items()}
            epochs_without_improvement = epoch - np.argmax(epoch_rewards)
            if epochs_without_improvement >= self._config.patience:
                break
        if best_weights is not None:
            self._agent.load_state_dict(best_weights)
        return epoch_rewards

    def _train_epoch(self, target_nodes: Ints) -> list[float]:
        """Train on as many batches as the query budget allows, and return the mean reward of each."""
        config = self._config
        batch_count = math.ceil(config.episodes_per_epoch / config.batch_size)
        targets_per_batch = config.batch_size // EPISODES_PER_TARGET
        batch_rewards = []
        for batch_targets in np.resize(target_nodes, (batch_count, targets_per_batch)):
            if self._oracle.remaining < config.batch_size * config.max_edges_per_episode:
                break
            trajectories = self._collect_trajectories(batch_targets.repeat(EPISODES_PER_TARGET))
            self._optimizer.apply_gradient_step(_compute_loss(trajectories, config.discount))
            batch_rewards.append(float(trajectories.rewards.sum() / config.batch_size))
        return batch_rewards

    def _collect_trajectories(self, target_nodes: Ints) -> _Trajectories:
        """Run an episode for each of `target_nodes`, and query the oracle for the rewards."""
        episode_count = len(target_nodes)
        labels = self._labels[target_nodes]
        victim_losses = self._clean_losses[target_nodes]
        is_running = np.ones(episode_count, bool)
        degrees = np.full(episode_count, self._config.max_edges_per_episode)
        rewards = []
        active_masks = []
        log_probabilities = []
        critic_values = []
        for step in self._agent.run_episodes(target_nodes, degrees):
            is_active = is_running & step.has_acted
            episodes = np.flatnonzero(is_active)
            new_nodes = [step.new_nodes[episode] for episode in episodes]
            probabilities = self._oracle.query(new_nodes, target_nodes[episodes, None]).values
            new_losses = -np.log(
                probabilities[np.arange(len(episodes)), labels[episodes]] + _PROBABILITY_EPSILON
            )
            is_flipped = probabilities.argmax(1) != labels[episodes]

            step_rewards = np.zeros(episode_count, np.float32)
            step_rewards[episodes] = (
                new_losses - victim_losses[episodes] + np.where(is_flipped, _FLIP_REWARD, 0.0)
            )
            victim_losses[episodes] = new_losses
            is_running[episodes] = ~is_flipped

            # The critic's estimate of a state's value is its cross-entropy on the target node.
            critic_logits = self._agent.compute_critic_logits(step.state)
            critic_values.append(
                functional.cross_entropy(critic_logits, torch.tensor(labels), reduction="none")
            )
            rewards.append(step_rewards)
            active_masks.append(is_active)
            log_probabilities.append(step.log_probabilities)
        return _Trajectories(
            rewards=np.stack(rewards),
            is_active=np.stack(active_masks),
            log_probabilities=torch.stack(log_probabilities),
            critic_values=torch.stack(critic_values),
            kl_penalty=step.kl_penalty,
        )


def _compute_loss(trajectories: _Trajectories, discount: float) -> torch.Tensor:
    """Return the sum of the actor's loss, the critic's loss and the KL penalty."""
    returns = _compute_returns(trajectories.rewards, discount)
    scaled_returns = torch.tensor(returns / (returns[trajectories.is_active].std() + _DEVIATION_EPSILON))
    is_active = torch.tensor(trajectories.is_active)

    advantages = _subtract_target_baseline(scaled_returns - trajectories.critic_values.detach(), is_active)
    weighted_log_probabilities = trajectories.log_probabilities[is_active] * advantages
    actor_loss = -(weighted_log_probabilities / (advantages.std() + _DEVIATION_EPSILON)).mean()
    critic_loss = functional.smooth_l1_loss(trajectories.critic_values[is_active], scaled_returns[is_active])
    return actor_loss + critic_loss + trajectories.kl_penalty


def _compute_returns(rewards: Floats, discount: float) -> Floats:
    """Return the discounted sum of the rewards from each step onward, of shape (steps, episodes)."""
    returns = rewards.copy()
    for step_index in reversed(range(1, len(returns))):
        returns[step_index - 1] += discount * returns[step_index]
    return returns


def _subtract_target_baseline(advantages: torch.Tensor, is_active: torch.Tensor) -> torch.Tensor:
    """Return the active entries of `advantages`, each minus the mean of those with the same step and target."""
    grouped_shape = (len(advantages), -1, EPISODES_PER_TARGET)
    grouped_advantages = advantages.masked_fill(~is_active, 0).view(grouped_shape)
    active_counts = is_active.view(grouped_shape).sum(2, keepdim=True).clamp(min=1)
    baselines = grouped_advantages.sum(2, keepdim=True) / active_counts
    return (grouped_advantages - baselines).view(is_active.shape)[is_active]
