"""HotFlip."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch.nn import functional

from graphtextack.attacks.common.bag_of_words import STOP_WORDS, WORD_PATTERN
from graphtextack.attacks.text.search import (
    Replacements,
    Span,
    TextSearchState,
    collect_best_edits,
    replace_spans,
)
from graphtextack.benchmark import Graph, TextAttack, TextBudget, TextEdits, View
from graphtextack.benchmark.encoders.encoder import Encoder
from graphtextack.benchmark.graphs.arrays import Floats
from graphtextack.benchmark.nn.inference import get_declared_hops, predict_probabilities
from graphtextack.benchmark.nn.sparse import compute_receptive_field, get_device, to_tensor
from graphtextack.benchmark.runtime import progress

# Maps a node's feature vector, of shape (1, features), to its logits, of shape (classes,).
NodeClassifier = Callable[[torch.Tensor], torch.Tensor]

# A swap is proposed only if its estimated increase in the loss is above this value.
_MIN_LOSS_INCREASE = 1e-9


class HotFlip(TextAttack):
    """Repeatedly swaps the word with the highest loss increase, by the gradient through the model and the encoder.

    Ebrahimi et al. 2018, "HotFlip: White-Box Adversarial Examples for Text Classification". A swap from a to
    b scores (e_b - e_a) · ∇ loss. The GraphTextack paper ran OpenAttack's attack of this name, which uses no
    gradient and swaps WordNet synonyms.

    Adaptations:
    - It swaps single-token words other than stop words, since the encoder does not read characters.
    - The search is greedy; `beam=10` is the original's beam search. Paths are ranked by their true loss.
    - Only `similarity` constrains a swap. The original requires a cosine of 0.8 between word vectors and the
      same part of speech, and then finds few swaps.
    - If the prediction does not flip, the candidate with the lowest confidence is kept.

    Attributes:
        beam: The beam width.
        similarity: The minimum cosine between the embeddings of a token and of its replacement.
    """

    name = "hotflip"
    access = ("gradients",)

    beam: int = Field(1, ge=1)
    similarity: float = Field(-1.0, ge=-1, le=1)

    def run(self, view: View, budget: TextBudget, rng: np.random.Generator) -> TextEdits:
        """Return the best edit for each node of `budget`, by the gradients of `view`. `rng` is unused."""
        white_box = view.white_box
        assert white_box.encoder is not None
        graph = view.graph.with_features(white_box.features)
        adjacency = graph.adjacency()
        scorer = TokenSwapScorer(white_box.encoder, self.similarity)
        clean_probabilities = predict_probabilities(white_box.model, graph, np.array(budget.nodes))
        states = [
            TextSearchState(node, budget.texts[node], probabilities, budget, remaining_queries=0)
            for node, probabilities in zip(budget.nodes, clean_probabilities, strict=True)
        ]
        with progress.track_progress("texts", len(states)) as advance:
            for state in states:
                classifier = create_node_classifier(white_box.model, graph, adjacency, state.node)
                self._search_swaps(state, scorer, classifier)
                advance(1)
        return collect_best_edits(states)

    def _search_swaps(
        self, state: TextSearchState, scorer: TokenSwapScorer, classifier: NodeClassifier
    ) -> None:
        """Run the beam search, with one more swap per iteration, and record every candidate in `state`."""
        paths: list[Replacements] = [{}]
        # The first iteration evaluates the original text.
        for _ in range(state.budget.get_word_limit(state.node) + 1):
            expansions = []
            for path in paths:
                probabilities, swaps = scorer.propose_swaps(
                    state.text, path, classifier, state.label, self.beam
                )
                state.record_candidate(replace_spans(state.text, path), probabilities)
                successors = [path | swap for swap in swaps]
                expansions.append(_Expansion(float(probabilities[state.label]), successors))
            if state.is_flipped or not expansions:
                return
            paths = self._select_paths(expansions)

    def _select_paths(self, expansions: list[_Expansion]) -> list[Replacements]:
        """Return the next beam: an equal number of successors from each of `expansions`, lowest confidence first."""
        successors_per_path = math.ceil(self.beam / len(expansions))
        paths = []
        for expansion in sorted(expansions, key=lambda expansion: expansion.confidence):
            paths += expansion.successors[:successors_per_path]
        return paths[: self.beam]


class _Expansion(NamedTuple):
    """The probability of the clean class after a path's swaps, and the path's extensions by one swap, best first."""

    confidence: float
    successors: list[Replacements]


def create_node_classifier(model: torch.nn.Module, graph: Graph, adjacency: Any, node: int) -> NodeClassifier:
    """Return the logits of `node` as a differentiable function of its feature vector.

    Args:
        model: The victim's model. If it declares its hops, it runs on the node's receptive field only.
        graph: The clean graph, with features.
        adjacency: `graph.adjacency()`, which the caller computes once for all nodes.
        node: The attacked node.
    """
    hops = get_declared_hops(model)
    # In both cases, `node` is first.
    if hops is None:
        nodes = np.roll(np.arange(graph.num_nodes), -node)
    else:
        # The additional hop gives the outermost nodes their true degrees.
        nodes, _ = compute_receptive_field(adjacency, np.array([node]), hops + 1)
    device = get_device(model)
    subgraph_adjacency = adjacency[nodes][:, nodes].tocoo()
    edge_index = to_tensor(np.stack(subgraph_adjacency.coords).astype(np.int64), device)
    other_features = to_tensor(graph.x[nodes[1:]], device)
    return lambda features: model(torch.cat([features, other_features]), edge_index)[0]


class TokenSwapScorer:
    """Scores every swap of one token for another with one forward and one backward pass through `encoder`.

    A swap is allowed only if the two tokens' embeddings have a cosine of at least `min_similarity`.
    """

    def __init__(self, encoder: Encoder, min_similarity: float) -> None:
        self._encoder = encoder
        self._tokenizer = encoder.module.tokenizer
        self._embedding = encoder.token_embedding
        self._min_similarity = min_similarity
        words_by_token_id = _find_single_token_words(self._tokenizer)
        self._words = list(words_by_token_id.values())
        self._word_indices = {token_id: index for index, token_id in enumerate(words_by_token_id)}
        self._word_vectors = self._embedding.weight[list(words_by_token_id)].float()

    def propose_swaps(
        self,
        original_text: str,
        replacements: Replacements,
        classifier: NodeClassifier,
        label: int,
        max_swaps: int,
    ) -> tuple[Floats, list[Replacements]]:
        """Evaluate an edited text, and propose the next swaps.

        Args:
            original_text: The node's text before any swap. All spans refer to it.
            replacements: The swaps made so far. Their words are not swapped again.
            classifier: The node's logits as a function of its feature vector.
            label: The class whose probability the swaps should decrease.
            max_swaps: The maximum number of proposals.

        Returns:
            The class probabilities after `replacements`, and the proposals, best first. Each proposal replaces
            one word, and no two replace the same word.
        """
        tokens = self._encoder.tokenize([replace_spans(original_text, replacements)])
        logits, token_vectors = self._classify_tokens(tokens, classifier)
        loss = _compute_log_odds_against(logits, label)
        probabilities = logits.detach().softmax(0).cpu().numpy()
        token_ids = tokens["input_ids"][0].tolist()
        spans_by_position = self._find_swappable_tokens(original_text, replacements, token_ids)
        if not spans_by_position or not loss.requires_grad:
            return probabilities, []

        positions = list(spans_by_position)
        (gradient,) = torch.autograd.grad(loss, token_vectors)
        scores = self._score_swaps(
            gradient[0, positions].float(), [token_ids[position] for position in positions]
        )
        loss_increases, word_indices = scores.max(1)
        swaps = []
        for row in loss_increases.topk(min(max_swaps, len(positions))).indices.tolist():
            if loss_increases[row] > _MIN_LOSS_INCREASE:
                span = spans_by_position[positions[row]]
                swaps.append({span: self._words[word_indices[row]]})
        return probabilities, swaps

    def _classify_tokens(self, tokens: Any, classifier: NodeClassifier) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the logits for `tokens`, and their embeddings as a leaf tensor of shape (1, tokens, width)."""
        captured_vectors = []

        def capture_vectors(module: Any, inputs: Any, output: torch.Tensor) -> torch.Tensor:
            vectors = output.detach().requires_grad_()
            captured_vectors.append(vectors)
            # The encoder may modify the result in place, which autograd forbids for a leaf.
            return vectors.clone()

        with self._embedding.register_forward_hook(capture_vectors):
            logits = classifier(self._encoder.encode_tokens(tokens))
        return logits, captured_vectors[0]

    def _score_swaps(self, gradient: torch.Tensor, token_ids: list[int]) -> torch.Tensor:
        """Return the first-order loss increase of each swap, of shape (tokens, words), or 0 if it is not allowed.

        `gradient` has a row for each of `token_ids`: the loss's gradient with respect to that token's embedding.
        """
        current_vectors = self._word_vectors[[self._word_indices[token_id] for token_id in token_ids]]
        scores = gradient @ self._word_vectors.T - (gradient * current_vectors).sum(1, keepdim=True)
        if self._min_similarity > -1:
            cosines = functional.normalize(current_vectors) @ functional.normalize(self._word_vectors).T
            scores[cosines < self._min_similarity] = 0
        return scores

    def _find_swappable_tokens(
        self, original_text: str, replacements: Replacements, token_ids: list[int]
    ) -> dict[int, Span]:
        """Map each position in `token_ids` that holds a whole, unchanged word to its span in `original_text`."""
        prefix = self._encoder.prefix
        original_spans = _map_unchanged_words(original_text, replacements, len(prefix))
        text = prefix + replace_spans(original_text, replacements)
        encoding = self._tokenizer(
            text, truncation=True, max_length=len(token_ids), return_offsets_mapping=True
        )
        spans_by_position = {}
        for position, (start, end) in enumerate(encoding["offset_mapping"]):
            # Some tokenizers include the preceding whitespace in a token's span.
            span = (end - len(text[start:end].lstrip()), end)
            if span in original_spans and token_ids[position] in self._word_indices:
                spans_by_position[position] = original_spans[span]
        return spans_by_position


def _find_single_token_words(tokenizer: Any) -> dict[int, str]:
    """Return the word of each token id that is a whole word and not a stop word.

    A token is a whole word if its text, preceded by a space, is encoded as exactly that token.
    """
    words_by_token_id = {}
    for token_id in range(len(tokenizer)):
        word = tokenizer.decode([token_id]).strip()
        if WORD_PATTERN.fullmatch(word) and word.lower() not in STOP_WORDS:
            words_by_token_id[token_id] = word
    encodings = tokenizer([f" {word}" for word in words_by_token_id.values()], add_special_tokens=False)
    return {
        token_id: word
        for (token_id, word), token_ids in zip(words_by_token_id.items(), encodings["input_ids"], strict=True)
        if token_ids == [token_id]
    }


def _map_unchanged_words(
    original_text: str, replacements: Replacements, prefix_length: int
) -> dict[Span, Span]:
    """Map the span of each unchanged word, after `replacements` and a prefix, to its span in `original_text`."""
    original_spans = {}
    offset = prefix_length
    for word in WORD_PATTERN.finditer(original_text):
        if word.span() in replacements:
            offset += len(replacements[word.span()]) - len(word[0])
        else:
            original_spans[word.start() + offset, word.end() + offset] = word.span()
    return original_spans


def _compute_log_odds_against(logits: torch.Tensor, label: int) -> torch.Tensor:
    """Return the log-odds against `label`. They increase with the cross-entropy, but do not saturate."""
    other_logits = logits.index_fill(0, torch.tensor(label, device=logits.device), -torch.inf)
    return other_logits.logsumexp(0) - logits[label]
