"""The bridge to TextAttack. These tests need the `textattack` extra."""

import importlib.util
import os
from collections import Counter

import pytest

from factories import create_test_context, run_attack
from graphtextack.attacks.text.textattack import import_textattack
from graphtextack.benchmark import Oracle
from graphtextack.benchmark.contracts.budget import QUERIES_PER_TEXT
from graphtextack.benchmark.runtime.errors import ConfigError

pytestmark = pytest.mark.skipif(
    not importlib.util.find_spec("textattack"), reason="needs the textattack extra"
)


@pytest.fixture
def query_counts(monkeypatch):
    """The number of texts that are sent to any oracle, by node."""
    counts = Counter()
    original_query = Oracle.query

    def count_queries(oracle, candidates, nodes):
        counts.update(edit.node for edit in candidates)
        return original_query(oracle, candidates, nodes)

    monkeypatch.setattr(Oracle, "query", count_queries)
    return counts


@pytest.mark.parametrize(
    "spec",
    [
        "textattack",
        "textattack:recipe=Pruthi2019",
        "textattack:transformation=WordSwapQWERTY",
        "textattack:transformation=WordDeletion,search=BeamSearch",
    ],
)
def test_bridge_lowers_confidence_within_query_limit_per_text(spec, tiny_encoder, query_counts):
    context = create_test_context(target="mlp", encoder=tiny_encoder)
    victim = context.get_clean_victim()
    clean_probabilities = victim.predict_probabilities(context.graph)

    # This budget is 9 of the 150 nodes.
    result = run_attack(context, spec, 0.06)

    assert len(result.perturbation) >= 5
    assert result.queries > 9
    assert len(query_counts) == 9
    assert max(query_counts.values()) <= QUERIES_PER_TEXT
    perturbed_graph = result.perturbation.apply(context.graph, context.encode_texts)
    probabilities = victim.predict_probabilities(perturbed_graph)
    for edit in result.perturbation.edits:
        label = clean_probabilities[edit.node].argmax()
        assert probabilities[edit.node, label] < clean_probabilities[edit.node, label]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ("recipe=DeepWordBug", "did you mean 'DeepWordBugGao2018'"),
        ("recipe=InputReductionFeng2018", "not a black-box attack on an untargeted"),
        (
            "recipe=Pruthi2019,transformation=WordDeletion",
            "mutually exclusive, got recipe=Pruthi2019 and transformation=WordDeletion",
        ),
        ("search=BeamSearch", "search=BeamSearch requires the parameter transformation"),
    ],
)
def test_bridge_with_invalid_parameters_raises_config_error(parameters, message, tiny_encoder):
    with pytest.raises(ConfigError, match=message):
        run_attack(create_test_context(encoder=tiny_encoder), f"textattack:{parameters}")


def test_import_textattack_does_not_redirect_hugging_face_cache():
    import_textattack()
    assert os.environ.get("HF_HOME") != os.environ["TA_CACHE_DIR"]
