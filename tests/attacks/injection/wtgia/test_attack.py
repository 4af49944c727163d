import pytest

from factories import create_test_context, run_attack
from graphtextack.attacks.common.bag_of_words import BagOfWords


@pytest.fixture
def context(tiny_encoder):
    return create_test_context(encoder=tiny_encoder)


@pytest.fixture
def injection(context):
    return run_attack(context, "wtgia-words").perturbation


def test_wtgia_words_writes_at_most_mean_word_count(context, injection):
    mean_word_count = BagOfWords.from_texts(context.graph.texts).features.sum(1).mean()
    assert 1 < max(len(node.text.split()) for node in injection.nodes) <= mean_word_count


def test_wtgia_words_nodes_get_features_from_victim_encoder(context, injection):
    attacked_graph = injection.apply(context.graph, context.encode_texts)
    expected = context.encode_texts([node.text for node in injection.nodes])
    assert (attacked_graph.x[context.graph.num_nodes :] == expected).all()
