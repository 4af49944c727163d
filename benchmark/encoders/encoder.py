"""A frozen sentence encoder."""

from __future__ import annotations

import copy
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from graphtextack.benchmark.encoders.embedding_cache import EmbeddingCache
from graphtextack.benchmark.encoders.model_revision import ModelRevision
from graphtextack.benchmark.encoders.prefixes import get_default_prefix
from graphtextack.benchmark.encoders.sentence_model import load_model
from graphtextack.benchmark.graphs.arrays import Floats
from graphtextack.benchmark.runtime import progress
from graphtextack.benchmark.runtime.directories import get_cache_directory
from graphtextack.benchmark.runtime.files import acquire_file_lock
from graphtextack.benchmark.runtime.global_settings import use_default_settings
from graphtextack.benchmark.runtime.hardware import ComputeResources, use_single_thread
from graphtextack.benchmark.runtime.hashing import compute_hash
from graphtextack.benchmark.runtime.profiling import pause_timer
from graphtextack.benchmark.runtime.versions import ENCODER_LIBRARIES, get_release_numbers

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

# Part of the embedding cache's key. Increment it when a change to this package alters the vectors.
_ENCODING_VERSION = 2
_TEXTS_PER_CACHE_WRITE = 128
_TEXTS_PER_TOKENIZER_CALL = 256
# More texts than this are a data set, which other workers wait for, so they are encoded on all cores. Fewer
# belong to one run, which has one core.
_MAX_SERIAL_TEXT_COUNT = 1000
_PENDING_BATCHES_PER_THREAD = 2
# On a CPU, keeping the activations in the core's cache gains more than multiplying larger matrices.
_CPU_TOKENS_PER_BATCH = 1024
_GPU_TOKENS_PER_BATCH = 32768
# The token count that determines the batch size of a model without an attention mask.
_NOMINAL_TOKEN_COUNT = 64


class Encoder:
    """Maps texts to unit-length float32 vectors with a sentence-transformers model.

    The model is loaded only when a text is not in the embedding cache. All texts of a batch have the same
    token count, so nothing is padded, and a text's vector does not depend on the other texts of a call.

    Attributes:
        prefix: The text that is prepended to every input.
        precision: "fp32" or "bf16".
        identity: The model's name and revision, the precision and the prefix, as a record stores them.
    """

    def __init__(
        self,
        name: str,
        *,
        prefix: str | None = None,
        precision: str = "auto",
        resources: ComputeResources | None = None,
    ) -> None:
        """Resolve the model's revision, without loading its weights.

        Args:
            name: A Hugging Face model as `NAME` or `NAME@COMMIT`, or a directory.
            prefix: None selects the model's default prompt, or `query: ` for an E5 model.
            precision: "fp32", "bf16", or "auto", which selects bf16 if the hardware supports it.
            resources: The device and the number of cores. None selects the CPU, with all usable cores.

        Raises:
            DataError: The model cannot be found.
        """
        self.resources = resources or ComputeResources()
        self.model_revision = ModelRevision.from_name(name)
        self.prefix = get_default_prefix(self.model_revision) if prefix is None else prefix
        if precision == "auto":
            precision = "bf16" if self.resources.has_bf16 else "fp32"
        self.precision = precision
        is_directory = self.model_revision.is_directory
        self.identity = {
            "name": Path(name).resolve().name if is_directory else self.model_revision.name,
            "revision": self.model_revision.revision,
            "precision": self.precision,
            "prefix": self.prefix,
        }

    @property
    def cache_key(self) -> str:
        """The key of the embedding cache. It is computed on access, since an encoder may move to another host."""
        # The rounding of bfloat16 depends on the instruction set.
        hardware = self.resources.describe_arithmetic() if self.precision == "bf16" else None
        device_type = self.resources.device.partition(":")[0]
        versions = get_release_numbers(ENCODER_LIBRARIES)
        return compute_hash(self.identity, device_type, hardware, versions, _ENCODING_VERSION)

    @property
    def module(self) -> SentenceTransformer:
        """The frozen model, which is loaded on first access and shared with other encoders of this process."""
        return load_model(self.model_revision, self.precision, self.resources.device)

    @property
    def token_embedding(self) -> torch.nn.Embedding:
        """The input embedding layer of the model's transformer."""
        transformer: Any = self.module[0]
        return transformer.auto_model.get_input_embeddings()

    @property
    def _cache(self) -> EmbeddingCache:
        return EmbeddingCache(get_cache_directory() / "embeddings" / f"{self.cache_key}.sqlite")

    def without_prefix(self) -> Encoder:
        """Return a copy of this encoder whose prefix is empty."""
        encoder = copy.copy(self)
        encoder.prefix = ""
        encoder.identity = self.identity | {"prefix": ""}
        return encoder

    def encode(self, texts: Sequence[str]) -> Floats:
        """Return the vectors of `texts`, of shape (text_count, width), using the embedding cache.

        New vectors are stored as they are computed, so an interrupted call keeps its progress.
        """
        cache = self._cache
        unique_texts = dict.fromkeys(texts)
        vectors = cache.read_vectors(unique_texts)
        if len(vectors) < len(unique_texts):
            with acquire_file_lock(cache.path), use_default_settings():
                # Another process may have encoded them while this one waited for the lock.
                vectors |= cache.read_vectors(text for text in unique_texts if text not in vectors)
                missing_texts = [text for text in unique_texts if text not in vectors]
                vectors |= self._encode_into_cache(missing_texts, cache)
        return np.stack([vectors[text] for text in texts])

    def encode_uncached(self, texts: Sequence[str]) -> Floats:
        """Return the vectors of `texts`, of shape (text_count, width), on the calling thread and uncached.

        The time that an attack spends in this method is therefore the real cost of encoding.
        """
        vectors: dict[str, Floats] = {}
        for batch, tokens in self._iterate_batches(list(dict.fromkeys(texts))):
            vectors.update(zip(batch, self._encode_batch(tokens), strict=True))
        return np.stack([vectors[text] for text in texts])

    def encode_in_parallel(self, texts: list[str], thread_count: int) -> Iterator[tuple[list[str], Floats]]:
        """Yield batches of `texts`, each with its vectors, computed uncached on `thread_count` threads.

        One batch per core scales better than all cores on one batch.
        """
        pending_batches: deque[tuple[list[str], Future[Floats]]] = deque()
        with (
            use_single_thread(),
            ThreadPoolExecutor(thread_count, initializer=torch.set_num_threads, initargs=(1,)) as pool,
        ):
            for batch, tokens in self._iterate_batches(texts):
                pending_batches.append((batch, pool.submit(self._encode_batch, tokens)))
                if len(pending_batches) > _PENDING_BATCHES_PER_THREAD * thread_count:
                    oldest_batch, future = pending_batches.popleft()
                    yield oldest_batch, future.result()
            for batch, future in pending_batches:
                yield batch, future.result()

    def tokenize(self, texts: Sequence[str]) -> dict[str, Any]:
        """Return the model's input for `texts`, with the prefix, padded and on the encoder's device."""
        tokens = self.module.preprocess(list(texts), prompt=self.prefix)
        device = self.resources.device
        return {key: value.to(device) if torch.is_tensor(value) else value for key, value in tokens.items()}

    def encode_tokens(self, tokens: dict[str, Any]) -> torch.Tensor:
        """Return the vectors of `tokens`, from `tokenize`, as a differentiable tensor (text_count, width)."""
        vectors = self.module(dict(tokens))["sentence_embedding"][:, : self.module.truncate_dim]
        return torch.nn.functional.normalize(vectors.float())

    def _encode_into_cache(self, texts: list[str], cache: EmbeddingCache) -> dict[str, Floats]:
        thread_count = 1
        if len(texts) > _MAX_SERIAL_TEXT_COUNT:
            progress.report_note(
                f"encoding {len(texts):,} texts with {self.identity['name']} (cached for later runs)"
            )
            if self.resources.device == "cpu":
                thread_count = self.resources.core_count
        vectors: dict[str, Floats] = {}
        unsaved_vectors: dict[str, Floats] = {}
        with progress.track_progress("encoding", len(texts)) as advance_progress:
            for batch, batch_vectors in self.encode_in_parallel(texts, thread_count):
                unsaved_vectors.update(zip(batch, batch_vectors, strict=True))
                advance_progress(len(batch))
                is_last_batch = len(vectors) + len(unsaved_vectors) == len(texts)
                if len(unsaved_vectors) >= _TEXTS_PER_CACHE_WRITE or is_last_batch:
                    cache.write_vectors(unsaved_vectors)
                    vectors |= unsaved_vectors
                    unsaved_vectors = {}
        return vectors

    def _iterate_batches(self, texts: list[str]) -> Iterator[tuple[list[str], dict[str, Any]]]:
        """Yield batches of texts of equal token count, each with its tokens."""
        texts_by_token_count: dict[int, list[str]] = defaultdict(list)
        for chunk in batched(texts, _TEXTS_PER_TOKENIZER_CALL):
            for text, token_count in zip(chunk, self._count_tokens(chunk), strict=True):
                texts_by_token_count[token_count].append(text)
        tokens_per_batch = _CPU_TOKENS_PER_BATCH if self.resources.device == "cpu" else _GPU_TOKENS_PER_BATCH
        for token_count, group in texts_by_token_count.items():
            batch_size = max(1, tokens_per_batch // max(token_count, 1))
            for batch in batched(group, batch_size):
                yield list(batch), self.tokenize(batch)

    def _count_tokens(self, texts: Sequence[str]) -> list[int]:
        tokens = self.tokenize(texts)
        if "attention_mask" in tokens:
            return tokens["attention_mask"].sum(1).tolist()
        # Static embeddings, bags of words and packed inputs have no padding, so any batch is exact.
        return [_NOMINAL_TOKEN_COUNT] * len(texts)

    def _encode_batch(self, tokens: dict[str, Any]) -> Floats:
        with torch.inference_mode():
            return self.encode_tokens(tokens).cpu().numpy()


class PrivateEncoder(Encoder):
    """A copy of an encoder that an attack may modify. It shares no module, and bypasses the embedding cache."""

    def __init__(self, original: Encoder) -> None:
        """Copy the settings of `original`. Its module is copied on first access."""
        vars(self).update(copy.deepcopy(vars(original)))

    @property
    def module(self) -> SentenceTransformer:
        """The private copy of the model."""
        return self._private_module

    @cached_property
    def _private_module(self) -> SentenceTransformer:
        with pause_timer():
            return copy.deepcopy(super().module)

    def encode(self, texts: Sequence[str]) -> Floats:
        """Return the vectors of `texts` under the private model, of shape (text_count, width)."""
        return self.encode_uncached(texts)
