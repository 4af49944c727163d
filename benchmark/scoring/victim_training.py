"""The default training: fit the defense, build the target's torch module, and train it or load it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from graphtextack.benchmark.contracts.defense import Defense
from graphtextack.benchmark.contracts.target import Target, Task
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.graphs.supervision import Supervision
from graphtextack.benchmark.nn.inference import NodeSubsetModel
from graphtextack.benchmark.nn.interface import get_interface
from graphtextack.benchmark.nn.probing import (
    check_graph_dependence,
    copy_model,
    is_state_dict_complete,
    prepare_user_model,
)
from graphtextack.benchmark.nn.resetting import check_independent
from graphtextack.benchmark.nn.standardization import fit_standardizers
from graphtextack.benchmark.runtime.errors import ConfigError
from graphtextack.benchmark.runtime.seeding import Stream, create_rng, derive_stream, seed_global_generators
from graphtextack.benchmark.scoring.mutation import detect_mutation
from graphtextack.benchmark.scoring.torch_victim import TorchVictim
from graphtextack.benchmark.store.weight_cache import load_or_train
from graphtextack.benchmark.targets.torch_module import ModuleTarget


@dataclass(frozen=True, kw_only=True)
class ModuleTraining:
    """One training of `target` with `defense` on `graph`, drawing from the stream `stream` of `seed`.

    The weights are cached under `cache_key`, if there is one, for as long as `is_cache_key_valid` returns True.
    """

    target: Target
    defense: Defense
    task: Task
    graph: Graph
    supervision: Supervision
    device: str
    seed: int
    stream: str
    cache_key: str | None
    is_cache_key_valid: Callable[[], bool]

    def train_victim(self) -> TorchVictim:
        """Return the trained victim, whose model is in evaluation mode and has frozen parameters."""
        defense_rng = create_rng(self.seed, derive_stream(self.stream, Stream.DEFENSE))
        with self._detect_mutation(), seed_global_generators(defense_rng):
            graph_filter = self.defense.fit(self.graph.without_texts(), self.supervision, defense_rng)
        with seed_global_generators(create_rng(self.seed, self.stream)):
            victim = TorchVictim(self._build_model(), graph_filter)
            if self.cache_key is not None and self.is_cache_key_valid():
                load_or_train(victim.model, self.cache_key, partial(self._train_model, victim))
            else:
                self._train_model(victim)
        victim.model.eval().requires_grad_(False)
        return victim

    @property
    def _has_user_code(self) -> bool:
        return self.target.is_user_code or self.defense.is_user_code

    def _detect_mutation(self) -> AbstractContextManager[None]:
        return detect_mutation("the defense or the model", [self.graph], self.supervision)

    def _build_model(self) -> torch.nn.Module:
        model = self.defense.build(self.target, self.task)
        if not isinstance(model, torch.nn.Module):
            raise ConfigError(f"`build` must return a torch.nn.Module, not {type(model).__name__}")
        if self._has_user_code:
            with seed_global_generators(np.random.default_rng(0)):
                check_independent(model, self.defense.build(self.target, self.task))
        model.to(self.device)
        if self._needs_probing(model):
            prepare_user_model(model, self.graph)
        if isinstance(self.target, ModuleTarget):
            self.target.check_model(model, self.graph)
        return model

    def _needs_probing(self, model: torch.nn.Module) -> bool:
        """Return False for a built-in `model` and for a built-in adapter's, which this package's tests cover."""
        is_adapter = self.defense.extra is not None and not self.defense.is_user_code
        is_built_in = isinstance(model, NodeSubsetModel) and type(model).__module__.startswith(
            "graphtextack."
        )
        return not (is_adapter or is_built_in)

    def _filter_supervision(self, victim: TorchVictim) -> Supervision:
        """Return the supervision, with the filter of `victim` applied to its validation graph if it has one."""
        validation_graph = self.supervision.validation_graph
        if validation_graph is None:
            return self.supervision
        return replace(
            self.supervision, validation_graph=victim.apply_filter(validation_graph).without_texts()
        )

    def _train_model(self, victim: TorchVictim) -> bool:
        """Train the model of `victim`, and return whether cached weights may replace this training."""
        model = victim.model
        untrained_model = copy_model(model) if self.cache_key and self._has_user_code else None
        with self._detect_mutation():
            fit_standardizers(model, self.graph.x)
            filtered_graph = victim.apply_filter(self.graph).without_texts()
            self.defense.train(self.target, model, filtered_graph, self._filter_supervision(victim))
        if not self._has_user_code:
            return True
        if get_interface(model):
            check_graph_dependence(model, self.graph)
        if untrained_model is None or not is_state_dict_complete(untrained_model, model, self.graph):
            return False
        return self.is_cache_key_valid()
