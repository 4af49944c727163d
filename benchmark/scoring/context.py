"""The state that all runs on one data set, target, defense and seed share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property

from graphtextack.benchmark.contracts.dataset import Dataset, LabelledGraph
from graphtextack.benchmark.contracts.defense import Defense
from graphtextack.benchmark.contracts.target import Target, Task
from graphtextack.benchmark.contracts.victim import FitRequest, Victim
from graphtextack.benchmark.encoders.encoder import Encoder
from graphtextack.benchmark.graphs.arrays import Floats
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.graphs.supervision import Supervision
from graphtextack.benchmark.runtime.errors import ConfigError
from graphtextack.benchmark.runtime.hardware import ComputeResources
from graphtextack.benchmark.runtime.hashing import compute_hash
from graphtextack.benchmark.runtime.seeding import Stream, create_rng, seed_global_generators
from graphtextack.benchmark.scoring.data_split import PermutedSplit
from graphtextack.benchmark.scoring.inductive import create_inductive_inputs
from graphtextack.benchmark.scoring.mutation import detect_mutation
from graphtextack.benchmark.scoring.victim_training import ModuleTraining
from graphtextack.benchmark.targets.mlp import MLP

# The features of the last data set, by encoder and data hash. Consecutive seeds share them.
_last_features: dict[tuple[str, str], Floats] = {}


@dataclass(eq=False)
class EvaluationContext:
    """Computes the split, the encoded graph and the clean victims once each, when they are first requested.

    `identity` is a hash of everything that affects the victims; without one they are not cached on disk.
    """

    dataset: Dataset
    data: LabelledGraph
    target: Target
    defense: Defense
    seed: int
    encoder: Encoder | None
    resources: ComputeResources = field(default_factory=ComputeResources)
    identity: str | None = None
    # The features, in the data set's node order, if another worker has computed them.
    precomputed_features: Floats | None = None
    # Returns False once the target or the defense has used an input that `identity` does not cover.
    is_identity_valid: Callable[[], bool] = lambda: True
    # Whether victims are fitted without the test nodes.
    is_inductive: bool = False
    _clean_victims: dict[str, Victim] = field(default_factory=dict, init=False)

    @cached_property
    def split(self) -> PermutedSplit:
        return PermutedSplit.from_dataset(self.data, self.dataset.split, self.seed)

    @cached_property
    def graph(self) -> Graph:
        """The clean graph, in the split's node order, with its features."""
        if self.encoder is None:
            return self.split.graph
        return self.split.graph.with_features(self._encode_dataset(self.encoder)[self.split.order])

    @cached_property
    def mlp_accuracy(self) -> float:
        """The test accuracy, in percent, of an MLP on the same features, which uses no edges."""
        mlp_context = replace(self, target=MLP(), defense=Defense(), identity=None)
        probabilities = mlp_context.get_clean_victim().predict_probabilities(
            self.graph, self.split.test_nodes
        )
        return 100 * float((probabilities.argmax(1) == self.split.test_labels).mean())

    def encode_texts(self, texts: Sequence[str]) -> Floats:
        """Return a vector for each of `texts`, using the embedding cache."""
        return self._require_encoder().encode(texts)

    def encode_texts_uncached(self, texts: Sequence[str]) -> Floats:
        """Return a vector for each of `texts` without the cache, so that an attack's time includes encoding."""
        return self._require_encoder().encode_uncached(texts)

    def get_clean_victim(self, stream: str = Stream.ATTACKED_VICTIM) -> Victim:
        """Return the victim that is fitted on the clean graph with the random stream `stream`."""
        if stream not in self._clean_victims:
            cache_key = self.get_cache_key(stream)
            self._clean_victims[stream] = self.fit_victim(
                self.graph, self.split.supervision, stream, cache_key
            )
        return self._clean_victims[stream]

    def get_cache_key(self, stream: str) -> str | None:
        """Return the cache key of the clean victim for `stream`. It covers the hardware, which affects rounding."""
        if self.identity is None:
            return None
        return compute_hash(self.identity, stream, self.resources.describe_arithmetic())

    def fit_victim(
        self, graph: Graph, supervision: Supervision, stream: str, cache_key: str | None = None
    ) -> Victim:
        """Return a new victim for `graph` and `supervision`, fitted with the random stream `stream`.

        If `cache_key` is not None, the default training loads and stores its weights under that key.
        """
        if self.is_inductive:
            graph, supervision = create_inductive_inputs(graph, supervision)
        training = ModuleTraining(
            target=self.target,
            defense=self.defense,
            task=self._task,
            graph=graph,
            supervision=supervision,
            device=self.resources.device,
            seed=self.seed,
            stream=stream,
            cache_key=cache_key,
            is_cache_key_valid=self.is_identity_valid,
        )
        request = FitRequest(graph, supervision, self._task, self.defense, training.train_victim)
        with (
            detect_mutation("the target", [graph], supervision),
            seed_global_generators(create_rng(self.seed, stream)),
        ):
            victim = self.target.fit_victim(request)
        if not isinstance(victim, Victim):
            raise ConfigError(
                "`fit_victim` must return an object with `predict_probabilities` and `create_query_engine`, "
                f"not {type(victim).__name__}"
            )
        return victim

    def detect_graph_mutation(self, actor: str) -> AbstractContextManager[None]:
        """Raise, naming `actor`, if the block modifies the graph or the labels that later runs share."""
        split = self.split
        return detect_mutation(actor, [split.graph, self.graph], split.supervision, split.test_nodes)

    @cached_property
    def _task(self) -> Task:
        encode = None if self.encoder is None else self.encoder.without_prefix().encode
        return Task(self.graph.x.shape[1], self.data.class_names, self.dataset.name, encode)

    def _encode_dataset(self, encoder: Encoder) -> Floats:
        """Return the features in the data set's node order."""
        if self.precomputed_features is not None:
            return self.precomputed_features
        key = (encoder.cache_key, self.data.digest)
        if key not in _last_features:
            _last_features.clear()
            _last_features[key] = encoder.encode(self.data.graph.texts or ())
        return _last_features[key]

    def _require_encoder(self) -> Encoder:
        if self.encoder is None:
            raise ConfigError("this graph has feature vectors only, so there is no encoder for a text")
        return self.encoder
