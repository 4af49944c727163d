import pytest

from graphtextack.attacks.common.bag_of_words import BagOfWords, truncate_text


def test_bag_of_words_keeps_most_frequent_words_except_stop_words():
    bag_of_words = BagOfWords.from_texts(("the mast the tide", "the tide", "the tide deck mast"), 2)
    assert bag_of_words.vocabulary == ["tide", "mast"]
    assert bag_of_words.features.tolist() == [[1, 1], [1, 0], [1, 1]]


@pytest.mark.parametrize(
    ("max_length", "expected"), [(11, "one two six"), (10, "one two"), (7, "one two"), (2, "on")]
)
def test_truncate_text_cuts_between_words_if_possible(max_length, expected):
    assert truncate_text("one two six", max_length) == expected
