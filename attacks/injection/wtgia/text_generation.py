"""Generation of texts that contain given words, with an instruction-tuned language model."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from graphtextack.attacks.common.bag_of_words import WORD_PATTERN, truncate_text
from graphtextack.benchmark.encoders.language_model import load_language_model
from graphtextack.benchmark.encoders.model_revision import ModelRevision
from graphtextack.benchmark.runtime import progress
from graphtextack.benchmark.runtime.errors import ConfigError

# Chat messages, each with the keys "role" and "content".
Conversation = list[dict[str, str]]
# The signature of `TextGenerator.generate_replies`.
ReplyFunction = Callable[[list[Conversation], list[set[str]], list[list[str]]], list[str]]

# WTGIA's temperature and top-p, with the top-k that transformers applies by default.
SAMPLING_OPTIONS: dict[str, Any] = {"temperature": 0.6, "top_p": 0.9, "top_k": 50}
_CONVERSATIONS_PER_BATCH = 32

# The word limit in the prompt is derived from the maximum text length, within these bounds.
_CHARACTERS_PER_WORD = 7
_MIN_WORD_LIMIT = 5
_MAX_WORD_LIMIT = 300
_REQUEST_TEMPLATE = (
    "Write the title and the abstract of an academic paper. Use every one of these words, exactly as it is "
    "spelt here and in no other form: {required_words}. Stay under {word_limit} words. "
    'Answer in the form "Title: ... Abstract: ..." and add nothing else.'
)
# This requests a new and longer text, because a small model repeats its draft if it is only asked to rewrite it.
_CORRECTION_TEMPLATE = (
    "You left out these words: {missing_words}. Write a new, longer title and abstract that use all of "
    "them, and also keep the words that you did use."
)


class TextGenerator:
    """Samples replies from an instruction-tuned model.

    Args:
        model_name: A Hugging Face model name or a directory.
        device: The torch device to load the model on.
        max_token_count: The maximum length of a reply.

    Raises:
        ConfigError: The model's tokenizer has no chat template.
    """

    def __init__(self, model_name: str, device: str, max_token_count: int) -> None:
        revision = ModelRevision.from_name(model_name)
        self.tokenizer, self.model = load_language_model(revision, "AutoModelForCausalLM", device)
        if not self.tokenizer.chat_template:
            raise ConfigError(
                f"model={model_name} has no chat template; WTGIA needs an instruction-tuned model"
            )
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self._max_token_count = max_token_count

    def generate_replies(
        self,
        conversations: Sequence[Conversation],
        banned_words: Sequence[set[str]],
        required_words: Sequence[list[str]],
    ) -> list[str]:
        """Return a reply to each of `conversations`.

        A reply does not contain the first token of any of its `banned_words`, unless that is also the first token
        of one of its `required_words`.
        """
        replies: list[str] = []
        with progress.track_progress("writing", len(conversations)) as advance_progress:
            for start in range(0, len(conversations), _CONVERSATIONS_PER_BATCH):
                batch = slice(start, start + _CONVERSATIONS_PER_BATCH)
                banned_tokens = [
                    self._find_first_tokens(banned) - self._find_first_tokens(required)
                    for banned, required in zip(banned_words[batch], required_words[batch], strict=True)
                ]
                replies += self._generate_batch(conversations[batch], banned_tokens)
                advance_progress(len(banned_tokens))
        return replies

    def tokenize_prompts(self, conversations: Sequence[Conversation]) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the left-padded token ids of `conversations` and their attention mask, on the model's device."""
        texts = self.tokenizer.apply_chat_template(
            list(conversations), add_generation_prompt=True, tokenize=False
        )
        inputs = self.tokenizer(
            texts, padding=True, padding_side="left", add_special_tokens=False, return_tensors="pt"
        )
        return inputs["input_ids"].to(self.model.device), inputs["attention_mask"].to(self.model.device)

    def _find_first_tokens(self, words: Iterable[str]) -> set[int]:
        """Return the first tokens of `words`, as given and capitalised, with and without a leading space."""
        spellings = []
        for word in words:
            spellings += [word, f" {word}", word.capitalize(), f" {word.capitalize()}"]
        if not spellings:
            return set()
        token_lists = self.tokenizer(spellings, add_special_tokens=False)["input_ids"]
        return {tokens[0] for tokens in token_lists if tokens}

    def _get_stop_tokens(self) -> list[int]:
        model_stop_tokens = self.model.generation_config.eos_token_id
        if not isinstance(model_stop_tokens, list):
            model_stop_tokens = [model_stop_tokens]
        return [token for token in (self.tokenizer.eos_token_id, *model_stop_tokens) if token is not None]

    def _generate_batch(
        self, conversations: Sequence[Conversation], banned_tokens: list[set[int]]
    ) -> list[str]:
        # Imported here because it imports transformers, which `wtgia-words` does not need.
        from graphtextack.attacks.injection.wtgia.decoding import generate_tokens, sample_nucleus

        vocabulary_size = self.model.get_output_embeddings().weight.shape[0]
        is_banned = torch.zeros(len(banned_tokens), vocabulary_size, dtype=torch.bool)
        for row, tokens in enumerate(banned_tokens):
            is_banned[row, list(tokens)] = True
        is_banned = is_banned.to(self.model.device)

        def select_tokens(logits: torch.Tensor, prompt_indices: torch.Tensor) -> torch.Tensor:
            return sample_nucleus(
                logits.masked_fill(is_banned[prompt_indices], -torch.inf), **SAMPLING_OPTIONS
            )

        input_ids, attention_mask = self.tokenize_prompts(conversations)
        replies = generate_tokens(
            self.model,
            input_ids,
            attention_mask,
            select_tokens,
            self._get_stop_tokens(),
            self._max_token_count,
        )
        return [self.tokenizer.decode(reply, skip_special_tokens=True) for reply in replies]


@dataclass
class _Draft:
    """The best `text` so far for a list of `required_words`."""

    required_words: list[str]
    text: str = ""

    @property
    def missing_words(self) -> list[str]:
        return find_missing_words(self.text, self.required_words)

    def update_text(self, text: str) -> None:
        """Keep `text` if the draft is empty or has more missing words than it."""
        if not self.text or len(find_missing_words(text, self.required_words)) < len(self.missing_words):
            self.text = text

    def create_conversation(self, word_limit: int, *, is_correction: bool) -> Conversation:
        """Return the request for a text within `word_limit`; if `is_correction`, with the draft and its errors."""
        request = _REQUEST_TEMPLATE.format(
            required_words=", ".join(self.required_words), word_limit=word_limit
        )
        conversation = [{"role": "user", "content": request}]
        if is_correction:
            correction = _CORRECTION_TEMPLATE.format(missing_words=", ".join(self.missing_words))
            conversation.append({"role": "assistant", "content": self.text})
            conversation.append({"role": "user", "content": correction})
        return conversation


def find_missing_words(text: str, words: list[str]) -> list[str]:
    """Return those of the lower-case `words` that do not occur in `text`, in any case."""
    present_words = set(WORD_PATTERN.findall(text.lower()))
    return [word for word in words if word not in present_words]


def generate_texts_with_words(
    generate_replies: ReplyFunction,
    word_lists: list[list[str]],
    masked_vocabulary: list[str],
    max_text_length: int,
    correction_round_count: int,
) -> list[str]:
    """Return, for each of `word_lists`, the generated text that contains the most of its words.

    Args:
        generate_replies: Samples the language model.
        word_lists: The required words of each text.
        masked_vocabulary: The words that are banned from each text that does not require them.
        max_text_length: The length in characters to which a reply is truncated.
        correction_round_count: The maximum number of further requests for a text with missing words.
    """
    word_limit = max(_MIN_WORD_LIMIT, min(_MAX_WORD_LIMIT, max_text_length // _CHARACTERS_PER_WORD))
    drafts = [_Draft(words) for words in word_lists]
    pending_drafts = drafts
    for round_index in range(1 + correction_round_count):
        conversations = [
            draft.create_conversation(word_limit, is_correction=round_index > 0) for draft in pending_drafts
        ]
        required_words = [draft.required_words for draft in pending_drafts]
        banned_words = [set(masked_vocabulary) - set(words) for words in required_words]
        replies = generate_replies(conversations, banned_words, required_words)
        for draft, reply in zip(pending_drafts, replies, strict=True):
            draft.update_text(truncate_text(" ".join(reply.split()), max_text_length))
        pending_drafts = [draft for draft in pending_drafts if draft.missing_words]
        if not pending_drafts:
            break
    return [draft.text for draft in drafts]
