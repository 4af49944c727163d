"""Calling a model in the harness's convention, whatever its `forward` takes and returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import torch

from graphtextack.benchmark.runtime.errors import ConfigError

ArgumentStyle = Literal["tensors", "required edge_weight", "data"]

_INTERFACE_ATTRIBUTE = "_graphtextack_interface"


@dataclass(frozen=True)
class Interface:
    """The calling convention and the properties of a model, as determined by probing.

    `probability_modes` holds the values of `training` for which the output is probabilities, not logits.
    """

    argument_style: ArgumentStyle = "tensors"
    uses_edge_weights: bool = False
    probability_modes: frozenset[bool] = frozenset()
    modifies_arguments: bool = False

    @property
    def is_standard(self) -> bool:
        """Whether `forward(x, edge_index)` can be called directly, and returns logits."""
        return self.argument_style == "tensors" and not self.probability_modes and not self.modifies_arguments


def get_interface(model: torch.nn.Module) -> Interface | None:
    """Return the interface that is stored on `model`, or None if it has not been probed."""
    return vars(model).get(_INTERFACE_ATTRIBUTE)


def set_interface(model: torch.nn.Module, interface: Interface) -> None:
    """Store `interface` on `model`. It is copied with the model, and is not part of its `state_dict`."""
    vars(model)[_INTERFACE_ATTRIBUTE] = interface


def call_forward(
    model: torch.nn.Module,
    argument_style: ArgumentStyle,
    x: torch.Tensor,
    edge_index: torch.Tensor,
    edge_weight: torch.Tensor | None,
) -> Any:
    """Call `model` in `argument_style`, and return its output unchanged.

    The model receives copies of `x`, `edge_index` and `edge_weight`, which it may modify in place.
    """
    if edge_weight is None and argument_style == "required edge_weight":
        edge_weight = x.new_ones(edge_index.shape[1])
    options = {} if edge_weight is None else {"edge_weight": edge_weight.clone()}
    if argument_style == "data":
        from torch_geometric.data import Data

        return model(Data(x=x.clone(), edge_index=edge_index.clone(), **options))
    return model(x.clone(), edge_index.clone(), **options)


def compute_logits(
    model: torch.nn.Module, x: torch.Tensor, edge_index: torch.Tensor, edge_weight: torch.Tensor | None = None
) -> torch.Tensor:
    """Return the logits of `model`, of shape (node_count, class_count), whatever its calling convention.

    Args:
        model: A module. If probing has shown that it returns probabilities, the result is their logarithm.
        x: Shape (node_count, feature_count).
        edge_index: Shape (2, edge_count). Sources and destinations.
        edge_weight: Shape (edge_count,), or None for an unweighted graph.

    Raises:
        ConfigError: The output is not a matrix with one row per node.
    """
    interface = get_interface(model)
    if interface is not None:
        output = call_forward(model, interface.argument_style, x, edge_index, edge_weight)
    elif edge_weight is None:
        output = model(x, edge_index)
    else:
        output = model(x, edge_index, edge_weight=edge_weight)
    check_output_shape(model, output, len(x))
    if interface is not None and model.training in interface.probability_modes:
        return output.clamp_min(torch.finfo(output.dtype).tiny).log()
    return output


def check_output_shape(model: torch.nn.Module, output: Any, node_count: int) -> None:
    """Raise `ConfigError` unless `output`, which `model` has returned, is a matrix with `node_count` rows."""
    if torch.is_tensor(output) and output.ndim == 2 and len(output) == node_count:
        return
    actual = f"shape {tuple(output.shape)}" if torch.is_tensor(output) else type(output).__name__
    raise ConfigError(
        f"{type(model).__name__}.forward must return one row of logits per node, got {actual} "
        f"for {node_count} nodes"
    )


def adapt_model(model: torch.nn.Module) -> torch.nn.Module:
    """Return `model` or a wrapper of it, whose `forward(x, edge_index, edge_weight=None)` returns logits."""
    interface = get_interface(model)
    return model if interface is None or interface.is_standard else _Adapter(model, interface)


class _Adapter(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, interface: Interface) -> None:
        super().__init__()
        self.model = model
        self.hops = getattr(model, "hops", None)
        self.compute_edge_log_weights = getattr(model, "compute_edge_log_weights", None)
        self.train(model.training)
        set_interface(self, Interface(uses_edge_weights=interface.uses_edge_weights))

    def forward(
        self, x: torch.Tensor, edge_index: torch.Tensor, edge_weight: torch.Tensor | None = None
    ) -> torch.Tensor:
        return compute_logits(self.model, x, edge_index, edge_weight)
