"""Loading a sentence-transformers model in float32 or bfloat16."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import torch

from graphtextack.benchmark.encoders.model_revision import ModelRevision
from graphtextack.benchmark.runtime.hardware import ComputeResources
from graphtextack.benchmark.runtime.profiling import pause_timer

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer


@lru_cache(maxsize=2)
@pause_timer()
def load_model(model_revision: ModelRevision, precision: str, device: str) -> SentenceTransformer:
    """Return the model `model_revision` on `device`, frozen and in evaluation mode.

    `precision` is "fp32" or "bf16". The result is cached, so callers must not modify it. Raises `DataError` if
    the model cannot be loaded.
    """
    from sentence_transformers import SentenceTransformer

    model = model_revision.load(partial(SentenceTransformer, device=device))
    model.float().eval().requires_grad_(False)
    if precision == "bf16":
        # Only transformers are cast: pooling hundreds of tokens with 8 bits of precision would cost accuracy.
        transformer_modules = [module for module in model.modules() if hasattr(module, "auto_model")]
        for transformer in transformer_modules:
            _cast_to_bfloat16(transformer)
            if not ComputeResources(device).has_bf16:
                _emulate_bfloat16_products(transformer)
    return model


def _cast_to_bfloat16(transformer: torch.nn.Module) -> None:
    """Cast the parameters only. Buffers, such as the frequencies of rotary embeddings, need float32."""
    for parameter in transformer.parameters():
        parameter.data = parameter.data.bfloat16()
    transformer.register_forward_hook(_cast_embeddings_to_float32)


def _cast_embeddings_to_float32(module: torch.nn.Module, inputs: Any, features: Any) -> dict[str, Any]:
    names = [name for name in ("token_embeddings", "sentence_embedding") if name in features]
    return {**features, **{name: features[name].float() for name in names}}


def _emulate_bfloat16_products(transformer: torch.nn.Module) -> None:
    """Make each linear layer round its input and its output to bfloat16, and accumulate in float32.

    This is what bfloat16 hardware does, and it is faster than torch's emulation.
    """
    for layer in transformer.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.float()
            layer.register_forward_pre_hook(lambda module, inputs: inputs[0].bfloat16().float())
            layer.register_forward_hook(lambda module, inputs, output: output.bfloat16())
