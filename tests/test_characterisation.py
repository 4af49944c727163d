"""Pins each attack's perturbation, and each defense's and target's scores, on a synthetic graph.

A refactoring must leave these values unchanged. After a change that is meant to alter them, replace the
affected entries of fixtures/characterisation.json with the values that the failing tests print.
"""

import hashlib
import json
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

from graphtextack.attacks.injection.margin.attack import Margin
from graphtextack.benchmark import run

EXPECTED_VALUES_PATH = Path(__file__).with_name("fixtures") / "characterisation.json"
TOPIC_WORDS = [
    ["flour", "butter", "oven", "sauce", "onion", "pepper", "bread", "roast"],
    ["mast", "harbour", "anchor", "tide", "deck", "sail", "wind", "rope"],
    ["choir", "tenor", "melody", "verse", "chorus", "pitch", "opera", "voice"],
]
ATTACKS = [
    "random",
    "preferential",
    "graphtextack:generations=5",
    "margin",
    "margin:text=copied",
    "margin:aim=predictions",
    "adaptive-pgd:rounds=1,steps=4,swaps=1",
    "nettack",
    "pso",
    "tdgia",
    "afgsm",
    "gani",
    "g2a2c:epochs=2,episodes=128,width=16",
    "wtgia-words",
    "wtgia:model={writer},rounds=1,max_tokens=12",
    "prbcd:epochs=20,epochs_resampling=10,block_size=3000",
    "add-edges",
    "remove-edges",
    "bert-attack:model={encoder},threshold=-9",
    "hotflip",
    "viper",
]
# `agia` and `tdgia` are absent: their oscillating Adam steps amplify differences in rounding.
VECTOR_ATTACKS = ["pgd:step_count=50", "speit:step_count=50,hao=0.1"]
DEFENSES = [
    "none",
    "cosine-prune",
    "duplicate-filter",
    "sentinel",
    "gnnguard",
    "robust-gcn",
    "soft-median",
    "svd:rank=10",
    "adversarial-training:nodes=4,edges=4,steps=2",
]
TARGETS = ["mlp", "sage", "gat", "gcn-tuned", "ofa"]
SETTINGS = ["poisoning", "evasion", "labelled", "mislabelled"]
RUN_OPTIONS = {"seeds": 1, "first_seed": 100, "refits": 2, "precision": "fp32", "progress": False}


def create_graph(node_count=120):
    """Return three communities, whose nodes have both a text and a feature vector that match their class."""
    rng = np.random.default_rng(0)
    all_words = [word for words in TOPIC_WORDS for word in words]
    graph = nx.Graph()
    for node in range(node_count):
        label = node % 3
        text = " ".join(rng.choice(TOPIC_WORDS[label] + all_words, 12))
        features = 0.35 * np.eye(3, 12)[label] + 0.25 * rng.normal(size=12)
        part = ("train", "val", "test", "test", "test")[5 * node // node_count]
        graph.add_node(node, label=label, text=text, x=features, split=part)
    for source, destination in rng.integers(node_count, size=(6 * node_count, 2)).tolist():
        if source % 3 == destination % 3 or rng.random() < 0.08:
            graph.add_edge(source, destination)
    return graph


def create_feature_graph():
    graph = create_graph()
    for _, attributes in graph.nodes(data=True):
        del attributes["text"]
    return graph


def summarise_runs(rows):
    assert set(rows.status) == {"ok"}, rows.reason.tolist()
    perturbations = sorted(path.read_bytes() for path in Path("runs").glob("*.perturbation.json"))
    return {
        "perturbations": [hashlib.sha256(content).hexdigest()[:16] for content in perturbations],
        "queries": rows.queries.tolist(),
        "scores": rows[["clean_accuracy", "accuracy", "macro_f1"]].round(6).to_numpy().tolist(),
    }


def assert_pinned(key, rows):
    assert_summary_pinned(key, summarise_runs(rows))


def assert_summary_pinned(key, actual):
    expected = json.loads(EXPECTED_VALUES_PATH.read_text()).get(key)
    assert actual == expected, f"{json.dumps(key)}: {json.dumps(actual)}"


@pytest.mark.parametrize("attack", ATTACKS)
def test_attack_perturbation_is_pinned(attack, tiny_encoder, tiny_writer):
    target = f"gcn:epochs=30,width=16,encoder={tiny_encoder}"
    spec = attack.format(encoder=tiny_encoder, writer=tiny_writer)
    rows = run(create_graph(), target=target, attack=spec, setting="evasion", **RUN_OPTIONS)
    assert_pinned(f"attack {attack}", rows)


@pytest.mark.parametrize("attack", VECTOR_ATTACKS)
def test_vector_attack_scores_are_pinned(attack):
    options = {"target": "gcn:epochs=30,width=16", "setting": "evasion", "threat_model": "vector"}
    rows = run(create_feature_graph(), attack=attack, **options, **RUN_OPTIONS)
    # The vectors' last bits depend on the CPU's instruction set, so the perturbation's hash is not pinned.
    assert_summary_pinned(f"vector attack {attack}", {"scores": summarise_runs(rows)["scores"]})


@pytest.mark.parametrize("defense", DEFENSES)
def test_defense_scores_are_pinned(defense, monkeypatch):
    # The pinned values are those of one perturbation in all settings.
    monkeypatch.delattr(Margin, "select_variant")
    options = {"target": "gcn:epochs=20,width=16", "attack": "margin", "setting": SETTINGS}
    assert_pinned(
        f"defense {defense}", run(create_feature_graph(), defense=defense, **options, **RUN_OPTIONS)
    )


@pytest.mark.parametrize("target", TARGETS)
def test_target_scores_are_pinned(target):
    options = {"target": f"{target}:epochs=10,width=16", "attack": "graphtextack:generations=2"}
    assert_pinned(f"target {target}", run(create_feature_graph(), **options, **RUN_OPTIONS))
