import numpy as np

from graphtextack.attacks.injection.adaptive_pgd.vocabulary import WordVocabulary, find_frequent_words


def test_frequent_words_are_ranked_by_text_count_without_stop_words():
    assert find_frequent_words(["the mast mast mast", "the tide", "the tide deck"], 2) == ["tide", "deck"]


def test_frequent_words_of_texts_without_words_are_empty():
    assert find_frequent_words(["12 34", "the"], 10) == []


def test_word_vocabulary_with_length_limit_encodes_the_text_that_it_returns():
    def encode_lengths(texts):
        return np.array([[len(text)] for text in texts], np.float32)

    vocabulary = WordVocabulary(["mast", "anchor"], encode_lengths, item_count=3, max_text_length=13)
    items = np.array([1, 0, 1])
    assert vocabulary.create_node(np.array([0]), items).text == "anchor mast"
    assert vocabulary.encode_items(items[None]).item() == len("anchor mast")
