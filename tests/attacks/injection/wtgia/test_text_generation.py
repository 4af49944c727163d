import torch

from graphtextack.attacks.injection.wtgia.text_generation import (
    TextGenerator,
    find_missing_words,
    generate_texts_with_words,
)
from graphtextack.benchmark.conformance.synthetic_graph import TOPICS, WORDS


class ScriptedGenerator:
    """Returns fixed replies, and records the last message and the banned words of the first conversation."""

    def __init__(self):
        self.replies_by_round = iter([["mast", "oven bread"], ["nothing"], ["a tide, a Mast"], ["deck"]])
        self.requests = []
        self.banned_words = []

    def generate_replies(self, conversations, banned_words, required_words):
        self.requests.append(conversations[0][-1]["content"])
        self.banned_words.append(banned_words[0])
        return next(self.replies_by_round)

    def generate_texts(self):
        return generate_texts_with_words(
            self.generate_replies,
            word_lists=[["mast", "tide", "deck"], ["oven"]],
            masked_vocabulary=["mast", "oven", "song"],
            max_text_length=50,
            correction_round_count=3,
        )


def test_generate_texts_returns_drafts_with_most_required_words():
    assert ScriptedGenerator().generate_texts() == ["a tide, a Mast", "oven bread"]


def test_generate_texts_names_missing_words_in_corrections():
    generator = ScriptedGenerator()
    generator.generate_texts()
    assert ["tide, deck." in request for request in generator.requests] == [True, True, True, False]


def test_generate_texts_bans_vocabulary_except_required_words():
    generator = ScriptedGenerator()
    generator.generate_texts()
    assert generator.banned_words[0] == {"oven", "song"}


def test_generate_replies_with_banned_words_omits_them(tiny_writer):
    generator = TextGenerator(str(tiny_writer), "cpu", 60)
    conversations = [[{"role": "user", "content": "sail"}]] * 8

    def generate_words(banned_words):
        replies = generator.generate_replies(conversations, [banned_words] * 8, [[]] * 8)
        return set(" ".join(replies).split())

    allowed_words = set(TOPICS["cooking"])
    other_words = set(WORDS) - allowed_words
    torch.manual_seed(0)
    masked_output = generate_words(banned_words=other_words)
    unmasked_output = generate_words(banned_words=set())
    assert masked_output & allowed_words
    assert not masked_output & other_words
    assert unmasked_output & other_words


def test_generate_texts_with_pretrained_model_includes_required_words():
    torch.manual_seed(0)
    word_lists = [["graph", "learning", "network"], ["genetic", "search", "population"]]
    vocabulary = ["paper", "study", *word_lists[0], *word_lists[1]]
    generator = TextGenerator("HuggingFaceTB/SmolLM2-135M-Instruct", "cpu", 48)
    texts = generate_texts_with_words(generator.generate_replies, word_lists, vocabulary, 400, 1)
    assert (
        sum(len(find_missing_words(text, words)) for text, words in zip(texts, word_lists, strict=True)) <= 3
    )
    for text in texts:
        assert find_missing_words(text, ["study"]) == ["study"]
        assert len(text.split()) > 3
