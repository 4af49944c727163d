"""Faster linear layers and attention for text generation in bfloat16 on a CPU."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from graphtextack.benchmark.graphs.arrays import Bools, Floats
from graphtextack.benchmark.runtime.jit import compile_reduction_kernel

# NumPy and Numba have no bfloat16 type, so the kernel reads the bit patterns.
_BFloat16Bits = NDArray[np.uint16]


class BFloat16CPUMode(TorchFunctionMode):
    """A context in which a model uses this module's operations. Its results change only by rounding.

    Args:
        prompt_mask: The attention mask of the prompts that the model is given, of shape (prompts, tokens).
    """

    def __init__(self, prompt_mask: torch.Tensor) -> None:
        super().__init__()
        self._is_prompt_token = prompt_mask.bool()
        self._packed_weights: dict[torch.Tensor, torch.Tensor] = {}

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is functional.linear:
            func = self._apply_linear
        elif func is functional.scaled_dot_product_attention:
            func = compute_attention
        return func(*args, **kwargs or {})

    def _apply_linear(
        self, input: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Compute `functional.linear`, but skip the prompts' padding and cache `weight` in oneDNN's layout.

        torch converts the weight to that layout again for every token.
        """
        is_prompt_token = self._is_prompt_token
        if input.shape[:-1] == is_prompt_token.shape:
            output = input.new_zeros(*is_prompt_token.shape, len(weight))
            output[is_prompt_token] = functional.linear(input[is_prompt_token], weight, bias)
            return output
        if not _is_packable(weight):
            return functional.linear(input, weight, bias)
        # torch.compile uses these two private operators for a frozen linear layer.
        if weight not in self._packed_weights:
            self._packed_weights[weight] = torch.ops.mkldnn._reorder_linear_weight(
                weight, len(is_prompt_token)
            )
        return torch.ops.mkldnn._linear_pointwise(input, self._packed_weights[weight], bias, "none", [], "")


def _is_packable(weight: torch.Tensor) -> bool:
    return (
        isinstance(weight, torch.nn.Parameter)
        and weight.dtype == torch.bfloat16
        and torch.backends.mkldnn.is_available()
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


def compute_attention(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, *args: Any, **options: Any
) -> Any:
    """Return `scaled_dot_product_attention(query, key, value, *args, **options)`.

    torch's kernel is optimised for many queries, and a decoding step has one. Input that this module's kernel
    does not support is passed to torch's. `query`, `key` and `value` have the shape (batch, heads, tokens, width).
    """
    batch_size, key_head_count, key_count, head_width = key.shape
    mask = options.get("attn_mask")
    has_unsupported_options = args or options.get("is_causal") or options.get("dropout_p")
    if has_unsupported_options or not _has_supported_layout(query, key, value, mask):
        return functional.scaled_dot_product_attention(query, key, value, *args, **options)

    if mask is None:
        mask = torch.ones(batch_size, 1, 1, key_count, dtype=torch.bool)
    is_attended = mask[:, 0, 0].contiguous()
    scale = options.get("scale") or head_width**-0.5
    # In grouped-query attention, the query heads that share a key head are adjacent.
    queries = query.float().contiguous().view(batch_size, key_head_count, -1, head_width) * scale
    output = _compute_attention_output(
        queries.numpy(), _view_as_bits(key), _view_as_bits(value), key.stride(), is_attended.numpy()
    )
    return torch.from_numpy(output).view(query.shape).to(query.dtype)


def _has_supported_layout(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: torch.Tensor | None
) -> bool:
    batch_size, _, key_count, _ = key.shape
    if mask is not None and (mask.dtype != torch.bool or mask.shape != (batch_size, 1, 1, key_count)):
        return False
    return (
        key.dtype == torch.bfloat16
        and key.stride(3) == 1
        and key.shape == value.shape
        and key.stride() == value.stride()
        and len(query) == batch_size
    )


def _view_as_bits(tensor: torch.Tensor) -> _BFloat16Bits:
    """Return a flat view of the memory from the first element of `tensor` to its last."""
    last_offset = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.as_strided((last_offset + 1,), (1,)).view(torch.uint16).numpy()


@compile_reduction_kernel
def _to_float32(bits: Any) -> Any:
    """Convert the bit pattern of a bfloat16, which is the upper half of a float32."""
    return np.uint32(np.uint32(bits) << 16).view(np.float32)


@compile_reduction_kernel
def _compute_attention_output(
    queries: Floats, keys: _BFloat16Bits, values: _BFloat16Bits, strides: tuple[int, ...], is_attended: Bools
) -> Floats:
    """Return softmax(queries · keys) · values, with the shape of `queries`.

    Args:
        queries: Scaled queries, of shape (batch, key heads, queries per key head, width).
        keys: The flat memory of a tensor of shape (batch, key heads, tokens, width).
        values: The flat memory of a tensor with the same shape and strides.
        strides: The strides of those tensors, in elements.
        is_attended: A mask of shape (batch, tokens). The output is zero for a row that has no true entry.
    """
    batch_stride, head_stride, token_stride, _ = strides
    head_width = queries.shape[3]
    output = np.zeros_like(queries)
    for row in range(len(queries)):
        token_offsets = np.flatnonzero(is_attended[row]) * token_stride + row * batch_stride
        if len(token_offsets) == 0:
            continue
        weights = np.empty(len(token_offsets), np.float32)
        for head, query_index in np.ndindex(queries.shape[1:3]):
            query = queries[row, head, query_index]
            weighted_sum = output[row, head, query_index]
            starts = token_offsets + head * head_stride
            for token_index, start in enumerate(starts):
                key = keys[start : start + head_width]
                score = np.float32(0)
                for column in range(head_width):
                    score += query[column] * _to_float32(key[column])
                weights[token_index] = score
            weights[:] = np.exp(weights - weights.max())
            for token_index, start in enumerate(starts):
                value = values[start : start + head_width]
                weight = weights[token_index]
                for column in range(head_width):
                    weighted_sum[column] += weight * _to_float32(value[column])
            weighted_sum /= weights.sum()
    return output
