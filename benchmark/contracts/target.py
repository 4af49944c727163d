"""The target contract."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

from pydantic import Field

from graphtextack.benchmark.contracts.component import Component
from graphtextack.benchmark.contracts.victim import Capability, FitRequest, Victim
from graphtextack.benchmark.graphs.supervision import Supervision
from graphtextack.benchmark.runtime.arithmetic import Precision
from graphtextack.benchmark.runtime.errors import ConfigError

if TYPE_CHECKING:
    import torch

    from graphtextack.benchmark.contracts.perturbation import EncodeFunction
    from graphtextack.benchmark.graphs.graph import Graph


_PROBE_FEATURE_COUNT = 8


@dataclass(frozen=True)
class Task:
    """The classification problem for which a model is built.

    Attributes:
        num_features: The width of a node's feature vector.
        class_names: The name of each class, in the order of the logits.
        dataset: The data set's registry name.
        encode: Encodes texts with the target's encoder, without its prefix. None in a graph without text.
    """

    num_features: int
    class_names: tuple[str, ...]
    dataset: str
    encode: EncodeFunction | None

    @property
    def num_classes(self) -> int:
        """The number of logits per node."""
        return len(self.class_names)


class Target(Component):
    """The base class of targets: an encoder, a model and a training procedure.

    A subclass sets `name`, and implements `build` or `fit_victim`.

    Attributes:
        capabilities: What the target's victims support. A run that needs a missing capability is skipped.
        encoder: The sentence encoder, as a Hugging Face model name or a directory.
        prefix: The string that is prepended to each text. None selects the encoder's default.
        precision: The encoder's floating-point format: "bf16", "fp32", or "auto" to select it by hardware.
        epochs: The number of training epochs.
        learning_rate: Adam's learning rate.
        weight_decay: Adam's weight decay.
        validate_every: The number of epochs between two measurements of the validation accuracy.
    """

    kind = "target"
    capabilities: ClassVar[frozenset[Capability]] = frozenset(Capability)

    encoder: str = Field("intfloat/e5-small-v2", min_length=1)
    prefix: str | None = None
    precision: Precision = "auto"
    epochs: int = Field(200, ge=1)
    learning_rate: float = Field(0.01, gt=0)
    weight_decay: float = Field(5e-4, ge=0)
    validate_every: int = Field(5, ge=1)

    def build(self, task: Task) -> torch.nn.Module:
        """Return a new, untrained model for `task`.

        Its `forward(x, edge_index)` takes tensors of the shapes (num_nodes, task.num_features) and
        (2, 2 * num_edges), and returns logits of the shape (num_nodes, task.num_classes). It may also take
        `edge_weight`, of the shape (2 * num_edges,).
        """
        raise ConfigError(f"the target {self.name} lacks the method build, or fit_victim")

    def fit_victim(self, request: FitRequest) -> Victim:
        """Return a fitted victim for `request`.

        Override this, instead of `build`, if the victim is not a torch module. The global generators of
        torch, NumPy and Python are seeded.
        """
        return request.train_module()

    def resolve_dataset_defaults(self, dataset: str) -> Self:
        """Return the target with its defaults for the data set whose registry name is `dataset`."""
        return self

    def takes_edge_weights(self) -> bool:
        """Return whether `edge_weight` affects the output of a model that is built for a small synthetic task."""
        from graphtextack.benchmark.nn.inference import takes_edge_weights
        from graphtextack.benchmark.nn.probing import probe_edge_weights

        model = self.build(
            Task(num_features=_PROBE_FEATURE_COUNT, class_names=("a", "b"), dataset="", encode=None)
        )
        if not self.is_user_code:
            return takes_edge_weights(model)
        # None means that the probe could not run. The run probes again, and fails if the model ignores weights.
        return probe_edge_weights(model, _PROBE_FEATURE_COUNT) is not False

    def train(self, model: torch.nn.Module, graph: Graph, supervision: Supervision) -> None:
        """Train `model` in place on `graph`, which has features, with the labels in `supervision`.

        The default is full-batch Adam on cross-entropy. It keeps the weights with the best validation accuracy.
        """
        from graphtextack.benchmark.nn.training import train_full_batch

        train_full_batch(model, graph, supervision, self)
