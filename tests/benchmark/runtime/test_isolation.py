"""A plugin's changes to global state do not affect later runs."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from factories import SyntheticDataset
from graphtextack.benchmark import HarnessWarning
from plugins import PLUGIN_HEADER, run_grid, write_attack

SCORES = ["clean_accuracy", "accuracy", "clean_macro_f1", "macro_f1"]
GLOBAL_CHANGES = [
    "torch.set_default_dtype(torch.float64)",
    "torch.set_grad_enabled(False)",
    "torch.set_autocast_enabled('cpu', True)",
    "torch.set_default_device('meta')",
    "torch.Tensor.relu_ = torch.Tensor.zero_",
    "torch.nn.functional.cross_entropy = lambda logits, labels: logits.sum()",
    "torch.nn.modules.module.register_module_forward_hook(lambda module, inputs, output: 0 * output)",
    "GCN.get_layer_widths = lambda self, task: [task.num_features, 1, task.num_classes]",
    "import graphtextack.benchmark.targets.gcn as gcn; gcn.GCNModel.transform_output = lambda self, h: 0 * h",
]


@pytest.fixture(autouse=True)
def restore_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def compute_reference(monkeypatch, tmp_path):
    """Return a function that scores `random` with an empty cache."""

    def compute_scores(**options):
        with monkeypatch.context() as patch:
            patch.setenv("GRAPHTEXTACK_CACHE", str(tmp_path / "reference-cache"))
            return run_grid(attack="random", out="reference", **options)[SCORES].to_numpy().tolist()

    return compute_scores


def select_scores(rows):
    assert set(rows.status) == {"ok"}
    return rows.query("attack == 'random'")[SCORES].to_numpy().tolist()


@pytest.mark.parametrize("statement", GLOBAL_CHANGES)
def test_global_change_in_attack_affects_no_score(statement, compute_reference):
    expected = compute_reference(setting="poisoning", seeds=2)
    write_attack(f"{statement}\ncount = 0")
    rows = run_grid(attack=["count", "random"], setting="poisoning", seeds=2)
    assert select_scores(rows) == expected
    assert rows.query("attack == 'count'")["drop"].tolist() == [0, 0]


@pytest.mark.parametrize("statement", GLOBAL_CHANGES)
def test_global_change_on_import_is_undone_with_a_warning(statement, compute_reference):
    expected = compute_reference()
    write_attack(preamble=statement)
    with pytest.warns(HarnessWarning, match="when it is imported"):
        assert select_scores(run_grid(attack="random")) == expected


def test_global_change_on_import_is_undone_in_a_worker(compute_reference):
    expected = compute_reference(target="sage:epochs=20")
    write_attack(
        preamble="from torch_geometric.nn import Linear\nLinear.forward = lambda self, x: 0 * x @ self.weight.T"
    )
    with pytest.warns(HarnessWarning, match="Linear.forward"):
        assert (
            select_scores(run_grid(target="sage:epochs=20", attack=["count", "random"], jobs=1)) == expected
        )


def test_caller_settings_are_restored_without_affecting_scores(compute_reference):
    expected = compute_reference()
    torch.set_default_dtype(torch.float64)
    try:
        with torch.no_grad():
            assert select_scores(run_grid(attack="random")) == expected
            assert torch.get_default_dtype() == torch.float64
            assert not torch.is_grad_enabled()
    finally:
        torch.set_default_dtype(torch.float32)


def test_process_state_changed_by_attack_is_restored(tmp_path):
    write_attack("os.chdir('..'); os.environ['CHANGED_BY_PLUGIN'] = '1'; count = 1")
    run_grid()
    assert Path.cwd() == tmp_path
    assert "CHANGED_BY_PLUGIN" not in os.environ
    assert list(tmp_path.glob("runs/*.record.json"))


def test_modified_white_box_encoder_affects_no_other_data_set(tiny_encoder, compute_reference):
    options = {"target": f"gcn:epochs=20,encoder={tiny_encoder}"}
    second_dataset = SyntheticDataset(text=True, nodes=120)
    expected = compute_reference(dataset=second_dataset, **options)
    write_attack(
        "encoder = view.white_box.encoder\nencoder.module.train()\nencoder.token_embedding.weight.mul_(0)\ncount = 1"
    )
    assert set(run_grid([SyntheticDataset(text=True), second_dataset], **options).status) == {"ok"}
    assert select_scores(run_grid(second_dataset, attack="random", **options)) == expected


@pytest.mark.filterwarnings("ignore:The given NumPy array is not writable")
@pytest.mark.parametrize(
    "method",
    [
        "def fit(self, graph, supervision, rng): torch.from_numpy(graph.x)[:, 2:] = 0",
        "def fit(self, graph, supervision, rng): torch.from_numpy(supervision.validation_nodes).zero_()",
        "def train(self, target, model, graph, supervision): torch.from_numpy(graph.x).mul_(2)",
    ],
)
def test_defense_that_edits_in_place_fails_every_time(method):
    Path("plugin.py").write_text(
        f"{PLUGIN_HEADER}class InPlace(Defense):\n    name = 'in-place'\n    {method}\n"
    )
    for _ in range(2):
        rows = run_grid(defense="in-place", attack="graphtextack:generations=2")
        assert rows.reason.str.contains("edits the graph in place").tolist() == [True, True]


@pytest.mark.filterwarnings("ignore:The given NumPy array is not writable")
def test_skip_reason_cannot_edit_the_data_set(compute_reference):
    expected = compute_reference()
    write_attack(members="def skip_reason(self, graph, target):\n    torch.from_numpy(graph.x).zero_()")
    assert select_scores(run_grid(attack=["count", "random"])) == expected


def test_importing_libraries_is_not_reported_as_a_change():
    script = (
        "from graphtextack.benchmark.runtime.isolation import isolate_user_code\n"
        "with isolate_user_code() as changes:\n"
        "    import scipy.stats, sklearn.cluster, torch_geometric.nn\n"
        "    import torch._dynamo, torch.distributed.tensor\n"
        "    from sentence_transformers import SentenceTransformer\n"
        "print(changes)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"
