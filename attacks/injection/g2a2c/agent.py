"""The networks of G²A2C, and the sampling of episodes from them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch.distributions import Categorical, Normal, kl_divergence
from torch.nn import functional

from graphtextack.attacks.surrogate import center_features, find_best_nodes
from graphtextack.benchmark import Graph, NewNode
from graphtextack.benchmark.graphs.arrays import Bools, Floats, Ints, Ragged
from graphtextack.benchmark.nn.gcn import GCNModel

_MAX_NEIGHBOUR_COUNT = 16
_PRINCIPAL_COMPONENT_COUNT = 32
_MIN_STANDARD_DEVIATION = 1e-3
# Finite, so that an episode without a valid action still has a valid distribution.
_MASKED_LOGIT = -1e9


@dataclass(frozen=True)
class State:
    """The disjoint union of the episodes' subgraphs, each a target node followed by some of its neighbours.

    Attributes:
        features: A row for each subgraph node and then, after the first step, for each episode's new node.
        edge_index: The edges between those rows, in both directions.
        target_rows: The row of each episode's target node.
    """

    features: torch.Tensor
    edge_index: torch.Tensor
    target_rows: torch.Tensor


@dataclass(frozen=True)
class Step:
    """One action in each episode of a batch. The first creates a node linked to the target; later ones add an edge.

    Attributes:
        state: The state before the action.
        has_acted: For each episode, whether it has added an edge in this step.
        log_probabilities: The log-probability of each episode's action.
        kl_penalty: The mean KL divergence of the feature distribution from a standard normal distribution.
        new_nodes: Each episode's new node after the action.
    """

    state: State
    has_acted: Bools
    log_probabilities: torch.Tensor
    kl_penalty: torch.Tensor
    new_nodes: list[NewNode]


class _LeakyGCN(GCNModel):
    """A GCN with a leaky ReLU after every layer, including the last."""

    def update_state(self, layer: int, summed: torch.Tensor, h: torch.Tensor) -> torch.Tensor:
        return functional.leaky_relu(summed + self.biases[layer])


class Agent(torch.nn.Module):
    """The node generator, the edge sampler and the critic, each a 2-layer GCN with a linear head.

    Args:
        graph: The clean graph.
        embeddings: The victim's input features, of shape (nodes, features).
        class_count: The number of classes.
        width: The width of the GCNs' layers.
        rng: Samples the subgraphs. The weights and the actions come from torch's global generator.
    """

    def __init__(
        self, graph: Graph, embeddings: Floats, class_count: int, width: int, rng: np.random.Generator
    ) -> None:
        super().__init__()
        self._graph = graph
        self._adjacency = graph.adjacency()
        self._features = _compute_principal_components(embeddings)
        self._rng = rng

        feature_count = self._features.shape[1]
        layer_widths = [feature_count, width, width]
        self.generator = _LeakyGCN(layer_widths, 0)
        self.sampler = _LeakyGCN(layer_widths, 0)
        self.critic = _LeakyGCN(layer_widths, 0)
        # From a subgraph's sum, maximum and target embeddings to a mean and a standard deviation per feature.
        self.node_head = torch.nn.Linear(3 * width, 2 * feature_count)
        # From a node's embedding, the new node's features and the target's embedding to an edge's logit.
        self.edge_head = torch.nn.Linear(2 * width + feature_count, 1)
        self.class_head = torch.nn.Linear(width, class_count)
        # The initial policy has the mean and the overall standard deviation of the features: 0 and 1.
        torch.nn.init.zeros_(self.node_head.weight)
        self.node_head.bias.data = torch.cat([torch.zeros(feature_count), torch.ones(feature_count)])

    def compute_critic_logits(self, state: State) -> torch.Tensor:
        """Return the critic's logits for the target nodes of `state`, of shape (episodes, classes)."""
        return self.class_head(self.critic(state.features, state.edge_index)[state.target_rows])

    def run_episodes(self, target_nodes: Ints, degrees: Ints) -> Iterator[Step]:
        """Yield the steps of one episode for each of `target_nodes`, all in one batch.

        An episode ends when its new node has its entry of `degrees` edges, or is linked to its whole subgraph.
        """
        subgraph_nodes, state = self._sample_subgraphs(target_nodes)
        row_count = len(subgraph_nodes.values)
        episode_of_row = torch.tensor(subgraph_nodes.item_indices)

        feature_policy = self._compute_feature_policy(state, episode_of_row)
        sampled_features = feature_policy.sample()
        copied_nodes = find_best_nodes(self._features, sampled_features.numpy(), nearest=True)
        kl_penalty = kl_divergence(feature_policy, Normal(0.0, 1.0)).mean()
        log_probabilities = feature_policy.log_prob(sampled_features).sum(1)
        all_features = torch.cat([state.features, torch.tensor(self._features[copied_nodes])])

        # The first edge of each new node is to its target.
        selected_rows = subgraph_nodes.offsets[:-1]
        is_linked = np.zeros(row_count, bool)
        has_acted = np.ones(len(target_nodes), bool)
        for edge_count in range(1, degrees.max() + 1):
            is_linked[selected_rows] = True
            new_nodes = _create_new_nodes(subgraph_nodes, is_linked, copied_nodes)
            yield Step(state, has_acted, log_probabilities, kl_penalty, new_nodes)

            has_acted = (edge_count < degrees) & (edge_count < subgraph_nodes.sizes)
            if not has_acted.any():
                return
            new_edges = torch.stack([torch.tensor(selected_rows), row_count + episode_of_row[selected_rows]])
            edge_index = torch.cat([state.edge_index, new_edges, new_edges.flip(0)], 1)
            state = State(all_features, edge_index, state.target_rows)

            edge_policy = self._compute_edge_policy(state, episode_of_row, is_linked)
            row_offsets = edge_policy.sample()
            selected_rows = (state.target_rows + row_offsets).numpy()[has_acted]
            log_probabilities = edge_policy.log_prob(row_offsets)

    def _sample_subgraphs(self, target_nodes: Ints) -> tuple[Ragged, State]:
        """Return the nodes of a random 1-hop subgraph for each of `target_nodes`, and the initial state."""
        subgraph_nodes = Ragged.from_items(
            [node, *self._rng.permutation(self._graph.neighbours(node).copy())[:_MAX_NEIGHBOUR_COUNT]]
            for node in target_nodes
        )
        nodes = subgraph_nodes.values
        episode_of_row = subgraph_nodes.item_indices
        edges = self._adjacency[nodes][:, nodes].tocoo()
        is_within_episode = episode_of_row[edges.row] == episode_of_row[edges.col]
        edge_index = np.stack([edges.row, edges.col])[:, is_within_episode].astype(np.int64)
        state = State(
            features=torch.tensor(self._features[nodes]),
            edge_index=torch.tensor(edge_index),
            target_rows=torch.tensor(subgraph_nodes.offsets[:-1]),
        )
        return subgraph_nodes, state

    def _compute_feature_policy(self, state: State, episode_of_row: torch.Tensor) -> Normal:
        """Return the distribution of each episode's new feature vector."""
        hidden = self.generator(state.features, state.edge_index)
        zeros = hidden.new_zeros(len(state.target_rows), hidden.shape[1])
        index = episode_of_row[:, None].expand_as(hidden)
        sum_pooled = zeros.scatter_reduce(0, index, hidden, "sum", include_self=False)
        max_pooled = zeros.scatter_reduce(0, index, hidden, "amax", include_self=False)
        head_input = torch.cat([sum_pooled, max_pooled, hidden[state.target_rows]], 1)
        mean, deviation = self.node_head(head_input).chunk(2, dim=1)
        return Normal(mean, deviation.abs() + _MIN_STANDARD_DEVIATION)

    def _compute_edge_policy(
        self, state: State, episode_of_row: torch.Tensor, is_linked: Bools
    ) -> Categorical:
        """Return the distribution of each episode's next neighbour, as a row offset from its target."""
        row_count = len(episode_of_row)
        hidden = self.sampler(state.features, state.edge_index)[:row_count]
        new_node_features = state.features[row_count:][episode_of_row]
        target_hidden = hidden[state.target_rows][episode_of_row]
        row_logits = self.edge_head(torch.cat([hidden, new_node_features, target_hidden], 1))[:, 0]

        row_offsets = torch.arange(row_count) - state.target_rows[episode_of_row]
        logits = torch.full((len(state.target_rows), _MAX_NEIGHBOUR_COUNT + 1), _MASKED_LOGIT)
        logits[episode_of_row, row_offsets] = row_logits.masked_fill(torch.tensor(is_linked), _MASKED_LOGIT)
        return Categorical(logits=logits)


def _compute_principal_components(embeddings: Floats) -> Floats:
    """Return the leading principal components of `embeddings`, scaled to an overall standard deviation of 1."""
    centered = center_features(embeddings)
    _, eigenvectors = np.linalg.eigh(centered.T @ centered)
    components = centered @ eigenvectors[:, -_PRINCIPAL_COMPONENT_COUNT:]
    return components / (components.std() or 1)


def _create_new_nodes(subgraph_nodes: Ragged, is_linked: Bools, copied_nodes: Ints) -> list[NewNode]:
    """Return each episode's new node, with edges to the nodes of its subgraph for which `is_linked` is true."""
    degrees = subgraph_nodes.sum_by_item(is_linked.astype(float)).astype(int)
    neighbour_arrays = np.split(subgraph_nodes.values[is_linked], np.cumsum(degrees)[:-1])
    return [
        NewNode(neighbours, copy_of=copy_of)
        for neighbours, copy_of in zip(neighbour_arrays, copied_nodes, strict=True)
    ]
