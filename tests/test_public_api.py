"""Pins the names that the documentation of version 0.1.0 shows. Programs that use them must keep working."""

import importlib
import inspect
import re

import pytest

import graphtextack.benchmark as benchmark
from graphtextack.cli.main import main

EXPORTS = """
    run load_results from_pyg from_networkx from_module HarnessError NEW InjectionAttack StructureAttack TextAttack
    InjectionBudget Injection NewNode EdgeFlips TextEdit TextEdits View Graph Dataset LabelledGraph Defense
    GraphFilter EdgeFilter Supervision Target LayeredModel Attack FlipBudget TextBudget Task Oracle Ragged Block
"""
MEMBERS = {
    "InjectionAttack": "run access needs_text surrogate skip_reason pretrained",
    "View": "graph train_nodes train_labels scored_nodes num_classes device oracle embeddings embed white_box",
    "Graph": "num_nodes edges degrees texts x neighbours adjacency",
    "Oracle": "query predictions commit commits remaining",
    "Ragged": "values __getitem__ __iter__",
    "InjectionBudget": "degrees text_length",
    "FlipBudget": "flips",
    "TextBudget": "nodes allows",
    "Defense": "fit build train skip_reason local",
    "GraphFilter": "apply",
    "EdgeFilter": "describe summarise weigh twins",
    "Target": "build train takes_edge_weights encoder prefix precision epochs learning_rate weight_decay "
    "validate_every",
    "Task": "num_features num_classes",
    "LayeredModel": "layer depth row_per_edge hops",
    "Block": "spread",
    "Dataset": "load split",
    "LabelledGraph": "assemble expect",
}
PARAMETERS = {
    "run": "dataset target defense attack budget setting seeds first_seed refits precision out plugin jobs scheduler "
    "time_limit device",
    "from_pyg": "data texts class_names name",
    "from_networkx": "graph text label",
    "from_module": "model name",
    "NewNode": "neighbours copy_of text",
    "TextEdit": "node text",
    "Injection": "nodes",
    "EdgeFlips": "pairs",
    "TextEdits": "edits",
    "InjectionAttack.run": "view budget rng",
    "InjectionAttack.skip_reason": "graph target",
    "View.embed": "texts",
    "Oracle.query": "candidates nodes",
    "Oracle.predictions": "nodes",
    "Oracle.commit": "candidate",
    "TextBudget.allows": "edit",
    "Defense.fit": "graph supervision rng",
    "Defense.build": "target task",
    "Defense.train": "target model graph supervision",
    "GraphFilter.apply": "graph",
    "EdgeFilter.describe": "x",
    "EdgeFilter.summarise": "rows sources targets twins",
    "EdgeFilter.weigh": "rows summaries us vs",
    "Target.build": "task",
    "Target.train": "model graph supervision",
    "LayeredModel.layer": "index h block",
    "LabelledGraph.assemble": "ids labels edges texts features parts",
}
SELECTORS = "--dataset --target --defense --attack --budget --seed"
FLAGS = {
    "run": "--dataset --target --defense --attack --budget --setting --seeds --first-seed --refits --precision --out "
    "--plugin --jobs --scheduler --time-limit --device --dry-run --format",
    "report": "--format",
    "show": f"{SELECTORS} --top --picture --replay",
    "list": "--plugin",
    "new": "--help",
    "check": "--target",
    "verify": f"{SELECTORS} --sample --rerun --tolerance --jobs",
    "leaderboard": "--add --check --root",
}
REGISTRY_NAMES = {
    "datasets": "scipy-docs cora citeseer arxiv-2023 pubmed wikics ogbn-arxiv ogbn-products",
    "targets": "gcn mlp sage gat gcn-tuned ofa ofa-published",
    "attacks": "random preferential graphtextack margin nettack pso tdgia afgsm gani g2a2c wtgia wtgia-words prbcd "
    "add-edges remove-edges bert-attack hotflip viper textattack deeprobust-dice deeprobust-metattack",
    "defenses": "none cosine-prune duplicate-filter sentinel gnnguard robust-gcn soft-median svd adversarial-training "
    "deeprobust-jaccard deeprobust-svd deeprobust-rgcn",
    "suites": "standard defenses targets text ablation paper quickstart",
}


def test_exports_exist():
    assert [name for name in EXPORTS.split() if not hasattr(benchmark, name)] == []


@pytest.mark.parametrize("module", ["surrogate", "influence", "text.search"])
def test_shared_attack_module_exists(module):
    assert importlib.import_module(f"graphtextack.attacks.{module}").__doc__


@pytest.mark.parametrize("class_name", MEMBERS)
def test_class_has_documented_members(class_name):
    cls = getattr(benchmark, class_name)
    annotated_names = {name for base in cls.__mro__ for name in inspect.get_annotations(base)}
    assert set(MEMBERS[class_name].split()) <= annotated_names | set(dir(cls))


@pytest.mark.parametrize("qualified_name", PARAMETERS)
def test_function_has_documented_parameters_in_order(qualified_name):
    function = benchmark
    for name in qualified_name.split("."):
        function = getattr(function, name)
    expected = PARAMETERS[qualified_name].split()
    assert [name for name in inspect.signature(function).parameters if name in expected] == expected


@pytest.mark.parametrize("command", FLAGS)
def test_command_has_documented_flags(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert set(FLAGS[command].split()) <= set(re.findall(r"--[\w-]+", capsys.readouterr().out))


@pytest.mark.parametrize("kind", REGISTRY_NAMES)
def test_registry_has_documented_names(kind, capsys):
    main(["list", kind])
    assert set(REGISTRY_NAMES[kind].split()) <= set(
        re.findall(r"^  (\S+)", capsys.readouterr().out, re.MULTILINE)
    )
