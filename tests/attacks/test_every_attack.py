"""Properties that every registered attack must have."""

import sys
from dataclasses import replace

import numpy as np
import pytest

import factories
from factories import create_test_context, measure_evasion_drop, run_attack
from graphtextack.benchmark import InjectionBudget
from graphtextack.benchmark.conformance.attacks import check_attack
from graphtextack.benchmark.conformance.synthetic_graph import create_synthetic_columns, shuffle_test_labels
from graphtextack.benchmark.contracts.feature_space import UnitSphere
from graphtextack.benchmark.registry.registry import ComponentRegistries
from graphtextack.benchmark.runtime.extras import describe_missing_extra
from graphtextack.benchmark.scoring.attack_execution import execute_validated_attack
from graphtextack.benchmark.targets.gcn import GCN

# `stored` returns the content of a file, whatever the budget and the seed.
ATTACK_ENTRIES = {
    name: entry for name, entry in ComponentRegistries().attacks.entries.items() if name != "stored"
}
INJECTION_ATTACKS = [name for name, entry in ATTACK_ENTRIES.items() if entry.family == "injection"]
CONFORMANCE_CHECK_COUNT = 4


@pytest.fixture(scope="module")
def attack_factory(tiny_encoder, tiny_writer):
    """A function that creates an attack by name, with tiny language models and few iterations."""
    parameters_by_name = {
        "adaptive-pgd": ":rounds=1,steps=4,swaps=1",
        "bert-attack": f":model={tiny_encoder},threshold=-9",
        "wtgia": f":model={tiny_writer},rounds=1,max_tokens=12",
        "g2a2c": ":epochs=2,episodes=128,width=16",
        "pgd": ":step_count=10",
        "speit": ":step_count=10",
        "agia": ":step_count=10,edge_step_count=10",
        "prbcd": ":epochs=20,epochs_resampling=10,block_size=3000",
        "deeprobust-metattack": ":train_iters=10",
    }

    def create_attack(name):
        if reason := describe_missing_extra(ATTACK_ENTRIES[name].extra):
            pytest.skip(reason)
        return ComponentRegistries().attacks.create_component(name + parameters_by_name.get(name, ""))

    return create_attack


@pytest.fixture
def missing_deeprobust(monkeypatch):
    monkeypatch.setitem(sys.modules, "deeprobust", None)


def measure_mean_drop(contexts, attack):
    """Return the evasion drop of `attack` at a budget of 0.2, averaged over `contexts`."""
    drops = []
    for context in contexts:
        perturbation = run_attack(context, attack, 0.2).perturbation
        drops.append(measure_evasion_drop(context, perturbation))
    return np.mean(drops)


@pytest.mark.parametrize("name", ATTACK_ENTRIES)
def test_attack_passes_conformance_checks(name, attack_factory, tiny_encoder):
    results = check_attack(attack_factory(name), GCN(encoder=str(tiny_encoder), width=16, epochs=40))
    assert [result.problem for result in results] == [None] * CONFORMANCE_CHECK_COUNT


@pytest.mark.parametrize("name", INJECTION_ATTACKS)
def test_injection_attack_with_extreme_degrees_spends_every_degree(name, attack_factory, tiny_encoder):
    context = create_test_context(encoder=tiny_encoder)
    budget = InjectionBudget((1, 140, 2, 3, 1, 24), 150, 80)
    attack = attack_factory(name)
    if attack.needs_vectors:
        budget = replace(budget, feature_space=UnitSphere(context.graph.x.shape[1]))

    nodes = execute_validated_attack(context, attack, budget).perturbation.nodes

    assert sorted(len(node.neighbours) for node in nodes) == sorted(budget.degrees)


def test_tdgia_with_vectors_does_not_depend_on_test_labels():
    # The conformance checks run an attack with vectors only if it has `needs_vectors`.
    columns = create_synthetic_columns()
    perturbations = [
        run_attack(create_test_context(variant), "tdgia:batch_share=1", threat_model="vector").perturbation
        for variant in (columns, shuffle_test_labels(columns))
    ]
    assert perturbations[0] == perturbations[1]


@pytest.mark.parametrize(
    ("name", "baseline"),
    [
        ("afgsm", "random"),
        ("gani", "random"),
        ("nettack", "random"),
        ("pso", "random"),
        ("prbcd", "add-edges"),
    ],
)
def test_attack_on_graph_without_text_outperforms_random_baseline(name, baseline, attack_factory):
    contexts = [create_test_context(create_synthetic_columns(300, seed), seed=seed) for seed in range(2)]
    assert measure_mean_drop(contexts, attack_factory(name)) > measure_mean_drop(contexts, baseline) + 1


def test_list_with_missing_extra_shows_install_command(cli, missing_deeprobust):
    _, stdout, _ = cli("list", "attacks")
    assert "pip install --no-deps deeprobust" in stdout


def test_run_with_inapplicable_attacks_prints_each_skip_reason(cli, missing_deeprobust):
    dataset_arguments = ["--plugin", factories.__file__, "--dataset", "toy"]

    status, stdout, stderr = cli(
        "run", *dataset_arguments, "--attack", "deeprobust-dice", "--attack", "viper"
    )

    assert status == 1
    assert "0 runs to do" in stderr
    assert "skipped: toy gcn deeprobust-dice 0.05 (5 seeds): needs deeprobust: pip install" in stdout
    assert "skipped: toy gcn viper 0.05 (5 seeds): the attack reads or writes text" in stdout
