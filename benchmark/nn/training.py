"""Training loops with model selection by validation accuracy."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

import torch

from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.graphs.supervision import Supervision
from graphtextack.benchmark.nn.inference import LogitsFunction, create_logits_function
from graphtextack.benchmark.nn.optimizer import Adam
from graphtextack.benchmark.nn.sparse import get_device, to_tensor
from graphtextack.benchmark.runtime.errors import ConfigError


class TrainingConfig(Protocol):
    """The hyperparameters of training. Every `Target` has them. `validate_every` is in epochs."""

    @property
    def epochs(self) -> int: ...

    @property
    def learning_rate(self) -> float: ...

    @property
    def weight_decay(self) -> float: ...

    @property
    def validate_every(self) -> int: ...


def train_full_batch(
    model: torch.nn.Module,
    graph: Graph,
    supervision: Supervision,
    config: TrainingConfig,
    penalty: Callable[[], torch.Tensor] | None = None,
) -> None:
    """Train `model` in place with one Adam step per epoch on the cross-entropy of all training nodes.

    Args:
        model: The model. It ends with the weights that `train_epochs` selects.
        graph: A graph with features.
        supervision: The training and validation labels.
        config: The hyperparameters.
        penalty: Returns a scalar to add to the loss. It is called after each forward pass.

    Raises:
        ConfigError: The model has the wrong number of outputs, or training diverges.
    """
    compute_train_logits = create_logits_function(model, graph, supervision.train_nodes)
    train_labels = to_tensor(supervision.train_labels, get_device(model))

    def run_epoch(epoch: int, optimizer: Adam) -> None:
        loss = compute_cross_entropy(compute_train_logits(), train_labels, supervision)
        if penalty is not None:
            loss = loss + penalty()
        optimizer.apply_gradient_step(loss)

    train_epochs(model, graph, supervision, config, run_epoch)


def compute_cross_entropy(
    logits: torch.Tensor, labels: torch.Tensor, supervision: Supervision
) -> torch.Tensor:
    """Return the mean cross-entropy of `logits`, of shape (node_count, class_count), and `labels` (node_count,).

    Raises `ConfigError` if class_count is not the `num_classes` of `supervision`.
    """
    if logits.shape[1] != supervision.num_classes:
        raise ConfigError(
            f"the model gives {logits.shape[1]} logits per node for {supervision.num_classes} classes"
        )
    return torch.nn.functional.cross_entropy(logits, labels)


def train_epochs(
    model: torch.nn.Module,
    graph: Graph,
    supervision: Supervision,
    config: TrainingConfig,
    run_epoch: Callable[[int, Adam], None],
) -> None:
    """Call `run_epoch` for each epoch, then load the earliest weights with the best validation accuracy.

    Validation follows every `config.validate_every` epochs, and the last.

    Args:
        model: The model, which is trained in place and left in training mode.
        graph: The graph to validate on, with features, unless `supervision` has a `validation_graph`.
        supervision: The validation labels.
        config: The hyperparameters.
        run_epoch: Trains for one epoch, given the epoch's number, from 1, and the model's optimizer.

    Raises:
        ConfigError: No validation had finite logits.
    """
    validation_graph = supervision.validation_graph or graph
    compute_validation_logits = create_logits_function(model, validation_graph, supervision.validation_nodes)
    validation_labels = to_tensor(supervision.validation_labels, get_device(model))
    optimizer = Adam(model.parameters(), config.learning_rate, config.weight_decay)
    best_correct_count = -1
    best_weights = None
    model.train()
    for epoch in range(1, config.epochs + 1):
        run_epoch(epoch, optimizer)
        if not is_validation_epoch(epoch, config):
            continue
        logits = _compute_in_evaluation_mode(model, compute_validation_logits)
        correct_count = int((logits.argmax(1) == validation_labels).sum())
        if correct_count > best_correct_count and logits.isfinite().all():
            best_correct_count = correct_count
            best_weights = {key: value.clone() for key, value in model.state_dict().items()}
    if best_weights is None:
        raise ConfigError(
            f"training diverged at learning_rate={config.learning_rate}: the model's logits are not finite"
        )
    model.load_state_dict(best_weights)


def is_validation_epoch(epoch: int, config: TrainingConfig) -> bool:
    """Return whether `train_epochs` validates after `epoch`, which is numbered from 1, under `config`."""
    return epoch % config.validate_every == 0 or epoch == config.epochs


def _compute_in_evaluation_mode(model: torch.nn.Module, compute_logits: LogitsFunction) -> torch.Tensor:
    model.eval()
    with torch.no_grad():
        logits = compute_logits()
    model.train()
    return logits
