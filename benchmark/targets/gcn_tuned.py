"""The paper's feature-level target."""

from __future__ import annotations

from typing import Any, Literal, Self

import torch
from pydantic import Field

from graphtextack.benchmark.contracts.component import format_component_spec
from graphtextack.benchmark.contracts.target import Task
from graphtextack.benchmark.nn.convolutional import ConvolutionalModel
from graphtextack.benchmark.nn.dropout import Dropout
from graphtextack.benchmark.targets.gcn import StackedTarget

# For each data set, the parameters that differ from the recipe for Cora, which `TunedGCN` has as its defaults.
RECIPES: dict[str, dict[str, Any]] = {
    "citeseer": {"depth": 2, "dropout": 0.5, "weight_decay": 0.01},
    "pubmed": {"depth": 2, "width": 256, "learning_rate": 5e-3},
    "wikics": {"width": 256, "norm": "layer", "dropout": 0.5, "weight_decay": 0.0, "epochs": 1000},
    "ogbn-arxiv": {
        "depth": 5,
        "norm": "batch",
        "residual": True,
        "dropout": 0.5,
        "input_dropout": 0.15,
        "learning_rate": 5e-4,
        "epochs": 2000,
    },
    "ogbn-products": {
        "depth": 5,
        "width": 200,
        "norm": "layer",
        "input_block": True,
        "dropout": 0.5,
        "learning_rate": 3e-3,
        "weight_decay": 0.0,
        "epochs": 300,
    },
}
_NORM_CLASSES = {"none": torch.nn.Identity, "layer": torch.nn.LayerNorm, "batch": torch.nn.BatchNorm1d}


class TunedGCN(StackedTarget):
    """The GCN of Luo et al. 2024 on e5-large-v2 embeddings, with their recipe for each data set.

    From "Classic GNNs are Strong Baselines". A block is a convolution, plus a linear map of its input if
    `residual`, then the norm, ReLU and dropout; a linear classifier follows the last. The defaults are the
    recipe for Cora, which also serves data sets that have none. An explicit parameter overrides the recipe.

    Adaptations: validation is checked every fifth epoch, and the subset of ogbn-products trains as one batch.
    """

    name = "gcn-tuned"

    encoder: str = Field("intfloat/e5-large-v2", min_length=1)
    epochs: int = Field(500, ge=1)
    learning_rate: float = Field(0.001, gt=0)
    depth: int = Field(3, ge=1, le=32)
    width: int = Field(512, ge=1, le=16384)
    dropout: float = Field(0.7, ge=0, lt=1)
    input_dropout: float = Field(0.0, ge=0, lt=1)
    input_block: bool = False
    norm: Literal["none", "layer", "batch"] = "none"
    residual: bool = False

    @property
    def label(self) -> str:
        """The name with every explicit parameter. One that equals its default still overrides a recipe."""
        return format_component_spec(self.name, self.model_dump(mode="json", exclude_unset=True))

    def resolve_dataset_defaults(self, dataset: str) -> Self:
        """Return this target with the recipe for the registry name `dataset` in its unset parameters."""
        parameters = RECIPES.get(dataset, {}) | self.model_dump(exclude_unset=True)
        return type(self)(**parameters)

    def build(self, task: Task) -> torch.nn.Module:
        """Return an untrained `TunedModel` for `task`."""
        return TunedModel(self, task)


class TunedModel(ConvolutionalModel):
    """The network of `TunedGCN`."""

    def __init__(self, recipe: TunedGCN, task: Task) -> None:
        """Create the layers that `recipe` specifies, for the features and classes of `task`."""
        width = recipe.width
        first_width = width if recipe.input_block else task.num_features
        widths = [first_width] + [width] * recipe.depth
        super().__init__(widths)
        self.residual = recipe.residual
        self.has_constant_input = not (recipe.input_block or recipe.input_dropout)
        self.uses_batch_statistics = recipe.norm == "batch"

        self.input_layers = torch.nn.Sequential(Dropout(recipe.input_dropout))
        if recipe.input_block:
            self.input_layers.append(torch.nn.Linear(task.num_features, width))
            self.input_layers.append(_build_activation_block(recipe))
        self.biases = torch.nn.ParameterList(torch.zeros(width) for _ in range(self.depth))
        self.skip_connections = torch.nn.ModuleList()
        if self.residual:
            self.skip_connections.extend(torch.nn.Linear(input_width, width) for input_width in widths[:-1])
        self.activation_blocks = torch.nn.ModuleList(
            _build_activation_block(recipe) for _ in range(self.depth)
        )
        self.classifier = torch.nn.Linear(width, task.num_classes)

    def transform_input(self, x: torch.Tensor) -> torch.Tensor:
        """Apply input dropout and, if the recipe has one, the input block to `x`."""
        return self.input_layers(x)

    def update_state(self, layer: int, aggregated: torch.Tensor, h: torch.Tensor) -> torch.Tensor:
        """Add the bias of `layer` and any skip connection from `h` to `aggregated`, then normalize and activate."""
        output = aggregated + self.biases[layer]
        if self.residual:
            output = output + self.skip_connections[layer](h)
        return self.activation_blocks[layer](output)

    def transform_output(self, h: torch.Tensor) -> torch.Tensor:
        """Apply the linear classifier to `h`."""
        return self.classifier(h)


def _build_activation_block(recipe: TunedGCN) -> torch.nn.Module:
    """Return the normalization, ReLU and dropout that end each block."""
    norm = _NORM_CLASSES[recipe.norm](recipe.width)
    return torch.nn.Sequential(norm, torch.nn.ReLU(), Dropout(recipe.dropout))
