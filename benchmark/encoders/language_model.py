"""Loading a pretrained language model."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Any

import torch

from graphtextack.benchmark.encoders.model_revision import ModelRevision
from graphtextack.benchmark.runtime.hardware import ComputeResources
from graphtextack.benchmark.runtime.profiling import pause_timer


@lru_cache(maxsize=1)
@pause_timer()
def load_language_model(model_revision: ModelRevision, auto_class: str, device: str) -> tuple[Any, Any]:
    """Return the tokenizer and the frozen model, in bfloat16 if the hardware supports it and else in float32.

    The last result is cached, and loading is excluded from an attack's runtime.

    Args:
        model_revision: The model to load.
        auto_class: The name of a transformers class, such as "AutoModelForMaskedLM".
        device: The torch device.

    Raises:
        DataError: The model cannot be loaded.
    """
    import transformers

    dtype = torch.bfloat16 if ComputeResources(device).has_bf16 else torch.float32
    tokenizer = model_revision.load(transformers.AutoTokenizer.from_pretrained)
    model_class = getattr(transformers, auto_class)
    model = model_revision.load(partial(model_class.from_pretrained, dtype=dtype))
    return tokenizer, model.to(device).eval().requires_grad_(False)
