"""A target that wraps a torch module, or a module factory, which the user passes from Python."""

from __future__ import annotations

import copy
import uuid
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from pydantic import Field, PrivateAttr

from graphtextack.benchmark.contracts.component import format_component_spec
from graphtextack.benchmark.contracts.target import Target, Task
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.nn.resetting import (
    check_parameters_reset,
    check_statistics_reset,
    create_reset_copy,
)

# Maps the number of features and the number of classes to a new, untrained module.
ModuleFactory = Callable[[int, int], torch.nn.Module]


class ModuleTarget(Target):
    """The result of `from_module`. Its runs are never reused, since a change to its code cannot be detected.

    Attributes:
        title: The name in tables.
        instance: Unique to each call of `from_module`, since neither a name nor a repr identifies an object.
        architecture: The repr of the user's module, or "" for a factory.
        hops: The number of message-passing rounds, if the user has declared it.
    """

    name = "module"
    is_registered: ClassVar[bool] = False
    holds_user_code = True

    title: str
    instance: str
    architecture: str = ""
    hops: int | None = Field(None, ge=0)
    _factory: ModuleFactory = PrivateAttr()

    @property
    def label(self) -> str:
        """The title with the training parameters that differ from their defaults."""
        parameters = self.model_dump(
            mode="json", exclude_defaults=True, exclude={"title", "instance", "architecture"}
        )
        return format_component_spec(self.title, parameters)

    def check_model(self, model: torch.nn.Module, graph: Graph) -> None:
        """Raise `ConfigError` if `model`, a result of `build`, keeps statistics from the user's training.

        The check runs training passes on `graph`. A factory's module is new, so it is not checked.
        """
        if self.architecture:
            check_statistics_reset(model, graph, self.title)

    def build(self, task: Task) -> torch.nn.Module:
        """Return a reset copy of the user's module, or the factory's module for `task`."""
        model = self._factory(task.num_features, task.num_classes)
        if self.hops is not None and isinstance(model, torch.nn.Module):
            vars(model)["hops"] = self.hops
        return model


def from_module(model: torch.nn.Module | ModuleFactory, name: str | None = None, **parameters: Any) -> Target:
    """Return a target that trains the architecture of `model`.

    Args:
        model: A module in PyG's convention, `forward(x, edge_index)`, or a function
            `(feature_count, class_count) -> module`. A module is copied and reset for each training, so its
            weights are neither used nor changed.
        name: The name in tables. The default is the name of the function or of the module's class.
        **parameters: Any parameter of `Target`, such as `epochs`, and `hops`: the number of message-passing
            rounds, which lets the oracle answer queries from subgraphs.

    Raises:
        ConfigError: A parameter is unknown or invalid, or `reset_parameters` does not reset all weights.
    """
    title = name or getattr(model, "__name__", type(model).__name__).strip("<>")
    instance = uuid.uuid4().hex
    if isinstance(model, torch.nn.Module):
        template = copy.deepcopy(model)
        check_parameters_reset(template, title)
        target = ModuleTarget(title=title, instance=instance, architecture=repr(model), **parameters)
        target._factory = lambda feature_count, class_count: create_reset_copy(template)
    else:
        target = ModuleTarget(title=title, instance=instance, **parameters)
        target._factory = model
    return target
