"""G²A2C: injection by an advantage actor-critic."""

from __future__ import annotations

import numpy as np
import torch
from pydantic import Field

from graphtextack.attacks.injection.g2a2c.agent import Agent
from graphtextack.attacks.injection.g2a2c.training import EPISODES_PER_TARGET, AgentTrainer, TrainingConfig
from graphtextack.benchmark import Injection, InjectionAttack, InjectionBudget, NewNode, View


class G2A2C(InjectionAttack):
    """An actor-critic, trained by querying the victim, generates a node and its edges for each random target.

    Ju et al. 2023, "Let Graph be the Go Board: Gradient-free Node Injection Attack for Graph Neural Networks
    via Reinforcement Learning". The reward for an edge is the increase in the victim's cross-entropy on the
    target, plus 10 for a flip, which ends the episode.

    Adaptations:
    - The trained policy makes one new node per random scored node, as in appendix C.2 of the GraphTextack paper.
    - The generated vector is replaced by a copy of the nearest existing node. The networks work on the 32 leading
      principal components of the embeddings; on all of them the policy gradient is too noisy to learn from.
    - A target's label is the victim's clean prediction.
    - Episodes run in batches, at ten times the original's learning rate. Returns are scaled over a batch,
      and the four episodes on one target share a baseline in addition to the critic's.
    - A training episode ends after `train_edges` edges. Training stops after five epochs without improvement,
      not two, because the reward is noisy; or when the query budget is exhausted.
    - The networks receive at most 16 of a target's neighbours. Once those are linked, further edges are random.

    Attributes:
        width: The width of the networks' layers.
        epochs: The maximum number of epochs.
        episodes: The number of episodes per epoch, rounded up to a multiple of `batch_size`.
        batch_size: The number of episodes per gradient step.
        patience: The number of epochs without improvement after which training stops.
        train_edges: The maximum number of edges in a training episode.
        learning_rate: Adam's learning rate.
        discount: The discount factor of the returns.
    """

    name = "g2a2c"
    access = ("queries", "embeddings")

    width: int = Field(256, ge=1)
    epochs: int = Field(15, ge=0)
    episodes: int = Field(2048, ge=1)
    batch_size: int = Field(64, ge=EPISODES_PER_TARGET, multiple_of=EPISODES_PER_TARGET)
    patience: int = Field(5, ge=1)
    train_edges: int = Field(2, ge=1)
    learning_rate: float = Field(0.001, gt=0)
    discount: float = Field(0.95, ge=0, le=1)

    @property
    def training_config(self) -> TrainingConfig:
        return TrainingConfig(
            max_epoch_count=self.epochs,
            episodes_per_epoch=self.episodes,
            batch_size=self.batch_size,
            patience=self.patience,
            max_edges_per_episode=self.train_edges,
            learning_rate=self.learning_rate,
            discount=self.discount,
        )

    def run(self, view: View, budget: InjectionBudget, rng: np.random.Generator) -> Injection:
        """Train an agent with the oracle of `view` and with `rng`, and return a node per degree of `budget`."""
        agent = Agent(view.graph, view.embeddings, view.num_classes, self.width, rng)
        target_nodes = np.resize(rng.permutation(view.scored_nodes), len(budget.degrees))
        AgentTrainer(agent, view.oracle, self.training_config).train(target_nodes, rng)

        new_nodes = []
        for start in range(0, len(target_nodes), self.batch_size):
            batch = slice(start, start + self.batch_size)
            degrees = np.array(budget.degrees[batch])
            with torch.no_grad():
                *_, last_step = agent.run_episodes(target_nodes[batch], degrees)
            for node, degree in zip(last_step.new_nodes, degrees, strict=True):
                new_nodes.append(_add_random_edges(node, degree, view.graph.num_nodes, rng))
        return Injection(new_nodes)


def _add_random_edges(node: NewNode, degree: int, node_count: int, rng: np.random.Generator) -> NewNode:
    """Return `node` with as many random neighbours added as it needs to reach `degree`."""
    random_nodes = rng.choice(node_count, degree, replace=False).tolist()
    distinct_nodes = list(dict.fromkeys([*node.neighbours, *random_nodes]))
    return NewNode(distinct_nodes[:degree], copy_of=node.copy_of)
