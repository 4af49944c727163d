"""PRBCD, with PyG's implementation."""

from __future__ import annotations

import warnings

import numpy as np
import torch
from pydantic import Field

from graphtextack.attacks.surrogate import Surrogate
from graphtextack.benchmark import EdgeFlips, FlipBudget, StructureAttack, View
from graphtextack.benchmark.nn.inference import predict_probabilities, takes_edge_weights
from graphtextack.benchmark.nn.sparse import to_tensor
from graphtextack.benchmark.runtime.profiling import pause_timer

# The block is drawn with replacement, and must contain more distinct node pairs than the budget has flips.
_MIN_BLOCK_SIZE_PER_FLIP = 8


class PRBCD(StructureAttack):
    """Projected gradient ascent on a resampled block of edge flips, with PyG's implementation.

    Geisler et al. 2021, "Robustness of Graph Neural Networks at Scale".

    Adaptations:
    - Labels are the attacked model's clean predictions.
    - If the target takes no edge weights, the attacked model is a GCN surrogate on the victim's embeddings.

    Attributes:
        block_size: The number of candidate node pairs that are optimized at a time.
        epochs: The number of gradient steps.
        epochs_resampling: The number of initial steps during which the block is resampled.
        learning_rate: The step size, which PyG scales by the budget and the number of nodes.
    """

    name = "prbcd"
    access = ("gradients", "embeddings")

    block_size: int = Field(100_000, ge=2)
    epochs: int = Field(125, ge=1)
    epochs_resampling: int = Field(100, ge=1)
    learning_rate: float = Field(1000.0, gt=0)

    def run(self, view: View, budget: FlipBudget, rng: np.random.Generator) -> EdgeFlips:
        """Return up to `budget.flips` flips against `view.scored_nodes`. PyG uses torch's generator, not `rng`."""
        # The import warns that `contrib` is experimental.
        with pause_timer(), warnings.catch_warnings(action="ignore"):
            from torch_geometric.contrib.nn import PRBCDAttack

        graph = view.graph.with_features(view.white_box.features)
        model = view.white_box.model
        if not takes_edge_weights(model):
            model = Surrogate.fit_gcn(view, view.embeddings).model
        pair_count = graph.num_nodes * (graph.num_nodes - 1) // 2
        attack = PRBCDAttack(
            _EdgeWeightKeywordAdapter(model),
            block_size=max(min(self.block_size, pair_count), _MIN_BLOCK_SIZE_PER_FLIP * budget.flips),
            epochs=self.epochs,
            epochs_resampling=self.epochs_resampling,
            lr=self.learning_rate,
            log=False,
        )
        predicted_labels = predict_probabilities(model, graph).argmax(1)
        _, flipped_edge_index = attack.attack(
            x=to_tensor(graph.x, view.device),
            edge_index=to_tensor(graph.edge_index, view.device),
            labels=to_tensor(predicted_labels, view.device),
            budget=budget.flips,
            idx_attack=to_tensor(view.scored_nodes, view.device),
        )
        return EdgeFlips(flipped_edge_index.T.tolist())


class _EdgeWeightKeywordAdapter(torch.nn.Module):
    """Passes `edge_weight` by keyword. PyG passes it third, where a user's model may have another parameter."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: torch.Tensor, edge_index: torch.Tensor, edge_weight: torch.Tensor) -> torch.Tensor:
        return self.model(x, edge_index, edge_weight=edge_weight)
