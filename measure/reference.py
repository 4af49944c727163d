"""Unoptimised reference implementations in PyG and networkx, which tests and speed ratios compare against."""

from __future__ import annotations

from itertools import pairwise

import networkx as nx
import numpy as np
import torch
from torch_geometric.nn import GCNConv

from graphtextack.benchmark import Graph, NewNode
from graphtextack.benchmark.graphs.arrays import Floats
from graphtextack.benchmark.nn.gcn import GCNModel


class PygGCN(torch.nn.Module):
    """A GCN of PyG's `GCNConv` layers.

    Args:
        widths: The number of features, each hidden width, and the number of classes.
        dropout: The dropout probability between layers.
        cached: Whether each layer caches the normalised adjacency matrix.
    """

    def __init__(self, widths: list[int], dropout: float = 0.5, *, cached: bool = False) -> None:
        super().__init__()
        self.convs = torch.nn.ModuleList(
            GCNConv(input_width, output_width, cached=cached)
            for input_width, output_width in pairwise(widths)
        )
        self.dropout = torch.nn.Dropout(dropout)

    @classmethod
    def from_gcn_model(cls, model: GCNModel) -> PygGCN:
        """Return a module with the weights of `model`, in evaluation mode."""
        feature_count = model.weights[0].shape[0]
        reference = cls([feature_count, *(len(bias) for bias in model.biases)])
        state: dict[str, torch.Tensor] = {}
        for index, (weight, bias) in enumerate(zip(model.weights, model.biases, strict=True)):
            state[f"convs.{index}.lin.weight"] = weight.T
            state[f"convs.{index}.bias"] = bias
        reference.load_state_dict(state)
        return reference.eval()

    def forward(
        self, x: torch.Tensor, edge_index: torch.Tensor, edge_weight: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Return logits (nodes, classes) for `x` (nodes, features), `edge_index` (2, edges) and `edge_weight`."""
        for index, conv in enumerate(self.convs):
            if index > 0:
                x = self.dropout(x.relu())
            x = conv(x, edge_index, edge_weight)
        return x


def to_networkx(graph: Graph) -> nx.Graph[int]:
    """Return the nodes and edges of `graph` as an undirected networkx graph."""
    networkx_graph: nx.Graph[int] = nx.empty_graph(graph.num_nodes)
    networkx_graph.add_edges_from(graph.edges.tolist())
    return networkx_graph


class ReferenceFitnessEvaluator:
    """Evaluates each candidate node with a full forward pass of `model` and a full PageRank on `graph`.

    `confidence` holds the largest class probability of each node on the clean graph.
    """

    def __init__(self, model: torch.nn.Module, graph: Graph) -> None:
        self._model = model
        self._features = torch.tensor(graph.x)
        self._edge_index = torch.tensor(graph.edge_index)
        self._networkx_graph = to_networkx(graph)
        with torch.no_grad():
            self.confidence = model(self._features, self._edge_index).softmax(1).max(1).values.numpy()

    def compute_fitness(self, node: NewNode, alpha: float, beta: float) -> float:
        """Return GraphTextack's fitness of `node`, which must copy an existing node's features.

        It is `alpha` * the mean confidence shift within two hops + `beta` * its PageRank * the node count.
        """
        graph = self._networkx_graph
        new_index = len(self._features)
        graph.add_edges_from((new_index, neighbour) for neighbour in node.neighbours)
        two_hop_nodes = list(set(nx.single_source_shortest_path_length(graph, new_index, 2)) - {new_index})
        scaled_pagerank = nx.pagerank(graph)[new_index] * (new_index + 1)
        graph.remove_node(new_index)
        attacked_confidence = self._predict_probabilities(node)[two_hop_nodes].max(1)
        confidence_shift = np.abs(attacked_confidence - self.confidence[two_hop_nodes]).mean()
        return float(alpha * confidence_shift + beta * scaled_pagerank)

    @torch.no_grad()
    def _predict_probabilities(self, node: NewNode) -> Floats:
        """Return the probabilities (nodes + 1, classes) with `node` injected last."""
        new_index = len(self._features)
        new_edges = torch.tensor([[new_index] * len(node.neighbours), node.neighbours])
        features = torch.cat([self._features, self._features[node.copy_of].unsqueeze(0)])
        edge_index = torch.cat([self._edge_index, new_edges, new_edges.flip(0)], dim=1)
        return self._model(features, edge_index).softmax(1).numpy()
