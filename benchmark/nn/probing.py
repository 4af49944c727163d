"""Determining the behaviour of a user's model by running it, since it may ignore an argument of its signature."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import get_args

import numpy as np
import torch

from graphtextack.benchmark.graphs.arrays import Floats
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.nn.inference import NodeSubsetModel, create_full_pass
from graphtextack.benchmark.nn.interface import (
    ArgumentStyle,
    Interface,
    call_forward,
    check_output_shape,
    set_interface,
)
from graphtextack.benchmark.nn.sparse import get_device, to_tensor
from graphtextack.benchmark.runtime import progress
from graphtextack.benchmark.runtime.errors import ConfigError
from graphtextack.benchmark.runtime.seeding import seed_global_generators
from graphtextack.benchmark.runtime.tracebacks import format_exception_summary

_MAX_PROBE_NODES = 128
_BIAS_NOISE_SCALE = 0.1
# Relative to the largest output: rounding stays below the first, and a different function exceeds the second.
_NO_EFFECT_TOLERANCE = 1e-5
_SAME_FUNCTION_TOLERANCE = 1e-3
# Relative to the largest output, for two calls with the same input.
_REPEATABILITY_TOLERANCE = 1e-4


@torch.no_grad()
def prepare_user_model(model: torch.nn.Module, graph: Graph) -> None:
    """Determine how to call `model` by running it on `graph`, and store that interface on it.

    Raises `ConfigError` unless the model is a deterministic function of its input graph.
    """
    _disable_layer_caches(model)
    name = type(model).__name__
    interface = _find_interface(model.eval(), graph)
    if interface.probability_modes and isinstance(model, NodeSubsetModel):
        raise ConfigError(f"{name} returns probabilities; a LayeredModel must return logits")
    if interface.probability_modes:
        progress.report_warning(f"{name} returns probabilities, so their logarithms serve as its logits")
    set_interface(model, interface)
    check_graph_dependence(model, graph)


@torch.no_grad()
def check_graph_dependence(model: torch.nn.Module, graph: Graph) -> None:
    """Raise `ConfigError` if `model`, which has been run on `graph`, keeps part of a graph between calls."""
    error_message = (
        f"{type(model).__name__} keeps a cached graph, so it would not see a perturbation; "
        "compute everything from the arguments of `forward`"
    )
    first, second, smaller = _create_probe_graphs(graph.x)
    # Rotating the nodes by half swaps the graph's two components, and keeps the order of each node's neighbours.
    rotation = np.roll(np.arange(first.num_nodes), first.num_nodes // 2)
    probe_graphs = (first, second, smaller, second, first, first.reorder_nodes(rotation))
    with _create_probe_model(model) as probe:
        try:
            outputs = [create_full_pass(probe, probe_graph)() for probe_graph in probe_graphs]
        except Exception as error:
            raise ConfigError(
                f"{error_message}, for a graph of any size ({format_exception_summary(error)})"
            ) from error
    first_output, second_output, _, second_again, first_again, rotated_output = outputs
    depends_on_history = not (_is_same(first_output, first_again) and _is_same(second_output, second_again))
    ignores_edges = _is_same(first_output, second_output, _NO_EFFECT_TOLERANCE)
    # A model that ignores the edges, and keeps no graph, processes every row independently.
    depends_on_numbering = not _is_same(first_output[rotation], rotated_output)
    if depends_on_history or (ignores_edges and depends_on_numbering):
        raise ConfigError(error_message)


@torch.no_grad()
def probe_edge_weights(model: torch.nn.Module, feature_count: int) -> bool | None:
    """Return whether `model` uses edge weights, or None if it cannot be run.

    A module of a fixed size ignores the `feature_count` that it was built for, so its parameters' sizes are tried too.
    """
    _disable_layer_caches(model)
    parameters = [value for value in model.parameters() if not torch.nn.parameter.is_lazy(value)]
    sizes = [size for parameter in parameters for size in reversed(parameter.shape)]
    for column_count in dict.fromkeys([feature_count, *sizes]):
        features = np.random.default_rng(0).random((_MAX_PROBE_NODES, column_count), np.float32)
        with suppress(ConfigError), seed_global_generators(np.random.default_rng(0)):
            return _find_interface(model.eval(), _create_probe_graphs(features)[0]).uses_edge_weights
    return None


@torch.no_grad()
def is_state_dict_complete(untrained: torch.nn.Module, trained: torch.nn.Module, graph: Graph) -> bool:
    """Return whether loading the `state_dict` of `trained` into `untrained` reproduces its output on `graph`."""
    state = trained.state_dict()
    if not all(map(torch.is_tensor, state.values())):
        return False
    try:
        untrained.load_state_dict(state)
        return torch.equal(
            create_full_pass(untrained.eval(), graph)(), create_full_pass(trained.eval(), graph)()
        )
    except Exception:  # Training has added something that the output needs.
        return False


def copy_model(model: torch.nn.Module) -> torch.nn.Module | None:
    """Return a deep copy of `model`, or None if it holds an object that cannot be copied."""
    with suppress(TypeError, RuntimeError):
        return copy.deepcopy(model)
    return None


def _disable_layer_caches(model: torch.nn.Module) -> None:
    """Set `cached=False` on PyG's layers, which would otherwise keep the first graph's edges."""
    for module in model.modules():
        if getattr(module, "cached", None) is True:
            vars(module).update(
                {key: None for key in vars(module) if key.startswith("_cached")}, cached=False
            )


def _find_interface(model: torch.nn.Module, graph: Graph) -> Interface:
    style, output = _find_argument_style(model, graph)
    check_output_shape(model, output, graph.num_nodes)
    if not _is_same(output, _run_forward(model, style, graph), _REPEATABILITY_TOLERANCE):
        raise ConfigError(
            f"{type(model).__name__} is random in evaluation mode; look for dropout without `training=self.training`"
        )
    probe_graph = _create_probe_graphs(graph.x)[0]
    interface = Interface(style)
    # A model that fails on the probe graph is reported by `check_graph_dependence`.
    with _create_probe_model(model) as probe, suppress(Exception):
        interface = replace(interface, uses_edge_weights=_uses_edge_weights(probe, style, probe_graph))
        interface = replace(
            interface, modifies_arguments=style == "tensors" and _modifies_arguments(probe, probe_graph)
        )
        # A pass in training mode could update the statistics of the original model.
        training_modes = (False,) if probe is model else (False, True)
        for is_training in training_modes:
            if _returns_probabilities(probe.train(is_training), style, probe_graph):
                interface = replace(interface, probability_modes=interface.probability_modes | {is_training})
    return interface


def _find_argument_style(model: torch.nn.Module, graph: Graph) -> tuple[ArgumentStyle, torch.Tensor]:
    """Return the first style in which `forward` runs, with its output. This also initialises lazy layers."""
    errors = []
    for style in get_args(ArgumentStyle):
        try:
            return style, _run_forward(model, style, graph)
        except Exception as error:
            errors.append(error)
    # An error inside `forward` is more informative than a `TypeError` about its arguments.
    cause = next((error for error in errors if not isinstance(error, TypeError)), errors[0])
    raise ConfigError(
        f"{type(model).__name__}.forward{inspect.signature(model.forward)} fails as forward(x, edge_index), as "
        f"forward(x, edge_index, edge_weight) and as forward(data): {format_exception_summary(cause)}"
    ) from cause


def _run_forward(model: torch.nn.Module, style: ArgumentStyle, graph: Graph) -> torch.Tensor:
    device = get_device(model)
    edge_weight = None if graph.weights is None else to_tensor(graph.weights, device)
    return call_forward(
        model, style, to_tensor(graph.x, device), to_tensor(graph.edge_index, device), edge_weight
    )


def _uses_edge_weights(model: torch.nn.Module, style: ArgumentStyle, graph: Graph) -> bool:
    random_weights = np.random.default_rng(0).uniform(0.1, 1, graph.num_edges)
    try:
        outputs = [
            _run_forward(model, style, graph.with_edges(graph.edges, weights))
            for weights in (np.ones(graph.num_edges), random_weights)
        ]
    except Exception:
        return False
    return not _is_same(outputs[0], outputs[1], _NO_EFFECT_TOLERANCE)


def _modifies_arguments(model: torch.nn.Module, graph: Graph) -> bool:
    arrays = (graph.x, graph.edge_index)
    arguments = [torch.tensor(array, device=get_device(model)) for array in arrays]
    model(*arguments)
    return not all(
        np.array_equal(value.cpu().numpy(), array) for value, array in zip(arguments, arrays, strict=True)
    )


def _returns_probabilities(model: torch.nn.Module, style: ArgumentStyle, graph: Graph) -> bool:
    """Return whether the output is that of a softmax or a sigmoid: within (0, 1], however large the input."""
    outputs = [_run_forward(model, style, graph.with_features(scale * graph.x)) for scale in (1, 100)]
    output = torch.cat(outputs)
    if not ((output >= 0) & (output <= 1)).all():
        return False
    is_softmax = torch.allclose(output.sum(1), output.new_ones(()), atol=1e-3)
    return is_softmax or bool((outputs[0] > 0).all())


@contextmanager
def _create_probe_model(model: torch.nn.Module) -> Iterator[torch.nn.Module]:
    """Yield a copy of `model` with noise in its weights, since a zero-initialised layer would hide its inputs.

    If `model` cannot be copied, it is yielded itself, without noise.
    """
    with seed_global_generators(np.random.default_rng(0)):
        probe = copy_model(model)
        if probe is None:
            probe = model
        else:
            _add_parameter_noise(probe)
        yield probe.eval()


def _add_parameter_noise(model: torch.nn.Module) -> None:
    for parameter in model.parameters():
        if not torch.nn.parameter.is_lazy(parameter) and parameter.is_floating_point():
            scale = max(parameter.shape) ** -0.5 if parameter.ndim > 1 else _BIAS_NOISE_SCALE
            parameter.add_(scale * torch.randn_like(parameter))


def _create_probe_graphs(features: Floats) -> tuple[Graph, Graph, Graph]:
    """Return two graphs that differ only in their edges, and a smaller one, all with fewer rows than `features`."""
    rng = np.random.default_rng(0)
    component_size = max(3, min(_MAX_PROBE_NODES, len(features) - 1) // 2)
    x = features[rng.integers(len(features), size=2 * component_size)]
    cycles = [rng.permutation(component_size) for _ in range(2)]
    edges = np.concatenate([np.stack([cycle, np.roll(cycle, 1)], axis=1) for cycle in cycles])
    chords = rng.integers(component_size, size=(component_size // 2, 2))
    both_components = np.concatenate([edges, edges + component_size, chords])
    first = Graph.from_edges(len(x), both_components, features=x)
    second = first.with_edges(rng.permutation(len(x))[first.edges])
    return first, second, Graph.from_edges(component_size, edges, features=x[:component_size])


def _is_same(first: torch.Tensor, second: torch.Tensor, tolerance: float = _SAME_FUNCTION_TOLERANCE) -> bool:
    scale = float(first.nan_to_num(posinf=0, neginf=0).abs().max())
    return torch.allclose(first, second, rtol=0, atol=tolerance * scale, equal_nan=True)
