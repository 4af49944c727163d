"""Feature standardization. Sentence embeddings have a large common mean, which some methods do not expect."""

import torch

from graphtextack.benchmark.graphs.arrays import Floats


class Standardizer(torch.nn.Module):
    """Centres the features, and scales them by one factor to a given root-mean-square row norm.

    Before training, the harness fits every `Standardizer` in a model to the features of all nodes.

    Attributes:
        centre: Shape (feature_count,). The mean row.
        scale: The scalar factor.
    """

    centre: torch.Tensor
    scale: torch.Tensor

    def __init__(self, feature_count: int, row_norm: float = 1.0) -> None:
        """Create the identity on `feature_count` columns. After `fit`, rows have the norm `row_norm` on average."""
        super().__init__()
        self.row_norm = row_norm
        self.register_buffer("centre", torch.zeros(feature_count))
        self.register_buffer("scale", torch.ones(()))

    def fit(self, x: Floats) -> None:
        """Set `centre` and `scale` from the features `x`, of shape (node_count, feature_count)."""
        self.centre.copy_(torch.tensor(x.mean(0)))
        centred_norm = float(x.var(0).sum()) ** 0.5
        self.scale.fill_(self.row_norm / (centred_norm or 1))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Return the standardized `x`, of shape (row_count, feature_count)."""
        return (x - self.centre) * self.scale


def fit_standardizers(model: torch.nn.Module, x: Floats) -> None:
    """Fit every `Standardizer` in `model` to the features `x`, of shape (node_count, feature_count)."""
    for module in model.modules():
        if isinstance(module, Standardizer):
            module.fit(x)
