"""Properties of the evaluation protocol: no label leakage, reproducibility, and each setting's training set."""

import numpy as np
import pytest

from factories import create_test_context, run_attack, score_perturbation
from graphtextack.benchmark import Defense, EdgeFlips, GraphFilter, Injection, NewNode, TextEdits
from graphtextack.benchmark.conformance.synthetic_graph import create_synthetic_columns, shuffle_test_labels
from graphtextack.benchmark.contracts.setting import SETTING_NAMES
from graphtextack.benchmark.scoring.perturbed_graph import apply_perturbation

ATTACKS = ["random", "preferential", "graphtextack:generations=5"]
REFIT_COUNT = 2
NEW_NODE_COUNT = 40
INJECTION = Injection(NewNode([5], copy_of=node) for node in range(NEW_NODE_COUNT))


def sort_rows_by_class(columns):
    """Return the same graph with its node rows sorted by class, and its edge rows reversed."""
    order = np.argsort(columns["labels"], kind="stable")
    node_columns = {key: [columns[key][row] for row in order] for key in columns if key != "edges"}
    return node_columns | {"edges": np.argsort(order)[columns["edges"]][::-1]}


def score_all_settings(context, perturbation):
    return [score_perturbation(context, perturbation, setting, REFIT_COUNT) for setting in SETTING_NAMES]


def create_label_map(nodes, labels):
    return dict(zip(nodes, labels, strict=True))


@pytest.mark.parametrize("attack", ATTACKS)
def test_perturbation_with_shuffled_test_labels_is_unchanged(attack):
    columns = create_synthetic_columns()
    context = create_test_context(columns)
    shuffled_context = create_test_context(shuffle_test_labels(columns))
    assert (context.split.test_labels != shuffled_context.split.test_labels).mean() > 0.5
    assert run_attack(context, attack).perturbation == run_attack(shuffled_context, attack).perturbation


def test_dataset_hash_with_reordered_rows_is_unchanged():
    columns = create_synthetic_columns()
    reordered_columns = sort_rows_by_class(columns)
    assert create_test_context(columns).data.digest == create_test_context(reordered_columns).data.digest


@pytest.mark.parametrize("attack", ATTACKS)
def test_perturbation_with_reordered_rows_is_unchanged(attack):
    columns = create_synthetic_columns()
    reordered_columns = sort_rows_by_class(columns)
    assert reordered_columns["ids"] != columns["ids"]
    expected = run_attack(create_test_context(columns), attack).perturbation
    assert run_attack(create_test_context(reordered_columns), attack).perturbation == expected


def test_node_indices_with_ids_sorted_by_class_do_not_predict_labels():
    columns = sort_rows_by_class(create_synthetic_columns(900))
    columns["ids"] = [f"{row:04}" for row in range(900)]
    columns["parts"] = None
    context = create_test_context(columns)
    assert (np.diff(context.data.labels) >= 0).all()
    split = context.split
    nearest_train_rows = np.abs(split.test_nodes[:, None] - split.supervision.train_nodes).argmin(1)
    predicted_labels = split.supervision.train_labels[nearest_train_rows]
    assert (predicted_labels == split.test_labels).mean() == pytest.approx(1 / 3, abs=0.07)


@pytest.mark.parametrize("attack", ATTACKS)
def test_result_after_other_run_in_same_context_is_unchanged(attack):
    unused_context = create_test_context(seed=1)
    expected_perturbation = run_attack(unused_context, attack).perturbation
    expected_scores = score_all_settings(unused_context, expected_perturbation)

    used_context = create_test_context(seed=1)
    score_perturbation(
        used_context, run_attack(used_context, "random").perturbation, "mislabelled", REFIT_COUNT
    )
    perturbation = run_attack(used_context, attack).perturbation
    assert perturbation == expected_perturbation
    assert score_all_settings(used_context, perturbation) == expected_scores


@pytest.mark.parametrize("attack", ATTACKS)
def test_perturbation_with_different_seed_differs(attack):
    first_result = run_attack(create_test_context(seed=1), attack)
    second_result = run_attack(create_test_context(seed=2), attack)
    assert first_result.perturbation != second_result.perturbation


class AlternateEdgeFilter(GraphFilter):
    """Keeps every second edge, so its result depends on the node order."""

    def apply(self, graph):
        return graph.with_edges(graph.edges[::2])


class AlternateEdgeDefense(Defense):
    name = "alternate-edges"

    def fit(self, graph, supervision, rng):
        return AlternateEdgeFilter()


@pytest.mark.parametrize("defense", ["none", AlternateEdgeDefense])
@pytest.mark.parametrize("perturbation_type", [Injection, EdgeFlips, TextEdits])
def test_scores_with_empty_perturbation_equal_clean_scores(perturbation_type, defense):
    context = create_test_context(create_synthetic_columns(600), "gcn:epochs=10", defense)
    for score in score_all_settings(context, perturbation_type()):
        assert (score.accuracy, score.macro_f1) == (score.clean_accuracy, score.clean_macro_f1)


def test_clean_victims_with_different_streams_have_different_weights():
    context = create_test_context()
    victims = [
        context.get_clean_victim(),
        context.get_clean_victim("refit 0"),
        context.get_clean_victim("refit 1"),
    ]
    assert len({victim.model.weights[0].sum().item() for victim in victims}) == 3


def test_refit_in_each_setting_uses_expected_training_labels(monkeypatch):
    context = create_test_context()
    perturbed = apply_perturbation(context, INJECTION)
    # The clean victims are fitted first, so that only the refits on the perturbed graph are recorded.
    victim = context.get_clean_victim()
    context.get_clean_victim("refit 0")
    recorded_label_maps = []
    fit_victim = context.fit_victim

    def record_fit(graph, supervision, stream):
        recorded_label_maps.append(create_label_map(supervision.train_nodes, supervision.train_labels))
        return fit_victim(graph, supervision, stream)

    monkeypatch.setattr(context, "fit_victim", record_fit)
    for setting in SETTING_NAMES:
        score_perturbation(context, INJECTION, setting)

    poisoning, labelled, mislabelled = recorded_label_maps
    clean_supervision = context.split.supervision
    train_nodes = perturbed.positions[clean_supervision.train_nodes]
    content_classes = victim.predict_probabilities(context.graph.with_edges([])).argmax(1)[:NEW_NODE_COUNT]
    assert poisoning == create_label_map(train_nodes, clean_supervision.train_labels)
    assert labelled == poisoning | create_label_map(perturbed.new_nodes, content_classes)
    assert mislabelled == poisoning | create_label_map(perturbed.new_nodes, (content_classes + 1) % 3)


def test_apply_perturbation_interleaves_new_nodes():
    perturbed = apply_perturbation(create_test_context(), INJECTION)
    assert perturbed.new_nodes.min() < 50


def test_apply_perturbation_maps_test_nodes_to_new_indices():
    context = create_test_context()
    perturbed = apply_perturbation(context, INJECTION)
    assert (perturbed.graph.x[perturbed.test_nodes] == context.graph.x[context.split.test_nodes]).all()
