"""Files, PyG graphs and networkx graphs are validated and interpreted by the same rules."""

from functools import partial
from pathlib import Path
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from torch_geometric.data import Data, HeteroData

from graphtextack.benchmark import HarnessError, HarnessWarning, from_networkx, from_pyg
from graphtextack.benchmark.datasets.directory import DirectoryDataset

EDGES = [(0, 1), (1, 2), (2, 3)]


def create_texts(labels):
    return [f"cafe\u0301 {row}" for row in range(len(labels))]


TEXTS = create_texts("xyxyxy")


def load_table(labels, weights, suffix, **options):
    Path("graph").mkdir(exist_ok=True)
    nodes = pd.DataFrame({"id": range(len(labels)), "text": create_texts(labels), "label": labels})
    edges = pd.DataFrame(EDGES, columns=["source", "target"]).assign(weight=weights)
    for stem, table in (("nodes", nodes), ("edges", edges)):
        getattr(table, f"to_{suffix}")(f"graph/{stem}.{suffix}", index=False)
    return DirectoryDataset(path="graph", **options).load()


def load_pyg(labels, weights, **options):
    data = Data(y=labels, edge_index=torch.tensor(EDGES).T, edge_weight=torch.tensor(weights))
    return from_pyg(data, texts=create_texts(labels), **options).load()


def create_networkx(labels, weights=(1, 1, 1)):
    graph = nx.Graph()
    for node, (label, text) in enumerate(zip(labels, create_texts(labels), strict=True)):
        graph.add_node(node, label=label, text=text)
    graph.add_weighted_edges_from((*edge, weight) for edge, weight in zip(EDGES, weights, strict=True))
    return graph


def load_networkx(labels, weights, **options):
    return from_networkx(create_networkx(labels, weights), **options).load()


LOADERS = {
    "csv": partial(load_table, suffix="csv"),
    "parquet": partial(load_table, suffix="parquet"),
    "pyg": load_pyg,
    "networkx": load_networkx,
}


@pytest.fixture(params=LOADERS)
def loader(request):
    """A function that loads a graph with the given labels, once for each kind of source."""
    return partial(LOADERS[request.param], weights=(1, 1, 1))


@pytest.mark.parametrize("token", ["NA", "nan", "NULL", "None", "-1", r"\N", "#N/A", "-100"])
def test_label_null_token_is_unlabelled_unless_declared(loader, token):
    labels = ["x", "y", "x", "y", token, token]
    with pytest.warns(HarnessWarning, match="2 nodes with the label .* are treated as unlabelled"):
        data = loader(labels)
    assert (data.class_names, data.labels.tolist()) == (("x", "y"), [0, 1, 0, 1, -1, -1])
    assert set(loader(labels, class_labels=token).class_names) == {"x", "y", token}


@pytest.mark.filterwarnings("ignore::graphtextack.benchmark.runtime.errors.HarnessWarning")
def test_label_negative_integer_is_unlabelled_unless_declared(loader):
    labels = [0, 1, 0, 1, -1, -1]
    assert loader(labels).labels.tolist() == labels
    assert loader(labels, class_labels="-1").class_names == ("-1", "0", "1")


def test_label_ambiguous_token_raises_unless_declared(loader):
    labels = ["x", "y", "x", "y", "none", "none"]
    with pytest.raises(HarnessError, match="'none' may be a class or a missing value"):
        loader(labels)
    assert loader(labels, missing_labels="none").class_names == ("x", "y")
    assert loader(labels, class_labels="none").class_names == ("none", "x", "y")


def test_labels_differing_only_in_case_raise(loader):
    with pytest.raises(HarnessError, match="'ai' looks like 'AI'"):
        loader(["AI", "ai", "DB", "DB ", "AI", "DB"])


def test_loader_with_any_source_gives_canonical_graph(loader):
    labels = [*range(12), *range(12)]
    with pytest.warns(HarnessWarning, match="1 edges of weight 0 are removed"):
        data = loader(labels, weights=(0.5, 0, 2))
    assert data.class_names == tuple(map(str, range(12)))
    assert data.graph.texts[0] == "caf\u00e9 0"
    edge_ids = {tuple(sorted(data.ids[node] for node in edge)) for edge in data.graph.edges}
    assert edge_ids == {("0", "1"), ("2", "3")}


def create_pyg(**attributes):
    defaults = {"y": torch.tensor([0, 1] * 3), "edge_index": torch.tensor(EDGES).T, "x": torch.eye(6)}
    return SimpleNamespace(**defaults | attributes)


ADJACENCY = torch.zeros(6, 6).index_put_(tuple(torch.tensor(EDGES).T), torch.tensor(1.0))


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize(
    "create_attributes",
    [
        lambda: {"x": torch.eye(6).bfloat16()},
        lambda: {"x": torch.eye(6).to_sparse_csr()},
        lambda: {"x": torch.eye(6, requires_grad=True)},
        lambda: {"x": scipy.sparse.csr_matrix(np.eye(6))},
        lambda: {"x": pd.DataFrame(np.eye(6, dtype=bool))},
        lambda: {"x": list(torch.eye(6))},
        lambda: {"y": pd.Series([0, 1] * 3)},
        lambda: {"edge_index": None, "adj_t": ADJACENCY.to_sparse_csr()},
        lambda: {"edge_index": None, "adj_t": scipy.sparse.csr_array(ADJACENCY.numpy())},
    ],
)
def test_from_pyg_with_any_matrix_type_gives_same_graph(create_attributes):
    assert from_pyg(create_pyg(**create_attributes())).load().digest == from_pyg(create_pyg()).load().digest


@pytest.mark.parametrize(
    ("suffix", "convert_mask"),
    [
        ("masks", lambda mask: [mask, mask.roll(1)]),
        ("mask", lambda mask: torch.stack([mask, mask.roll(1)])),
        ("mask", lambda mask: torch.stack([mask, mask.roll(1)], dim=1)),
        ("idx", lambda mask: mask.nonzero()[:, 0]),
    ],
)
def test_from_pyg_with_any_mask_layout_uses_first_split(suffix, convert_mask):
    masks = {
        f"{part}_{suffix}": convert_mask(torch.arange(6) // 2 == index)
        for index, part in enumerate(("train", "val", "test"))
    }
    split = from_pyg(create_pyg(**masks)).load().given_split
    assert [part.tolist() for part in split] == [[0, 1], [2, 3], [4, 5]]


def test_from_pyg_with_label_names_sets_class_names():
    assert from_pyg(create_pyg(label_names=["NA", "EU"])).load().class_names == ("EU", "NA")


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (dict(enumerate(TEXTS)), "not a dict"),
        ("abcdef", "not a str"),
        (pd.DataFrame({"text": TEXTS}), "not a DataFrame"),
        (pd.Series(TEXTS, index=range(5, -1, -1)), "shuffled index"),
    ],
)
def test_from_pyg_with_unordered_texts_raises(texts, message):
    with pytest.raises(HarnessError, match=message):
        from_pyg(create_pyg(), texts=texts)


def test_from_pyg_with_heterogeneous_graph_raises():
    with pytest.raises(HarnessError, match="heterogeneous"):
        from_pyg(HeteroData())


@pytest.mark.parametrize("parameter", ["text", "features", "label", "part"])
def test_from_networkx_with_unknown_attribute_raises(parameter):
    with pytest.raises(HarnessError, match=f"{parameter}: unknown node attribute 'abstrct'"):
        from_networkx(create_networkx("xyxyxy"), **{parameter: "abstrct"})


def test_from_networkx_with_features_ignores_default_texts():
    graph = create_networkx("xyxyxy")
    nx.set_node_attributes(graph, dict(enumerate(torch.eye(6))), "embedding")
    assert from_networkx(graph, features="embedding").load().graph.x.tolist() == np.eye(6).tolist()


def test_from_networkx_with_missing_value_uses_graphml_default():
    graph = create_networkx("xyxyxy")
    graph.graph["node_default"] = {"label": "z"}
    del graph.nodes[5]["label"]
    data = from_networkx(nx.parse_graphml("".join(nx.generate_graphml(graph)))).load()
    assert (data.class_names, data.labels[5]) == (("x", "y", "z"), 2)


def test_from_networkx_with_library_scalars_converts_labels():
    labels = [torch.tensor(1), np.float32(1), np.int64(2), "2", pd.NA, float("nan")]
    assert from_networkx(create_networkx(labels)).load().labels.tolist() == [0, 0, 1, 1, -1, -1]
