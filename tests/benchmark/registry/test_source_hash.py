"""A stored run or victim is reused only if everything that it depends on is shown to be unchanged."""

import importlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch

from fault_injection import GRID_ARGUMENTS
from graphtextack.benchmark import HarnessError, Injection, InjectionAttack, load_results
from graphtextack.benchmark.graphs import splits
from graphtextack.benchmark.registry import source_hash
from graphtextack.benchmark.registry.registry import ComponentRegistries
from graphtextack.benchmark.runtime import versions
from plugins import PLUGIN_HEADER, count_calls, run_grid, write_attack

pytestmark = pytest.mark.filterwarnings("ignore::graphtextack.benchmark.runtime.errors.HarnessWarning")


@pytest.fixture(autouse=True)
def isolated_modules(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name, module in list(sys.modules.items()):
        if str(tmp_path) in str(vars(module).get("__file__")):
            del sys.modules[name]


def write_inputs(count, monkeypatch):
    """Store `count` in each kind of input that a test's attack reads."""
    Path("count.txt").write_text(str(count))
    Path("count_module.py").write_text(f"COUNT = {count}")
    np.save("count.npy", count)
    torch.save(count, "count.pt")
    safetensors.numpy.save_file({"count": np.array([count])}, "count.safetensors")
    Path("items").mkdir(exist_ok=True)
    for index in range(count):
        Path("items", str(index)).touch()
    monkeypatch.setenv("NODE_COUNT", str(count))


@pytest.mark.parametrize(
    "expression",
    [
        "int(Path('count.txt').read_text())",
        "int(np.load('count.npy'))",
        "torch.load('count.pt')",
        "int(safetensors.numpy.load_file('count.safetensors')['count'][0])",
        "importlib.import_module('count_module').COUNT",
        "runpy.run_path('count_module.py')['COUNT']",
        "len(os.listdir('items'))",
        "1 + Path('items/1').exists()",
        "int(os.environ['NODE_COUNT'])",
        "int(os.getenv('NODE' + '_COUNT'))",
        "int(subprocess.check_output(['cat', 'count.txt']))",
    ],
)
@pytest.mark.parametrize("is_read_on_import", [False, True])
def test_run_after_input_change_gives_current_result(expression, is_read_on_import, monkeypatch):
    preamble = "import importlib, runpy, subprocess\n"
    if "safetensors" in expression:
        preamble += "import safetensors.numpy\n"
    if is_read_on_import:
        write_attack("count = COUNT", f"{preamble}COUNT = {expression}")
    else:
        write_attack(f"count = {expression}", preamble)
    for count in (1, 2):
        write_inputs(count, monkeypatch)
        assert run_grid().nodes_added.item() == count


def test_run_with_memoized_file_read_reuses_no_seed_or_replay(monkeypatch):
    preamble = "import functools\nload = functools.cache(lambda: int(Path('count.txt').read_text()))"
    write_attack("count = load()", preamble)
    for count in (1, 2):
        write_inputs(count, monkeypatch)
        rows = run_grid(seeds=2, defense=["none", "cosine-prune"], jobs=1)
        assert rows.nodes_added.tolist() == [count] * 4
        assert rows.cell.nunique() == 2


def test_worker_resolves_dynamic_import_in_plugin_directory(monkeypatch):
    write_attack("count = importlib.import_module('count_module').COUNT", "import importlib")
    write_inputs(2, monkeypatch)
    assert run_grid(jobs=1).nodes_added.item() == 2


def test_run_with_declared_input_is_reused_until_input_changes(monkeypatch):
    write_attack("count = torch.load('count.pt')", members="def input_files(self):\n    return ['count.pt']")
    write_inputs(1, monkeypatch)
    assert [run_grid().nodes_added.item() for _ in range(2)] == [1, 1]
    assert count_calls() == 1
    write_inputs(2, monkeypatch)
    assert run_grid().nodes_added.item() == 2


@pytest.mark.parametrize(
    "training_statement",
    [
        "GCN(epochs=int(Path('count.txt').read_text())).train(model, graph, supervision)",
        "GCN(epochs=30).train(model, graph, supervision); model.dropout = torch.nn.Threshold(0.5, 0)",
    ],
    ids=["file", "state outside the state_dict"],
)
def test_cached_victim_equals_trained_victim(training_statement):
    target = "class Custom(GCN):\n    name = 'custom'\n"
    target += f"    def train(self, model, graph, supervision):\n        {training_statement}"
    write_attack("count = 0", target)
    for epochs in (1, 100):
        Path("count.txt").write_text(str(epochs))
        assert run_grid(target="custom", setting="poisoning", out=f"runs{epochs}")["drop"].item() == 0


def test_replaced_checkpoint_changes_clean_accuracy():
    Path("plugin.py").write_text(
        f"{PLUGIN_HEADER}class Trained(GCN):\n    name = 'trained'\n"
        "    def train(self, model, graph, supervision):\n"
        "        super().train(model, graph, supervision)\n"
        "        model.weights[0].data *= torch.load('scale.pt')\n"
    )
    accuracies = []
    for scale in (1, 0):
        torch.save(scale, "scale.pt")
        accuracies.append(run_grid(target="trained:epochs=30", attack="random").clean_accuracy.item())
    assert accuracies[0] > 80
    assert accuracies[1] == pytest.approx(100 / 3)


@pytest.mark.parametrize("jobs", [0, 1])
def test_run_after_plugin_constant_assignment_gives_current_result(jobs, tmp_path):
    write_attack("count = COUNT", "COUNT = 1")
    Path("plugin.py").rename("imported_attack.py")
    sys.path.append(str(tmp_path))
    module = importlib.import_module("imported_attack")
    for count in (1, 3):
        module.COUNT = count
        assert run_grid(attack=module.CountAttack, jobs=jobs).nodes_added.item() == count


def test_run_with_reassigned_harness_constant_is_not_reused(monkeypatch):
    options = {"dataset": "toy:nodes=900,split=per-class", "attack": "random", "plugin": GRID_ARGUMENTS[1]}
    with monkeypatch.context() as patch:
        patch.setattr(splits, "MAX_TRAIN_NODES_PER_CLASS", 1)
        patched_accuracy = run_grid(**options).clean_accuracy.item()
    assert run_grid(**options).clean_accuracy.item() > patched_accuracy


def test_numerical_library_upgrade_invalidates_runs(monkeypatch):
    write_attack()
    run_grid()
    monkeypatch.setitem(versions.get_recorded_versions(), "numpy", "99.0")
    monkeypatch.setattr(source_hash, "hash_harness", source_hash.hash_harness.__wrapped__)
    run_grid()
    assert count_calls() == 2


def test_imported_library_upgrade_invalidates_runs(tmp_path):
    site = tmp_path / "site-packages"
    (site / "helper_library-1.0.dist-info").mkdir(parents=True)
    (site / "helper_library-1.0.dist-info" / "top_level.txt").write_text("helper_library")
    (site / "helper_library.py").touch()
    sys.path.append(str(site))
    write_attack(preamble="import helper_library")
    for version, expected_count in (("1.0", 1), ("1.0", 1), ("2.0", 2)):
        metadata = f"Name: helper-library\nVersion: {version}\n"
        (site / "helper_library-1.0.dist-info" / "METADATA").write_text(metadata)
        run_grid()
        assert count_calls() == expected_count


def test_run_with_unchanged_components_is_reused_by_new_process():
    write_attack(
        "torch.optim.Adam(GCNConv(2, 2).parameters()); KMeans(2).fit(np.eye(4)); count = identity(1)",
        "import numba, pandas\nfrom sklearn.cluster import KMeans\nfrom torch_geometric.nn import GCNConv\n"
        "identity = numba.njit(lambda value: value)",
    )
    attacks = ("count", "margin", "nettack", "pso", "tdgia", "afgsm", "prbcd:epochs=2,epochs_resampling=1")
    defenses = ("none", "sentinel", "svd", "duplicate-filter", "gnnguard")
    command = [
        sys.executable,
        "-m",
        "graphtextack.cli",
        "run",
        *GRID_ARGUMENTS,
        "--plugin=plugin.py",
        "--seeds=1",
    ]
    command += [f"--attack={name}" for name in attacks] + [f"--defense={name}" for name in defenses]
    command += ["--target=sage:epochs=2", "--setting=evasion", "--budget=0.01"]
    first_result = subprocess.run(command, capture_output=True, text=True, check=True)
    second_result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "warning" not in first_result.stderr.lower()
    assert "\n0 runs to do" in second_result.stderr


class Network(torch.nn.Module):
    def __init__(self, dropout):
        super().__init__()
        self.dropout = dropout
        self.linear = torch.nn.Linear(12, 3)

    def forward(self, x, edge_index):
        return self.linear(torch.nn.functional.dropout(x, self.dropout, self.training_statement))


def test_run_with_modules_of_equal_repr_numbers_labels():
    rows = run_grid(target=[Network(0.0), Network(0.9)], attack="random")
    assert rows.target.tolist() == ["Network", "Network#2"]


def test_run_with_factories_of_equal_name_numbers_labels():
    factories = [lambda features, classes: Network(0.0), lambda features, classes: Network(0.9)]
    assert run_grid(target=factories, attack="random").target.tolist() == ["lambda", "lambda#2"]


def test_sequential_runs_with_modules_of_equal_repr_keep_both_results():
    for dropout in (0.0, 0.9):
        run_grid(target=Network(dropout), attack="random", out="sequential")
    assert len(load_results("sequential")) == 2


def test_run_with_two_classes_of_equal_name_raises():
    def create_attack():
        class Empty(InjectionAttack):
            name = "empty"

            def run(self, view, budget, rng):
                return Injection()

        return Empty

    with pytest.raises(HarnessError, match="two different objects are both the attack 'empty'"):
        run_grid(attack=[create_attack(), create_attack()])


def test_run_after_cosmetic_edit_is_reused():
    write_attack()
    run_grid()
    write_attack('"""Add one node."""\ncount = (1)  # A comment.')
    run_grid()
    assert count_calls() == 1


def test_run_reading_edited_docstring_gives_current_result():
    for text in ("a", "ab"):
        write_attack(
            "count = len(self.__doc__ or self.run.__doc__ or helper.__doc__)", f"def helper():\n    {text!r}"
        )
        assert run_grid().nodes_added.item() == len(text)


def test_result_affecting_patterns_match_files():
    harness_directory = Path(source_hash.__file__).parents[1]
    for pattern in source_hash.RESULT_AFFECTING_FILES:
        assert any(harness_directory.glob(pattern)), pattern


def test_target_identity_excludes_harness_files():
    identity = source_hash.identify_component(ComponentRegistries().targets.create_component("ofa"))
    filenames = {path.name for path in identity.source_files} - {"__init__.py"}
    assert filenames == {"engine.py", "layer.py", "model.py", "subgraphs.py", "target.py"}
