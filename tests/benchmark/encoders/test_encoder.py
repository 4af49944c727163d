import shutil

import numpy as np
import pytest
import torch

from graphtextack.benchmark.conformance.synthetic_graph import create_synthetic_columns
from graphtextack.benchmark.encoders.encoder import Encoder
from graphtextack.benchmark.encoders.sentence_model import load_model
from graphtextack.benchmark.runtime.errors import DataError
from graphtextack.benchmark.runtime.hardware import ComputeResources

TEXTS = [*create_synthetic_columns(text=True)["texts"], "", "wave " * 2000]
E5_MODEL = "intfloat/e5-small-v2"
E5_TEXTS = [*TEXTS[:6], TEXTS[0] * 8]


@pytest.fixture(scope="module")
def e5_reference_vectors():
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(E5_MODEL, device="cpu").encode(["query: " + text for text in E5_TEXTS])


def record_batch_sizes(encoder, monkeypatch):
    """Return a list that receives the size of each batch that `encoder` passes to its model."""
    batch_sizes = []
    encode_batch = encoder._encode_batch

    def record_batch(tokens):
        batch_sizes.append(len(tokens["input_ids"]))
        return encode_batch(tokens)

    monkeypatch.setattr(encoder, "_encode_batch", record_batch)
    return batch_sizes


def compute_min_cosine(first_vectors, second_vectors):
    return (first_vectors * second_vectors).sum(1).min()


def test_encode_matches_padded_library_batches(tiny_encoder):
    encoder = Encoder(str(tiny_encoder), prefix="new ", precision="fp32")
    expected = encoder.module.encode(["new " + text for text in TEXTS], normalize_embeddings=True)
    np.testing.assert_allclose(encoder.encode(TEXTS), expected, atol=1e-5)


def test_encode_with_e5_adds_query_prefix(e5_reference_vectors):
    actual = Encoder(E5_MODEL, precision="fp32").encode(E5_TEXTS)
    np.testing.assert_allclose(actual, e5_reference_vectors, atol=1e-5)


def test_encode_in_bf16_is_close_to_fp32(e5_reference_vectors):
    actual = Encoder(E5_MODEL, precision="bf16").encode(E5_TEXTS)
    assert compute_min_cosine(actual, e5_reference_vectors) > 0.9997


def test_encode_in_bf16_is_independent_of_batch():
    encoder = Encoder(E5_MODEL, precision="bf16")
    unbatched_vectors = np.concatenate([encoder.encode_uncached([text]) for text in E5_TEXTS])
    assert compute_min_cosine(unbatched_vectors, encoder.encode(E5_TEXTS)) > 0.9999


def test_bf16_emulation_matches_torch_rounding(tiny_encoder, monkeypatch):
    def compute_vectors(precision, has_bf16):
        monkeypatch.setattr(ComputeResources, "has_bf16", has_bf16)
        load_model.cache_clear()
        encoder = Encoder(str(tiny_encoder), precision=precision)
        return encoder.encode_uncached(TEXTS), {weight.dtype for weight in encoder.module.parameters()}

    native_vectors, native_dtypes = compute_vectors("bf16", has_bf16=True)
    emulated_vectors, emulated_dtypes = compute_vectors("bf16", has_bf16=False)
    fp32_vectors, _ = compute_vectors("fp32", has_bf16=False)
    load_model.cache_clear()
    assert native_dtypes == {torch.bfloat16}
    assert emulated_dtypes == {torch.bfloat16, torch.float32}
    emulation_error = np.abs(emulated_vectors - native_vectors).mean()
    rounding_error = np.abs(fp32_vectors - native_vectors).mean()
    assert emulation_error < rounding_error / 10


def test_encode_computes_each_distinct_text_once(tiny_encoder, monkeypatch):
    first_encoder = Encoder(str(tiny_encoder))
    second_encoder = Encoder(str(tiny_encoder))
    first_batch_sizes = record_batch_sizes(first_encoder, monkeypatch)
    second_batch_sizes = record_batch_sizes(second_encoder, monkeypatch)
    first_vectors = first_encoder.encode(TEXTS[:5] * 2)
    second_vectors = second_encoder.encode(TEXTS[3:7])
    np.testing.assert_array_equal(second_vectors[:2], first_vectors[3:5])
    assert sum(first_batch_sizes) == 5
    assert sum(second_batch_sizes) == 2


def test_cache_separates_encoders_with_different_identities(tiny_encoder, tmp_path):
    model_directory = shutil.copytree(tiny_encoder, tmp_path / "tiny")
    variants = [{"precision": "fp32"}, {"precision": "bf16"}, {"precision": "fp32", "prefix": "wave "}]
    vectors = [Encoder(str(model_directory), **options).encode(["oven sail"]) for options in variants]
    config_path = model_directory / "config.json"
    config_path.write_text(
        config_path.read_text().replace('"layer_norm_eps": 1e-12', '"layer_norm_eps": 1.0')
    )
    vectors.append(Encoder(str(model_directory), precision="fp32").encode(["oven sail"]))
    assert len({vector.tobytes() for vector in vectors}) == 4


@pytest.mark.parametrize("byte_count", [0, 10, 5000, 20000])
def test_truncated_cache_is_rebuilt(tiny_encoder, tmp_path, byte_count):
    expected = Encoder(str(tiny_encoder)).encode(TEXTS)
    (cache_path,) = (tmp_path / "cache").rglob("*.sqlite")
    cache_path.write_bytes(cache_path.read_bytes()[:byte_count])
    np.testing.assert_allclose(Encoder(str(tiny_encoder)).encode(TEXTS), expected, atol=1e-2)


def test_missing_model_error_names_the_model():
    with pytest.raises(DataError, match="cannot find the model '/no/such/directory'"):
        Encoder("/no/such/directory")


def test_empty_model_directory_error_names_the_model(tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(DataError, match=r"cannot load the model .*empty"):
        Encoder("empty").encode(["text"])
