import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.data import Data

from graphtextack.benchmark import HarnessError, LabelledGraph, from_networkx, from_pyg, run
from graphtextack.benchmark.conformance.synthetic_graph import TOPICS, create_synthetic_columns
from graphtextack.benchmark.graphs.splits import SPLIT_PARTS


def to_pyg(columns):
    data = Data(
        edge_index=torch.tensor(columns["edges"].T),
        y=torch.tensor([[list(TOPICS).index(label)] for label in columns["labels"]]),
    )
    for mask_name, part in zip(("train_mask", "val_mask", "test_mask"), SPLIT_PARTS, strict=True):
        data[mask_name] = torch.tensor([node_part == part for node_part in columns["parts"]])
    if "texts" in columns:
        data.raw_texts = columns["texts"]
    else:
        data.x = torch.tensor(columns["features"])
    return data


def to_networkx(columns):
    graph = nx.MultiDiGraph()
    for node, label in enumerate(columns["labels"]):
        content = {"text": columns["texts"][node]} if "texts" in columns else {"x": columns["features"][node]}
        graph.add_node(node, label=label, split=columns["parts"][node], **content)
    graph.add_edges_from(columns["edges"].tolist())
    return graph


@pytest.mark.parametrize("has_text", [False, True])
def test_converters_with_equal_input_give_same_graph(has_text):
    columns = create_synthetic_columns(text=has_text) | {"ids": range(150)}
    expected_digest = LabelledGraph.assemble(**columns).digest
    assert from_pyg(to_pyg(columns), class_names=list(TOPICS)).load().digest == expected_digest
    assert from_networkx(to_networkx(columns)).load().digest == expected_digest


def test_run_with_two_unnamed_graphs_keeps_separate_cells():
    graphs = [to_pyg(create_synthetic_columns()), to_networkx(create_synthetic_columns(seed=1))]
    runs = run(
        graphs, target="gcn:epochs=30", attack="graphtextack:generations=2", seeds=1, refits=1, progress=False
    )
    assert set(runs.dataset) == {"graph"}
    assert runs.cell.nunique() == 2
    assert runs.clean_accuracy.min() > 70


def test_from_pyg_with_negative_or_nan_label_leaves_node_unlabelled():
    y = torch.tensor([0, -1, np.nan, 5])
    data = from_pyg(Data(x=torch.eye(4), edge_index=torch.tensor([[0], [1]]), y=y)).load()
    assert data.labels.tolist() == [0, -1, -1, 1]
    assert data.class_names == ("0", "5")


def test_from_pyg_without_masks_has_no_given_split():
    graph = Data(x=torch.eye(2), edge_index=torch.tensor([[0], [1]]), y=torch.tensor([0, 1]))
    assert from_pyg(graph).load().given_split is None


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"y": None}, "no `y`"),
        ({"y": torch.full((150,), 0.5)}, "one class index per node, got 0.5 in row 0"),
        ({"y": torch.full((150,), np.inf)}, "one class index per node, got inf in row 0"),
        ({"y": torch.ones(150, 3)}, r"one class index per node, got shape \(150, 3\)"),
        ({"x": None}, "either texts or feature vectors"),
        ({"x": torch.full((150, 2), np.nan)}, "finite"),
        ({"x": torch.ones(149, 2)}, "150 nodes but 149 features"),
        ({"texts": ["a"] * 149 + [None]}, "row 149 is a NoneType"),
        ({"edge_index": torch.tensor([[0], [150]])}, "outside 0 to 149"),
        ({"val_mask": None}, "needs all of .* has no val_mask"),
        ({"test_mask": torch.ones(150, dtype=torch.bool)}, "both the train and the test set"),
    ],
)
def test_from_pyg_with_invalid_attribute_raises(attributes, message):
    data = to_pyg(create_synthetic_columns())
    for key, value in attributes.items():
        setattr(data, key, value)
    with pytest.raises(HarnessError, match=message):
        from_pyg(data)


def test_from_networkx_with_missing_text_raises():
    graph = to_networkx(create_synthetic_columns(text=True))
    graph.add_edge(0, "extra")
    with pytest.raises(HarnessError, match="node 'extra' has no attribute 'text'"):
        from_networkx(graph)
