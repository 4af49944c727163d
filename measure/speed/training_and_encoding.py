"""Training, text encoding and text generation, each against the library that is commonly used for it."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from graphtextack.attacks.injection.wtgia.attack import WTGIA
from graphtextack.attacks.injection.wtgia.decoding import generate_tokens, sample_nucleus
from graphtextack.attacks.injection.wtgia.text_generation import SAMPLING_OPTIONS, TextGenerator
from graphtextack.benchmark.encoders.encoder import Encoder
from graphtextack.benchmark.graphs.arrays import Ints
from graphtextack.benchmark.runtime.hardware import ComputeResources
from graphtextack.benchmark.scoring.context import EvaluationContext
from graphtextack.benchmark.targets.gcn import GCN
from measure.reference import PygGCN
from measure.speed.graphs import PubMedStructure
from measure.speed.results import SpeedComparison
from measure.speed.timing import measure_median_seconds, time_call
from measure.speed.workload import SMALL_LANGUAGE_MODEL, create_benchmark_context

_ENCODED_TEXT_STRIDE = 16
_PROMPT_COUNT = 16
_MAX_PROMPT_TEXT_LENGTH = 400
_MAX_NEW_TOKENS = 128


def measure_fitting() -> Iterator[SpeedComparison]:
    """Compare the training of `gcn` with that of PyG's GCN."""
    yield _compare_fitting(create_benchmark_context("cora"), "Cora")
    yield _compare_fitting(create_benchmark_context(PubMedStructure.name), "PubMed's graph")


def measure_encoding() -> Iterator[SpeedComparison]:
    """Compare the encoding of every 16th Cora text, with the model loaded, no cache and all cores."""
    from sentence_transformers import SentenceTransformer

    model_name = GCN().encoder
    texts = _load_cora_texts()[::_ENCODED_TEXT_STRIDE]
    core_count = ComputeResources().core_count
    encoder = Encoder(model_name)
    baseline_encoder = SentenceTransformer(model_name, device="cpu")
    warm_up_texts = texts[:2]
    encoder.encode_uncached(warm_up_texts)
    baseline_encoder.encode(warm_up_texts)
    seconds = time_call(lambda: list(encoder.encode_in_parallel(texts, core_count))).seconds
    torch.set_num_threads(core_count)
    baseline_seconds = time_call(
        lambda: baseline_encoder.encode([encoder.prefix + text for text in texts])
    ).seconds
    torch.set_num_threads(1)
    yield SpeedComparison(
        operation="encoding a Cora text",
        seconds=seconds / len(texts),
        baseline="`SentenceTransformer.encode`",
        baseline_seconds=baseline_seconds / len(texts),
        note=encoder.precision,
    )


def measure_text_generation() -> Iterator[SpeedComparison]:
    """Compare WTGIA's decoding loop with transformers' `generate`, on its default model and a small one."""
    yield _compare_text_generation(WTGIA().model)
    yield _compare_text_generation(SMALL_LANGUAGE_MODEL)


def _load_cora_texts() -> list[str]:
    return list(create_benchmark_context("cora").data.graph.texts or ())


def _compare_fitting(context: EvaluationContext, graph_name: str) -> SpeedComparison:
    """Time the training and the test predictions of both models."""
    split = context.split
    accuracies = []

    def fit_victim() -> None:
        victim = context.fit_victim(context.graph, split.supervision, "timing")
        predicted_classes = victim.predict_probabilities(context.graph, split.test_nodes).argmax(1)
        accuracies.append((predicted_classes == split.test_labels).mean())

    target = GCN()
    fit_baseline = partial(
        _fit_pyg_gcn, context, target, torch.tensor(context.graph.x), torch.tensor(context.graph.edge_index)
    )
    fit_baseline(target.validate_every)  # Warm-up.
    seconds = measure_median_seconds(fit_victim)
    baseline_classes, baseline_seconds = time_call(partial(fit_baseline, target.epochs))
    baseline_accuracy = (baseline_classes == split.test_labels).mean()
    return SpeedComparison(
        operation=f"fitting `gcn`, {graph_name}",
        seconds=seconds,
        baseline="PyG's GCN",
        baseline_seconds=baseline_seconds,
        note=f"accuracy {accuracies[-1]:.1%} against {baseline_accuracy:.1%}",
    )


def _fit_pyg_gcn(
    context: EvaluationContext,
    target: GCN,
    features: torch.Tensor,
    edge_index: torch.Tensor,
    epoch_count: int,
) -> Ints:
    """Train PyG's GCN with the hyperparameters of `target`, and return its classes for the test nodes.

    It uses cached normalisation and fused Adam, and has the same validation interval as `target`.
    """
    supervision = context.split.supervision
    train_nodes = torch.tensor(supervision.train_nodes)
    train_labels = torch.tensor(supervision.train_labels)
    torch.manual_seed(0)
    model = PygGCN([features.shape[1], target.width, supervision.num_classes], cached=True)
    optimizer = torch.optim.Adam(
        model.parameters(), target.learning_rate, weight_decay=target.weight_decay, fused=True
    )

    @torch.no_grad()
    def predict_classes(nodes: Ints) -> Ints:
        return model.eval()(features, edge_index).argmax(1).numpy()[nodes]

    best_correct_count = -1
    best_state: dict[str, Any] = {}
    for epoch in range(1, epoch_count + 1):
        optimizer.zero_grad()
        logits = model.train()(features, edge_index)
        torch.nn.functional.cross_entropy(logits[train_nodes], train_labels).backward()
        optimizer.step()
        if epoch % target.validate_every == 0:
            correct_count = (
                predict_classes(supervision.validation_nodes) == supervision.validation_labels
            ).sum()
            if correct_count > best_correct_count:
                best_correct_count = correct_count
                best_state = copy.deepcopy(model.state_dict())
    model.load_state_dict(best_state)
    return predict_classes(context.split.test_nodes)


def _compare_text_generation(model_name: str) -> SpeedComparison:
    """Time both with the same model, prompts and sampling. Lengths are random, so the time is per token."""
    generator = TextGenerator(model_name, "cpu", _MAX_NEW_TOKENS)
    conversations = [
        [
            {
                "role": "user",
                "content": f"Write the abstract of a paper on this: {text[:_MAX_PROMPT_TEXT_LENGTH]}",
            }
        ]
        for text in _load_cora_texts()[:_PROMPT_COUNT]
    ]
    input_ids, attention_mask = generator.tokenize_prompts(conversations)
    eos_token_id = generator.tokenizer.eos_token_id
    torch.manual_seed(0)
    replies, seconds = time_call(
        lambda: generate_tokens(
            generator.model,
            input_ids,
            attention_mask,
            lambda logits, _: sample_nucleus(logits, **SAMPLING_OPTIONS),
            [eos_token_id],
            _MAX_NEW_TOKENS,
        )
    )
    options = SAMPLING_OPTIONS | {
        "do_sample": True,
        "max_new_tokens": _MAX_NEW_TOKENS,
        "pad_token_id": eos_token_id,
    }
    output_ids, baseline_seconds = time_call(
        lambda: generator.model.generate(input_ids, attention_mask=attention_mask, **options)
    )
    token_count = sum(map(len, replies))
    prompt_length = input_ids.shape[1]
    baseline_token_count = int((output_ids[:, prompt_length:] != eos_token_id).sum())
    return SpeedComparison(
        operation=f"a token of `wtgia`'s, {model_name.partition('/')[2]}",
        seconds=seconds / token_count,
        baseline="transformers' `generate`",
        baseline_seconds=baseline_seconds / baseline_token_count,
        note=f"{token_count:,} tokens against {baseline_token_count:,}",
    )
