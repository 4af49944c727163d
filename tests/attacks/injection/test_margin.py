import numpy as np
import pytest

from factories import (
    create_test_context,
    create_view_and_budget,
    measure_evasion_drop,
    run_attack,
    score_perturbation,
)
from graphtextack.attacks.injection.margin.attack import Margin
from graphtextack.attacks.injection.margin.content_selection import (
    ComposedTextSelector,
    CopiedContentSelector,
)
from graphtextack.benchmark.conformance.synthetic_graph import create_synthetic_columns


def compute_train_edge_fraction(context, injection):
    """Return the fraction of the edges of `injection` that end at a training node."""
    endpoints = [neighbour for node in injection.nodes for neighbour in node.neighbours]
    return np.isin(endpoints, context.split.supervision.train_nodes).mean()


def test_margin_aimed_at_predictions_causes_twice_the_drop_of_graphtextack():
    context = create_test_context(create_synthetic_columns(600))
    margin_drop = measure_evasion_drop(context, run_attack(context, "margin:aim=predictions").perturbation)
    graphtextack_drop = measure_evasion_drop(context, run_attack(context, "graphtextack").perturbation)
    assert margin_drop > 2 * graphtextack_drop > 0


def test_margin_aimed_at_training_causes_larger_drop_under_poisoning_than_evasion():
    columns = create_synthetic_columns(600)
    columns["parts"] = [
        "train" if node < 30 else part.replace("train", "test") for node, part in enumerate(columns["parts"])
    ]
    context = create_test_context(columns, "gcn")
    injection = run_attack(context, "margin:aim=training").perturbation
    assert compute_train_edge_fraction(context, injection) > 0.5
    score = score_perturbation(context, injection, "poisoning", 2)
    assert score.clean_accuracy - score.accuracy > 5 + measure_evasion_drop(context, injection)


def test_margin_against_mlp_skips_poisoning():
    context = create_test_context(create_synthetic_columns(600), "mlp:epochs=20")
    injection = run_attack(context, "margin:saturation=1").perturbation
    assert compute_train_edge_fraction(context, injection) == 0


@pytest.mark.parametrize(("text", "is_copied"), [("copied", True), ("composed", False), ("auto", False)])
def test_text_parameter_selects_kind_of_content(tiny_encoder, text, is_copied):
    injection = run_attack(create_test_context(encoder=tiny_encoder), f"margin:text={text}").perturbation
    assert {node.text is None for node in injection.nodes} == {is_copied}


def test_composed_text_is_stronger_than_strongest_copy(tiny_encoder, rng):
    view, budget = create_view_and_budget(create_test_context(encoder=tiny_encoder), Margin())
    copy_selector = CopiedContentSelector(view, rng)
    text_selector = ComposedTextSelector(view, rng, budget.text_length)
    for label in range(3):
        contents = [copy_selector.find_strongest_content(label), text_selector.find_strongest_content(label)]
        copy_strength, text_strength = copy_selector.measure_strengths(contents)[:, label]
        assert text_strength > copy_strength


def test_margin_adapted_to_duplicate_filter_causes_larger_drop_than_replay():
    columns = create_synthetic_columns(600)
    defended_context = create_test_context(columns, defense="duplicate-filter")
    adaptive_injection = run_attack(defended_context, "margin:aim=predictions").perturbation
    replayed_injection = run_attack(create_test_context(columns), "margin:aim=predictions").perturbation
    replay_drop = measure_evasion_drop(defended_context, replayed_injection)
    assert measure_evasion_drop(defended_context, adaptive_injection) > replay_drop + 2
