"""Resetting a user's module for a new training, and checking that no trained value survives."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import torch

from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.nn.inference import create_full_pass
from graphtextack.benchmark.runtime.errors import ConfigError
from graphtextack.benchmark.runtime.seeding import seed_global_generators

_REMEDY = "pass a function (features, classes) -> module instead"


def create_reset_copy(template: torch.nn.Module) -> torch.nn.Module:
    """Return a copy of `template` on each of whose modules `reset_parameters` has been called."""

    def reset_module(module: torch.nn.Module) -> None:
        getattr(module, "reset_parameters", lambda: None)()

    return copy.deepcopy(template).apply(reset_module)


def check_parameters_reset(template: torch.nn.Module, name: str) -> None:
    """Raise `ConfigError` if a parameter of `template` keeps part of its value in a reset.

    That value may come from the test labels. `name` identifies the model in the message.
    """
    surviving_keys = _find_surviving_tensors(template)
    for key, value in _list_tensors(template):
        if key in surviving_keys and (isinstance(value, torch.nn.Parameter) or value.requires_grad):
            raise ConfigError(
                f"{name}.{key} cannot be reset for a new training, because no `reset_parameters` sets all of "
                f"it; {_REMEDY}"
            )


@torch.no_grad()
def check_statistics_reset(model: torch.nn.Module, graph: Graph, name: str) -> None:
    """Raise `ConfigError` if a tensor of `model` that a training pass on `graph` updates survives a reset.

    An example is a running mean. `name` identifies the model in the message.
    """
    surviving_keys = _find_surviving_tensors(model)
    if not surviving_keys:
        return
    updated_model = copy.deepcopy(model).train()
    with seed_global_generators(np.random.default_rng(0)):
        create_full_pass(updated_model, graph)()
    nan_model = _copy_with_nans(model, surviving_keys).train()
    with seed_global_generators(np.random.default_rng(0)):
        create_full_pass(nan_model, graph)()
    original_tensors = dict(_list_tensors(model))
    nan_tensors = dict(_list_tensors(nan_model))
    for key, value in _list_tensors(updated_model):
        # A tensor that each pass overwrites, such as stored attention weights, carries nothing forward.
        is_accumulated = key in surviving_keys and key in nan_tensors and nan_tensors[key].isnan().any()
        if is_accumulated and not torch.equal(value, original_tensors[key]):
            raise ConfigError(
                f"{name}.{key} changes in training, and no `reset_parameters` resets it; {_REMEDY}"
            )


def check_independent(first: torch.nn.Module, second: torch.nn.Module) -> None:
    """Raise `ConfigError` if `first` and `second`, two results of one `build`, share a trainable parameter.

    It would carry its value from one training into the next.
    """
    addresses = {
        value.data_ptr() for _, value in _list_tensors(first) if value.requires_grad and value.numel()
    }
    lazy_ids = {id(value) for value in first.parameters() if torch.nn.parameter.is_lazy(value)}
    for key, value in second.named_parameters():
        if id(value) in lazy_ids or (not torch.nn.parameter.is_lazy(value) and value.data_ptr() in addresses):
            raise ConfigError(
                f"every {type(first).__name__} that is built shares the parameter {key}, which would keep its "
                "trained value; construct a new module in each call"
            )


def _find_surviving_tensors(model: torch.nn.Module) -> set[str]:
    """Return the names of the tensors whose value after a reset depends on their value before it."""
    nan_model = _copy_with_nans(model, {key for key, _ in _list_tensors(model)})
    with seed_global_generators(np.random.default_rng(0)):
        reset_model = create_reset_copy(nan_model)
    return {key for key, value in _list_tensors(reset_model) if value.isnan().any()}


def _copy_with_nans(model: torch.nn.Module, keys: set[str]) -> torch.nn.Module:
    """Return a copy of `model` whose tensors `keys` are filled with NaN."""
    nan_model = copy.deepcopy(model)
    for key, value in _list_tensors(nan_model):
        if key in keys:
            with suppress(RuntimeError):  # An expanded view cannot be written.
                value.data.fill_(torch.nan)
    return nan_model


def _list_tensors(model: torch.nn.Module) -> Iterator[tuple[str, torch.Tensor]]:
    """Yield the initialised dense floating-point parameters, buffers and other tensor attributes."""
    for prefix, module in model.named_modules():
        attributes = {
            **vars(module),
            **dict(module.named_buffers(recurse=False)),
            **dict(module.named_parameters(recurse=False)),
        }
        for key, value in attributes.items():
            is_initialised = torch.is_tensor(value) and not torch.nn.parameter.is_lazy(value)
            if is_initialised and value.is_floating_point() and value.layout == torch.strided:
                yield f"{prefix}.{key}".removeprefix("."), value
