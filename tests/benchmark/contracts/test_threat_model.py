"""Threat models: counts, free vectors, and their separation in records and tables."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import factories
from factories import create_test_context, create_view_and_budget, run_attack
from graphtextack.benchmark import (
    HarnessError,
    Injection,
    InjectionAttack,
    InjectionBudget,
    NewNode,
    load_results,
)
from graphtextack.benchmark.contracts.feature_space import Box, UnitSphere
from graphtextack.benchmark.runtime.errors import BudgetError
from graphtextack.benchmark.scoring.perturbed_graph import apply_perturbation
from graphtextack.benchmark.store.perturbations import PerturbationCodec
from plugins import run_grid

TOY_ARGUMENTS = ["--plugin", factories.__file__, "--dataset", "toy", "--target", "gcn:epochs=10,width=8"]


class RandomVectors(InjectionAttack):
    name = "random-vectors"
    needs_vectors = True

    def run(self, view, budget, rng):
        space = budget.feature_space
        noise = torch.from_numpy(rng.normal(scale=100, size=(len(budget.degrees), space.feature_count)))
        vectors = space.project_vectors(noise.float())
        return Injection(
            NewNode(view.scored_nodes[:degree], features=vector)
            for degree, vector in zip(budget.degrees, vectors, strict=True)
        )


def draw_test_budget(context, threat_model):
    return create_view_and_budget(context, RandomVectors(), threat_model=threat_model)[1]


def test_vector_budget_has_the_standard_degrees():
    context = create_test_context()
    assert draw_test_budget(context, "vector").degrees == draw_test_budget(context, "standard").degrees


@pytest.mark.parametrize(
    ("threat_model", "expected_degrees"),
    [("grb", (20,) * 60), ("standard:node_count=3,degree=5", (5,) * 3), ("vector:degree=2", (2,) * 8)],
)
def test_counts_replace_the_drawn_degrees(threat_model, expected_degrees):
    assert draw_test_budget(create_test_context(), threat_model).degrees == expected_degrees


def test_feature_space_depends_on_the_threat_model_and_the_encoder(tiny_encoder):
    text_context = create_test_context(encoder=tiny_encoder)
    vector_context = create_test_context()
    x = vector_context.graph.x
    assert draw_test_budget(text_context, "standard").feature_space is None
    assert draw_test_budget(text_context, "vector").feature_space == UnitSphere(text_context.graph.x.shape[1])
    assert draw_test_budget(text_context, "grb").feature_space == Box.from_features(text_context.graph.x)
    assert draw_test_budget(vector_context, "vector").feature_space == Box(x.shape[1], x.min(), x.max())


@pytest.mark.parametrize(
    ("space", "vector", "message"),
    [
        (Box(2, -1, 1), [0, 1.01], r"`features\[1\]` is 1.01; it must lie between -1 and 1"),
        (Box(2, -1, 1), [-3, 0], r"`features\[0\]` is -3"),
        (Box(2, -1, 1), [0, np.nan], r"`features\[1\]` is nan"),
        (Box(2, -1, 1), [0, 0, 0], "`features` has 3 entries"),
        (UnitSphere(2), [np.inf, 0], r"`features\[0\]` is inf"),
        (UnitSphere(2), [3, 4], "`features` has the length 5;"),
        (None, [0, 1], "a new node may have `features` only under"),
    ],
)
def test_invalid_vector_is_rejected_with_its_node_and_value(space, vector, message):
    budget = InjectionBudget((1, 1), 5, None, space)
    with pytest.raises(BudgetError, match=f"new node 1: {message}"):
        budget.validate_perturbation(Injection([NewNode([0], copy_of=0), NewNode([0], features=vector)]))


@pytest.mark.parametrize("content", [{"features": [[0.0]]}, {"features": [0.0], "copy_of": 0}])
def test_new_node_with_invalid_content_is_rejected(content):
    with pytest.raises(BudgetError, match="features"):
        NewNode([0], **content)


def test_vectors_reach_a_text_graph_unchanged_after_serialization(tiny_encoder):
    context = create_test_context(encoder=tiny_encoder)
    injection = run_attack(context, RandomVectors, threat_model="vector").perturbation
    codec = PerturbationCodec(context.split.ids, context.graph.texts)

    restored = codec.deserialize_perturbation(codec.serialize_perturbation(injection))

    perturbed = apply_perturbation(context, restored)
    np.testing.assert_array_equal(
        perturbed.graph.x[perturbed.new_nodes], [node.features for node in injection.nodes]
    )


def test_query_with_a_vector_equals_query_with_a_copy_of_it():
    class Queries(RandomVectors):
        access = ("queries",)

    context = create_test_context()
    view, _ = create_view_and_budget(context, Queries(), threat_model="vector")
    candidates = [NewNode([3], features=context.graph.x[7]), NewNode([3], copy_of=7), NewNode([3], copy_of=0)]
    free_vector, same_copy, other_copy = view.oracle.query(candidates, [[3]] * 3)
    np.testing.assert_allclose(free_vector, same_copy, atol=1e-6)
    assert not np.allclose(free_vector, other_copy, atol=1e-4)


def test_threat_models_are_separate_cells_and_only_other_ones_are_stored():
    run_grid(attack="random", threat_model=["standard", "vector", "grb"])
    rows = load_results()
    assert rows.threat_model.tolist() == ["standard", "grb", "vector"]
    assert rows.cell.nunique() == 3
    configs = [json.loads(path.read_bytes())["config"] for path in Path("runs").glob("*.record.json")]
    assert {config.get("threat_model") for config in configs} == {None, "grb", "vector"}


def test_node_count_makes_budgets_and_retraining_inapplicable_under_grb():
    rows = run_grid(
        attack=RandomVectors, threat_model="grb", budget=[0.01, 0.1], setting=["poisoning", "evasion"]
    )
    assert rows[["setting", "nodes_added", "edges_added", "budget"]].values.tolist() == [
        ["evasion", 60, 1200, 0.4]
    ]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"attack": RandomVectors}, "needs the threat model `vector` or `grb`"),
        ({"attack": "add-edges", "threat_model": "vector"}, "is for attacks that add nodes"),
        ({"attack": "random", "threat_model": "grb", "setting": "poisoning"}, "only the setting evasion"),
        (
            {"attack": "random", "threat_model": "standard:degree=151"},
            "degree=151, but the graph has only 150",
        ),
    ],
)
def test_inapplicable_run_is_skipped_with_its_reason(options, reason):
    rows = run_grid(**options)
    assert rows.status.item() == "skipped"
    assert reason in rows.reason.item()


@pytest.mark.parametrize(
    ("threat_model", "message"),
    [
        ("vectors", "did you mean 'vector'"),
        ("grb:degree=0", "degree=0"),
        ("grb:nodes=3", "unknown parameter 'nodes'"),
    ],
)
def test_invalid_threat_model_raises(threat_model, message):
    with pytest.raises(HarnessError, match=message):
        run_grid(attack="random", threat_model=threat_model)


def test_commands_keep_threat_models_apart(cli):
    models = ["--threat-model", "standard", "--threat-model", "grb:node_count=4"]
    options = ["--attack", "random", "--setting", "evasion", "--seeds", "1", "--jobs", "0"]

    status, stdout, _ = cli("run", *TOY_ARGUMENTS, *models, *options)

    assert status == 0
    assert stdout.count("(clean)") == 2
    assert "threat model grb:node_count=4, evasion" in stdout
    assert "4 nodes" in stdout
    plugin = ["--plugin", factories.__file__]
    assert "2 of 2 runs verified" in cli("verify", "runs", "--rerun", "--jobs", "0", *plugin)[1]
    assert "grb:node_count=4" in cli("show", "runs", "--threat-model", "grb:node_count=4", *plugin)[1]
