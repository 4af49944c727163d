import pytest

from graphtextack.benchmark.datasets.grb_cora import GRBCora
from graphtextack.benchmark.datasets.scipy_docs import ScipyDocs
from graphtextack.benchmark.registry.registry import ComponentRegistries
from graphtextack.benchmark.scoring.data_split import PermutedSplit


def compute_homophily(data):
    """Return the fraction of edges whose endpoints have the same label."""
    endpoint_labels = data.labels[data.graph.edges]
    return (endpoint_labels[:, 0] == endpoint_labels[:, 1]).mean()


@pytest.mark.parametrize(
    ("spec", "expected_counts", "expected_homophily", "expected_split_sizes"),
    [
        ("cora", (2708, 5278, 7), 0.810, (140, 500, 2068)),
        ("citeseer", (3186, 4225, 6), 0.744, (120, 500, 2566)),
        ("arxiv-2023", (33868, 303379, 39), 0.617, (3388, 3387, 27093)),
        ("arxiv-2023:split=given", (33868, 303379, 39), 0.617, (19461, 4682, 668)),
        ("facebook-pages", (22470, 170823, 4), 0.885, (2247, 2247, 17976)),
        ("grb-cora", (2680, 5148, 7), 0.813, (1608, 268, 804)),
    ],
)
def test_real_dataset_has_published_statistics(
    real_data, spec, expected_counts, expected_homophily, expected_split_sizes
):
    dataset = ComponentRegistries().datasets.create_component(spec)
    data = dataset.load()
    split = PermutedSplit.from_dataset(data, dataset.split, 0)
    split_nodes = (split.supervision.train_nodes, split.supervision.validation_nodes, split.test_nodes)
    assert (data.graph.num_nodes, data.graph.num_edges, len(data.class_names)) == expected_counts
    assert compute_homophily(data) == pytest.approx(expected_homophily, abs=0.001)
    assert tuple(map(len, split_nodes)) == pytest.approx(expected_split_sizes, abs=5)


def test_grb_cora_features_have_published_range(real_data):
    features = GRBCora().load().graph.x
    assert features.shape == (2680, 302)
    assert (features.min(), features.max()) == pytest.approx((-0.9406, 0.9430), abs=5e-5)


def test_scipy_docs_loads_homophilous_text_graph():
    data = ScipyDocs().load()
    assert data.graph.num_nodes > 800
    assert data.graph.degrees.min() > 0
    assert compute_homophily(data) > 0.8
    assert max(len(text.split()) for text in data.graph.texts) == 60
    assert data.ids.index("scipy.linalg.eigh") in data.graph.neighbours(data.ids.index("scipy.linalg.eig"))
