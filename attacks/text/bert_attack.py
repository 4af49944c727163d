"""BERT-Attack."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from pydantic import Field

from graphtextack.attacks.common.bag_of_words import STOP_WORDS, WORD_PATTERN
from graphtextack.attacks.text.search import (
    Replacements,
    Search,
    Span,
    TextQuery,
    TextSearchState,
    replace_spans,
    run_searches,
)
from graphtextack.benchmark import TextAttack, TextBudget, TextEdits, View
from graphtextack.benchmark.encoders.language_model import load_language_model
from graphtextack.benchmark.encoders.model_revision import ModelRevision
from graphtextack.benchmark.graphs.arrays import Floats, Ints

# A word that the tokenizer splits into more tokens is never replaced.
_MAX_TOKENS_PER_WORD = 12
# The number of predictions for each token of a multi-token word that the beam search considers.
_PREDICTIONS_PER_TOKEN = 4
# A word's substitutes are queried in small batches, so that a flip saves the queries for the rest.
_SUBSTITUTES_PER_QUERY = 6


class BERTAttack(TextAttack):
    """Replaces a text's most important words by a masked language model's predictions.

    Li et al. 2020, "BERT-ATTACK: Adversarial Attack Against BERT Using BERT", with OpenAttack's settings. A
    word's importance is the decrease in the clean class's probability when the word is replaced by [UNK], plus
    the increase in the new class's probability if the prediction flips.

    Adaptations:
    - If the prediction does not flip, the candidate with the lowest confidence is kept.
    - The importance scores may use half of a text's queries. If it has more words, a random sample is ranked.
    - A multi-token word gets the `combinations` most likely token sequences, ranked by perplexity.

    Attributes:
        model: The name or the directory of the masked language model.
        candidates: The number of predictions per token.
        threshold: The minimum logit of a substitute for a single-token word.
        combinations: The maximum number of substitutes for a multi-token word.
    """

    name = "bert-attack"
    access = ("queries",)

    model: str = "google-bert/bert-base-uncased"
    candidates: int = Field(36, ge=1)
    threshold: float = 0.3
    combinations: int = Field(24, ge=1)

    def pretrained(self) -> tuple[str, ...]:
        """Return the name of the masked language model."""
        return (self.model,)

    def run(self, view: View, budget: TextBudget, rng: np.random.Generator) -> TextEdits:
        """Return the best edit for each node of `budget`, by the oracle of `view`. `rng` samples long texts."""
        tokenizer, model = load_language_model(
            ModelRevision.from_name(self.model), "AutoModelForMaskedLM", view.device
        )

        def create_search(state: TextSearchState) -> Search:
            generator = SubstituteGenerator(self, tokenizer, model, state.text)
            return search_substitutions(
                state, generator.spans, generator.generate_substitutes, tokenizer.unk_token, rng
            )

        return run_searches(view, budget, create_search)


def search_substitutions(
    state: TextSearchState,
    spans: list[Span],
    generate_substitutes: Callable[[Span], list[str]],
    unknown_token: str,
    rng: np.random.Generator,
) -> Search:
    """Rank a text's words by importance, then greedily replace each by the substitute of lowest confidence.

    Args:
        state: The state of the attacked node.
        spans: The spans of the words that may be replaced, in the order of the text.
        generate_substitutes: Returns the substitutes for the word at a span.
        unknown_token: The text that masks a word to measure its importance.
        rng: Samples the words to rank, if they outnumber half of the remaining queries.
    """
    max_replacements = state.budget.get_word_limit(state.node)
    sampled_indices = np.sort(rng.permutation(len(spans))[: state.remaining_queries // 2])
    spans = [spans[index] for index in sampled_indices]
    if not spans or not max_replacements:
        return
    masked_texts = [replace_spans(state.text, {span: unknown_token}) for span in spans]
    masked_probabilities = yield TextQuery(masked_texts, is_probe=True)

    replacements: Replacements = {}
    min_confidence = state.clean_probabilities[state.label]
    for index in _rank_by_importance(state, masked_probabilities):
        span = spans[index]
        substitutes = generate_substitutes(span)
        for start in range(0, len(substitutes), _SUBSTITUTES_PER_QUERY):
            batch = substitutes[start : start + _SUBSTITUTES_PER_QUERY]
            texts = [replace_spans(state.text, replacements | {span: word}) for word in batch]
            probabilities = yield TextQuery(texts)
            confidences = probabilities[:, state.label]
            if confidences.min() < min_confidence:
                min_confidence = confidences.min()
                replacements[span] = batch[confidences.argmin()]
        if len(replacements) == max_replacements:
            return


def _rank_by_importance(state: TextSearchState, masked_probabilities: Floats) -> Ints:
    """Return the indices of the words by decreasing importance. `masked_probabilities` has a row per word."""
    masked_labels = masked_probabilities.argmax(1)
    confidence_drops = state.clean_probabilities[state.label] - masked_probabilities[:, state.label]
    new_class_gains = masked_probabilities.max(1) - state.clean_probabilities[masked_labels]
    importance = confidence_drops + np.where(masked_labels != state.label, new_class_gains, 0)
    return np.argsort(-importance, kind="stable")


class _Prediction(NamedTuple):
    """A token that the language model predicts at one position."""

    logit: float
    token_id: int


class _Hypothesis(NamedTuple):
    """A token sequence in the beam. As a tuple, it is ordered by its total logit first."""

    total_logit: float
    token_ids: list[int]


class SubstituteGenerator:
    """Generates substitutes for the words of `text`, from one pass of the language model on the unmasked text."""

    @torch.inference_mode()
    def __init__(self, config: BERTAttack, tokenizer: Any, model: Any, text: str) -> None:
        self._config = config
        self._tokenizer = tokenizer
        self._model = model
        self._text = text
        encoding = tokenizer(text, truncation=True, return_offsets_mapping=True, return_tensors="pt")
        logits = model(input_ids=encoding["input_ids"].to(model.device)).logits[0].float()
        top_logits, top_token_ids = logits.topk(min(config.candidates, logits.shape[1]), dim=1)
        self._top_logits = top_logits.tolist()
        self._top_token_ids = top_token_ids.tolist()
        self._positions_by_span = _find_word_positions(text, encoding["offset_mapping"][0].numpy())

    @property
    def spans(self) -> list[Span]:
        """The spans of the words that may be replaced, in the order of the text."""
        return list(self._positions_by_span)

    def generate_substitutes(self, span: Span) -> list[str]:
        """Return the distinct substitutes for the word at `span`, best first, without stop words and itself."""
        positions = self._positions_by_span[span]
        if len(positions) == 1:
            sequences = self._select_single_tokens(positions[0])
        else:
            sequences = self._sort_by_perplexity(self._search_sequences(positions))
        words = dict.fromkeys(self._tokenizer.decode(sequence).strip() for sequence in sequences)
        start, end = span
        excluded_words = STOP_WORDS | {self._text[start:end].lower()}
        return [word for word in words if WORD_PATTERN.fullmatch(word) and word.lower() not in excluded_words]

    def _get_predictions(self, position: int) -> list[_Prediction]:
        """Return the top predictions for the token at `position`, by decreasing logit."""
        return list(map(_Prediction, self._top_logits[position], self._top_token_ids[position]))

    def _select_single_tokens(self, position: int) -> list[list[int]]:
        """Return a sequence of length 1 for each prediction at `position` whose logit reaches the threshold."""
        predictions = self._get_predictions(position)
        return [[token_id] for logit, token_id in predictions if logit >= self._config.threshold]

    def _search_sequences(self, positions: list[int]) -> list[list[int]]:
        """Return the token sequences for `positions` that have the highest total logits.

        Beam search takes time linear in the number of positions, whereas enumeration would be exponential.
        """
        beam = [_Hypothesis(0.0, [])]
        for position in positions:
            predictions = self._get_predictions(position)[:_PREDICTIONS_PER_TOKEN]
            extensions = [
                _Hypothesis(hypothesis.total_logit + logit, [*hypothesis.token_ids, token_id])
                for hypothesis in beam
                for logit, token_id in predictions
            ]
            beam = sorted(extensions, reverse=True)[: self._config.combinations]
        return [hypothesis.token_ids for hypothesis in beam]

    @torch.inference_mode()
    def _sort_by_perplexity(self, sequences: list[list[int]]) -> list[list[int]]:
        """Return `sequences`, which have equal lengths, by increasing perplexity under the language model."""
        token_ids = torch.tensor(sequences, device=self._model.device)
        logits = self._model(input_ids=token_ids).logits.float().transpose(1, 2)
        log_perplexities = torch.nn.functional.cross_entropy(logits, token_ids, reduction="none").mean(1)
        return token_ids[log_perplexities.argsort(stable=True)].tolist()


def _find_word_positions(text: str, token_offsets: Ints) -> dict[Span, list[int]]:
    """Return the token positions of each replaceable word of `text`. `token_offsets` has a span per token."""
    positions_by_span = {}
    for word in WORD_PATTERN.finditer(text):
        positions = np.flatnonzero((token_offsets[:, 0] < word.end()) & (token_offsets[:, 1] > word.start()))
        if 0 < len(positions) <= _MAX_TOKENS_PER_WORD and word[0].lower() not in STOP_WORDS:
            positions_by_span[word.span()] = positions.tolist()
    return positions_by_span
