import numpy as np

from graphtextack.attacks.common.bag_of_words import WORD_PATTERN
from graphtextack.attacks.text.bert_attack import BERTAttack, SubstituteGenerator, search_substitutions
from graphtextack.attacks.text.search import TextSearchState
from graphtextack.benchmark import TextBudget
from graphtextack.benchmark.encoders.language_model import load_language_model
from graphtextack.benchmark.encoders.model_revision import ModelRevision

# What each word adds to the probability of class 0. Other words add nothing.
WORD_WEIGHTS = {"aa": 0.01, "bb": 0.05, "dd": 0.09, "ee": 0.02, "hh": 0.07, "yy": -0.001}


def predict_probabilities(texts):
    confidences = np.array([0.6 + sum(WORD_WEIGHTS.get(word, 0) for word in text.split()) for text in texts])
    return np.stack([confidences, 1 - confidences], axis=1)


def collect_queried_texts(search):
    """Run `search` against `predict_probabilities` until it returns, and return the texts of each query."""
    queried_texts = []
    answer = None
    while True:
        try:
            query = search.send(answer)
        except StopIteration:
            return queried_texts
        queried_texts.append(query.texts)
        answer = predict_probabilities(query.texts)


def test_search_substitutions_replaces_words_by_importance_up_to_budget():
    # The budget allows two of these ten words to change.
    text = "aa bb cc dd ee ff gg hh ii jj"
    substitutes = ["xx", "yy"]
    budget = TextBudget((0,), (text,))
    state = TextSearchState(0, text, predict_probabilities([text])[0], budget, remaining_queries=200)
    spans = [word.span() for word in WORD_PATTERN.finditer(text)]
    search = search_substitutions(state, spans, lambda span: substitutes, "[UNK]", np.random.default_rng(0))

    masked_texts, *candidate_batches = collect_queried_texts(search)

    assert [masked_text.split().index("[UNK]") for masked_text in masked_texts] == list(range(10))
    assert candidate_batches == [
        [text.replace("dd", word) for word in substitutes],
        [text.replace("dd", "yy").replace("hh", word) for word in substitutes],
    ]


def test_substitute_generator_with_pretrained_model_returns_bounded_plausible_substitutes():
    tokenizer, model = load_language_model(
        ModelRevision.from_name("distilbert/distilbert-base-uncased"), "AutoModelForMaskedLM", "cpu"
    )
    text = "We study the large networks in pneumonoultramicroscopic datasets."
    generator = SubstituteGenerator(BERTAttack(), tokenizer, model, text)

    substitutes = {
        text[start:end]: generator.generate_substitutes((start, end)) for start, end in generator.spans
    }

    assert list(substitutes) == ["study", "large", "networks", "pneumonoultramicroscopic", "datasets"]
    assert {"big", "huge", "small"} & set(substitutes["large"])
    assert "large" not in substitutes["large"]
    assert 0 < len(substitutes["pneumonoultramicroscopic"]) <= 24
