"""The encoder against `SentenceTransformer.encode`, for each kind of model that the library loads."""

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from transformers import AutoTokenizer, LlamaConfig, LlamaModel

from graphtextack.benchmark.conformance.synthetic_graph import WORDS, create_synthetic_columns
from graphtextack.benchmark.encoders.encoder import Encoder, PrivateEncoder

TEXTS = create_synthetic_columns(text=True)["texts"][:40]
PROMPT_OPTIONS = {"prompts": {"task": "good work "}, "default_prompt_name": "task"}


def build_transformer(path, **pooling_options):
    return [modules.Transformer(str(path)), modules.Pooling(32, **pooling_options)]


def build_static_embedding(path):
    return [modules.StaticEmbedding(AutoTokenizer.from_pretrained(path), embedding_dim=16)]


def build_rotary_transformer(path):
    tokenizer = AutoTokenizer.from_pretrained(path)
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=32,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
    )
    LlamaModel(config).save_pretrained("rotary")
    tokenizer.save_pretrained("rotary")
    return build_transformer("rotary", pooling_mode="lasttoken")


def build_router(path):
    routes = modules.Router.for_query_document(build_static_embedding(path), build_transformer(path))
    return [routes]


MODEL_KINDS = {
    "default prompt": (build_transformer, PROMPT_OPTIONS),
    "prompt excluded from pooling": (
        lambda path: build_transformer(path, include_prompt=False),
        PROMPT_OPTIONS,
    ),
    "truncate_dim": (build_transformer, {"truncate_dim": 8}),
    "dense layer": (lambda path: [*build_transformer(path), modules.Dense(32, 8)], {}),
    "static embedding": (build_static_embedding, PROMPT_OPTIONS),
    "bag of words": (lambda path: [modules.BoW(vocab=WORDS)], {}),
    "rotary positions": (build_rotary_transformer, {}),
    "router": (build_router, {}),
}


def save_model(kind, base_path):
    build_modules, options = MODEL_KINDS[kind]
    torch.manual_seed(0)
    model = SentenceTransformer(modules=build_modules(base_path), device="cpu", **options)
    model.save("model", create_model_card=False)
    return SentenceTransformer("model", device="cpu")


@pytest.mark.parametrize("kind", MODEL_KINDS)
def test_vectors_equal_library_vectors(kind, tiny_encoder):
    expected = save_model(kind, tiny_encoder).encode(TEXTS, normalize_embeddings=True)
    np.testing.assert_allclose(Encoder("model", precision="fp32").encode(TEXTS), expected, atol=1e-5)
    assert (Encoder("model", precision="bf16").encode(TEXTS) * expected).sum(1).min() > 0.999


@pytest.mark.parametrize("prefix", ["", "new day "])
def test_prefix_overrides_default_prompt(prefix, tiny_encoder):
    model = save_model("prompt excluded from pooling", tiny_encoder)
    expected = model.encode(TEXTS, prompt=prefix, normalize_embeddings=True)
    actual = Encoder("model", prefix=prefix, precision="fp32").encode(TEXTS)
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_bf16_keeps_rotary_frequencies_in_float32(tiny_encoder):
    save_model("rotary positions", tiny_encoder)
    buffers = Encoder("model", precision="bf16").module.named_buffers()
    assert {buffer.dtype for name, buffer in buffers if "inv_freq" in name} == {torch.float32}


def test_private_encoder_changes_neither_shared_module_nor_cache(tiny_encoder):
    shared_encoder = Encoder(str(tiny_encoder), precision="fp32")
    expected = shared_encoder.encode_uncached(TEXTS)
    private_encoder = PrivateEncoder(shared_encoder)
    private_encoder.module.train()
    private_encoder.token_embedding.weight.data.mul_(-1)
    assert np.abs(private_encoder.encode(TEXTS) - expected).max() > 0.01
    np.testing.assert_array_equal(shared_encoder.encode(TEXTS), expected)
