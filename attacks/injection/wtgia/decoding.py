"""A decoding loop for causal language models.

Unlike transformers' `generate`, it removes finished replies from the batch and preallocates the key-value cache.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer

from graphtextack.attacks.injection.wtgia.bfloat16 import BFloat16CPUMode

# Maps the logits of the unfinished replies, and the indices of their prompts, to the next token of each.
TokenSelector = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]

_CACHE_GROWTH_TOKEN_COUNT = 64


class _PreallocatedCacheLayer(DynamicLayer):  # type: ignore[misc]
    """A key-value cache that grows in blocks. `DynamicLayer` copies all of its entries for each new token."""

    # Views of the used part of the buffers, of shape (batch, heads, tokens, width).
    keys: torch.Tensor
    values: torch.Tensor
    _key_buffer: torch.Tensor
    _value_buffer: torch.Tensor
    # The length of the buffers in tokens, or 0 if they must be allocated again.
    _token_capacity = 0

    def update(self, keys: torch.Tensor, values: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        """Append `keys` and `values`, and return all cached keys and values."""
        old_length = self.get_seq_length()
        if old_length == 0:
            return super().update(keys, values, *args, **kwargs)
        new_length = old_length + keys.shape[2]
        if new_length > self._token_capacity:
            self._token_capacity = new_length + _CACHE_GROWTH_TOKEN_COUNT
            padding = (0, 0, 0, self._token_capacity - old_length)
            self._key_buffer = torch.nn.functional.pad(self.keys, padding)
            self._value_buffer = torch.nn.functional.pad(self.values, padding)
        self._key_buffer[:, :, old_length:new_length] = keys
        self._value_buffer[:, :, old_length:new_length] = values
        self.keys = self._key_buffer[:, :, :new_length]
        self.values = self._value_buffer[:, :, :new_length]
        return self.keys, self.values

    def batch_select_indices(self, indices: torch.Tensor) -> None:
        """Keep only the batch rows `indices`, and release the buffers."""
        super().batch_select_indices(indices)
        self._key_buffer = self.keys
        self._value_buffer = self.values
        self._token_capacity = 0


@torch.inference_mode()
def generate_tokens(
    model: Any,
    input_ids: torch.Tensor,
    attention_mask: torch.Tensor,
    select_tokens: TokenSelector,
    stop_tokens: list[int],
    max_token_count: int,
) -> list[list[int]]:
    """Return the tokens of a reply to each prompt, without the stop token.

    Args:
        model: A causal language model of transformers.
        input_ids: The left-padded prompts, of shape (prompts, tokens).
        attention_mask: 0 for the padding in `input_ids`, and otherwise 1.
        select_tokens: Chooses the next token of each unfinished reply.
        stop_tokens: The tokens that end a reply.
        max_token_count: The maximum length of a reply.
    """
    cache = _create_cache(model)
    # The parameter's name differs between the supported versions of transformers.
    cache_parameter = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
    options = {cache_parameter: cache, "use_cache": True, "logits_to_keep": 1}
    is_bfloat16_on_cpu = model.device.type == "cpu" and model.dtype == torch.bfloat16
    torch_mode = BFloat16CPUMode(attention_mask) if is_bfloat16_on_cpu else nullcontext()

    replies: list[list[int]] = [[] for _ in input_ids]
    prompt_indices = torch.arange(len(input_ids), device=input_ids.device)
    position_ids = (attention_mask.cumsum(1) - 1).clamp(min=0)
    for _ in range(max_token_count):
        with torch_mode:
            output = model(
                input_ids=input_ids, attention_mask=attention_mask, position_ids=position_ids, **options
            )
        next_tokens = select_tokens(output.logits[:, -1].float(), prompt_indices)
        is_unfinished = torch.isin(next_tokens, next_tokens.new_tensor(stop_tokens), invert=True)
        unfinished_rows = is_unfinished.nonzero()[:, 0]
        if not len(unfinished_rows):
            break
        if len(unfinished_rows) < len(prompt_indices):
            cache.batch_select_indices(unfinished_rows)

        prompt_indices = prompt_indices[unfinished_rows]
        input_ids = next_tokens[unfinished_rows, None]
        position_ids = position_ids[unfinished_rows, -1:] + 1
        attention_mask = torch.nn.functional.pad(attention_mask[unfinished_rows], (0, 1), value=1)
        for prompt_index, token in zip(prompt_indices.tolist(), input_ids[:, 0].tolist(), strict=True):
            replies[prompt_index].append(token)
    return replies


def _create_cache(model: Any) -> Any:
    """Return an empty key-value cache for `model`. Layers of a subclass of `DynamicLayer` are not replaced."""
    cache = DynamicCache(config=model.config)
    cache.layers = [
        _PreallocatedCacheLayer() if type(layer) is DynamicLayer else layer for layer in cache.layers
    ]
    return cache


def sample_nucleus(logits: torch.Tensor, temperature: float, top_p: float, top_k: int) -> torch.Tensor:
    """Sample and return one token for each row of `logits`, of shape (rows, vocabulary size).

    The `top_k` largest logits are divided by `temperature` and normalised. The sample is from the smallest set of
    the most probable of these tokens whose total probability reaches `top_p`.
    """
    top_logits, top_tokens = logits.topk(min(top_k, logits.shape[1]))
    probabilities = (top_logits / temperature).softmax(1)
    preceding_probability = probabilities.cumsum(1) - probabilities
    probabilities[preceding_probability >= top_p] = 0
    return top_tokens.gather(1, torch.multinomial(probabilities, 1))[:, 0]
