import numpy as np
import pytest

from factories import create_test_context, measure_evasion_drop, run_attack
from graphtextack.benchmark.conformance.synthetic_graph import create_synthetic_columns, shuffle_test_labels

QUICK_ATTACK = "adaptive-pgd:rounds=1,steps=10,swaps=2"


def measure_drop(context, attack, threat_model="standard", rate=0.05):
    return measure_evasion_drop(context, run_attack(context, attack, rate, threat_model).perturbation)


@pytest.fixture(scope="module")
def context():
    return create_test_context(create_synthetic_columns(600))


@pytest.mark.parametrize(
    ("has_text", "threat_model", "expected_field"),
    [
        (True, "standard", "text"),
        (True, "vector", "features"),
        (False, "standard", "copy_of"),
        (False, "vector", "features"),
    ],
)
def test_content_follows_threat_model_and_graph(tiny_encoder, has_text, threat_model, expected_field):
    context = create_test_context(encoder=tiny_encoder if has_text else None)
    nodes = run_attack(context, QUICK_ATTACK, 0.05, threat_model).perturbation.nodes
    assert nodes
    assert all(getattr(node, expected_field) is not None for node in nodes)


def test_attack_on_texts_without_words_returns_copies(tiny_encoder):
    columns = create_synthetic_columns(text=True)
    columns["texts"] = [" ".join(word[0] for word in text.split()) for text in columns["texts"]]
    nodes = run_attack(create_test_context(columns, encoder=tiny_encoder), QUICK_ATTACK).perturbation.nodes
    assert all(node.copy_of is not None for node in nodes)


def test_vectors_cause_larger_drop_than_copies_and_copies_than_random(context):
    vector_drop = measure_drop(context, QUICK_ATTACK, "vector")
    copy_drop = measure_drop(context, QUICK_ATTACK)
    assert vector_drop > copy_drop > measure_drop(context, "random") + 3


def test_reassignment_rounds_increase_drop(context):
    drops = [measure_drop(context, f"adaptive-pgd:steps=10,rounds={count}", "vector") for count in (0, 8)]
    assert drops[1] > drops[0]


def test_word_swaps_increase_drop(tiny_encoder):
    context = create_test_context(create_synthetic_columns(400, text=True), encoder=tiny_encoder)
    drops = [measure_drop(context, f"adaptive-pgd:rounds=0,steps=1,swaps={count}") for count in (0, 10)]
    assert drops[1] > drops[0]


@pytest.mark.parametrize("defense", ["sentinel", "cosine-prune"])
def test_attack_through_defense_causes_larger_drop_than_replay(context, defense):
    defended_context = create_test_context(create_synthetic_columns(600), defense=defense)
    replayed_injection = run_attack(context, QUICK_ATTACK, 0.05, "vector").perturbation
    replay_drop = measure_evasion_drop(defended_context, replayed_injection)
    assert measure_drop(defended_context, QUICK_ATTACK, "vector") > replay_drop + 2


@pytest.mark.parametrize("target", ["gat:epochs=10,width=16", "sage:epochs=10,width=16", "mlp:epochs=10"])
@pytest.mark.parametrize("threat_model", ["standard", "vector"])
def test_attack_on_other_architecture_returns_every_node(target, threat_model):
    result = run_attack(create_test_context(target=target), QUICK_ATTACK, 0.04, threat_model)
    assert len(result.perturbation) == 6


def test_transfer_lowers_accuracy_and_is_independent_of_victim(context):
    attack = QUICK_ATTACK + ",transfer=true"
    other_context = create_test_context(create_synthetic_columns(600), "mlp:epochs=1")

    result = run_attack(context, attack, 0.05, "vector")

    assert result.access_used == ("embeddings",)
    assert result.perturbation == run_attack(other_context, attack, 0.05, "vector").perturbation
    assert measure_evasion_drop(context, result.perturbation) > 5


def test_attack_with_edge_for_every_scored_node_changes_most_predictions():
    context = create_test_context(create_synthetic_columns(300))
    assert measure_drop(context, QUICK_ATTACK, "vector:node_count=30,degree=10") > 70


@pytest.mark.parametrize("transfer", ["false", "true"])
def test_vectors_with_shuffled_test_labels_are_identical(transfer):
    columns = create_synthetic_columns()
    attack = f"{QUICK_ATTACK},transfer={transfer}"
    first, second = (
        run_attack(create_test_context(variant), attack, 0.05, "vector").perturbation
        for variant in (columns, shuffle_test_labels(columns))
    )
    assert first == second
    assert np.ptp([node.features for node in first.nodes]) > 0
