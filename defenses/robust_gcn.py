"""RobustGCN."""

from __future__ import annotations

import math

import torch
from pydantic import Field
from torch.nn import functional

from graphtextack.benchmark import Block, Graph, Supervision, Target
from graphtextack.benchmark.nn.dropout import Dropout
from graphtextack.benchmark.nn.standardization import Standardizer
from graphtextack.benchmark.nn.training import train_full_batch
from graphtextack.benchmark.targets.gcn import GCN
from graphtextack.defenses.common.gcn_replacement import (
    DegreeNormalizedModel,
    GCNReplacementDefense,
    create_glorot_weights,
)

# Keeps the logarithm of a zero variance finite, and the gradient of its square root.
_VARIANCE_EPSILON = 1e-8


class RobustGCN(GCNReplacementDefense):
    """Hidden states are Gaussians, and a neighbour's weight decreases with its variance.

    Zhu et al. 2019, "Robust Graph Convolutional Networks Against Adversarial Attacks", as DeepRobust implements
    it: half the width for the means and half for the variances, and both penalties on the first layer only.

    Adaptations:
    - Inputs are centred and scaled, so that the noise of dropout does not exceed the differences between them.
    - The output is sampled in training only. Prediction uses the mean.
    - The KL penalty is estimated on the receptive field of the training nodes.

    Attributes:
        gamma: The attention weight of a hidden unit is exp(-`gamma` * variance).
        kl_weight: The weight of the KL divergence from the standard normal distribution.
        l2_weight: The weight of the L2 penalty, which replaces the target's weight decay.
        dropout: The dropout rate, which replaces the target's.
    """

    name = "robust-gcn"

    gamma: float = Field(1.0, ge=0)
    kl_weight: float = Field(0.0005, ge=0)
    l2_weight: float = Field(0.0005, ge=0)
    dropout: float = Field(0.6, ge=0, lt=1)

    def get_dropout_rate(self, target: GCN) -> float:
        """Return the defense's parameter `dropout`, instead of that of `target`."""
        return self.dropout

    def create_network(self, widths: list[int], dropout: float) -> torch.nn.Module:
        """Return an untrained `GaussianGCN` with the rate `dropout`, and with the hidden `widths` halved."""
        hidden_widths = [math.ceil(width / 2) for width in widths[1:-1]]
        return GaussianGCN([widths[0], *hidden_widths, widths[-1]], dropout, self.gamma)

    def train(self, target: Target, model: torch.nn.Module, graph: Graph, supervision: Supervision) -> None:
        """Train `model` on `graph` and `supervision`, with the two penalties instead of `target`'s weight decay."""
        assert isinstance(model, GaussianGCN)

        def compute_penalty() -> torch.Tensor:
            squared_norm = model.mean_weights[0].square().sum() + model.variance_weights[0].square().sum()
            kl_penalty = self.kl_weight * graph.num_nodes * model.pop_kl_divergence()
            return kl_penalty + self.l2_weight * squared_norm

        training_config = target.model_copy(update={"weight_decay": 0.0})
        train_full_batch(model, graph, supervision, training_config, compute_penalty)


class GaussianGCN(DegreeNormalizedModel):
    """A GCN on Gaussian states. A node's row is its message: the means, then the variances, after attention."""

    def __init__(self, widths: list[int], dropout: float, gamma: float) -> None:
        super().__init__(len(widths) - 1)
        self.mean_weights = create_glorot_weights(widths)
        self.variance_weights = create_glorot_weights(widths)
        self.standardizer = Standardizer(widths[0])
        self.dropout = Dropout(dropout)
        self.gamma = gamma
        self._kl_divergence: torch.Tensor | None = None

    def pop_kl_divergence(self) -> torch.Tensor:
        """Return the first layer's mean KL term from the last training pass, and release the reference to it."""
        kl_divergence = self._kl_divergence
        assert kl_divergence is not None
        self._kl_divergence = None
        return kl_divergence

    def transform_input(self, x: torch.Tensor) -> torch.Tensor:
        """Return the first convolution's message for each row of the features `x`."""
        x = self.dropout(self.standardizer(x))
        return self._compute_messages(0, x, x)

    def apply_convolution(
        self, index: int, h: torch.Tensor, degrees: torch.Tensor, block: Block
    ) -> torch.Tensor:
        """Aggregate the messages `h` over `block`, normalized by `degrees`.

        Return the next messages or, if `index` is the last convolution, the logits.
        """
        sources, targets = block.edge_index
        mean, variance = h.chunk(2, dim=1)
        normalization = 1 / (degrees[sources] * degrees[targets])
        mean = block.spread(mean, block.weight * normalization.sqrt())
        variance = block.spread(variance, block.weight * normalization)
        if index + 1 < len(self.mean_weights):
            return self._compute_messages(index + 1, self.dropout(mean), self.dropout(variance))
        if self.training:
            return mean + torch.randn_like(mean) * (variance + _VARIANCE_EPSILON).sqrt()
        return mean

    def _compute_messages(self, index: int, mean: torch.Tensor, variance: torch.Tensor) -> torch.Tensor:
        """Apply the weights of convolution `index` and the variance-based attention to `mean` and `variance`."""
        mean = functional.elu(mean @ self.mean_weights[index])
        variance = (variance @ self.variance_weights[index]).relu()
        if self.training and index == 0:
            self._kl_divergence = (
                0.5 * (mean.square() + variance - (variance + _VARIANCE_EPSILON).log()).mean()
            )
        attention = (-self.gamma * variance).exp()
        return torch.cat([mean * attention, variance * attention.square()], dim=1)
