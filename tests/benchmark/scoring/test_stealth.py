import numpy as np
import pytest
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score

from factories import SyntheticDataset, create_test_context
from graphtextack.benchmark import Injection, NewNode, run
from graphtextack.benchmark.scoring.stealth import compute_auc, measure_stealth

NEW_NODES = np.arange(150, 210)


@pytest.fixture
def graph():
    return create_test_context().graph


def inject_copies(graph, select_neighbours):
    """Return `graph` with copies of its first connected nodes, each linked to `select_neighbours(node)`."""
    copied_nodes = np.flatnonzero(graph.degrees)[: len(NEW_NODES)]
    return Injection(NewNode(select_neighbours(node), copy_of=node) for node in copied_nodes).apply(
        graph, None
    )


def inject_copies_with_dissimilar_neighbours(graph):
    centred_features = graph.x - graph.x.mean(0)
    return inject_copies(graph, lambda node: np.argsort(centred_features @ centred_features[node])[:20])


def test_stealth_of_copies_with_original_neighbours_shows_only_duplicates(graph):
    stealth = measure_stealth(graph, inject_copies(graph, graph.neighbours), NEW_NODES)
    assert (stealth.similarity_shift, stealth.detector_auc) == pytest.approx((0, 0.5), abs=0.08)
    assert stealth.duplicate_share == 1


def test_stealth_of_copies_with_dissimilar_neighbours_shows_low_similarity(graph):
    stealth = measure_stealth(graph, inject_copies_with_dissimilar_neighbours(graph), NEW_NODES)
    assert stealth.similarity_shift < -0.5
    assert stealth.detector_auc > 0.95


def test_degree_distance_equals_scipy_ks_statistic(graph):
    attacked_graph = inject_copies_with_dissimilar_neighbours(graph)
    expected = ks_2samp(graph.degrees, attacked_graph.degrees).statistic
    assert measure_stealth(graph, attacked_graph, NEW_NODES).degree_distance == pytest.approx(expected)


def test_auc_with_ties_equals_scikit_learn():
    scores = np.random.default_rng(0).integers(5, size=50).astype(float)
    is_positive = np.arange(50) < 9
    expected = roc_auc_score(is_positive, scores)
    assert compute_auc(scores[is_positive], scores[~is_positive]) == pytest.approx(expected)


def test_run_records_stealth_only_for_injections(tiny_encoder):
    results = run(
        SyntheticDataset(text=True),
        attack=["random", "wtgia-words", "add-edges"],
        target=f"gcn:epochs=5,encoder={tiny_encoder}",
        setting="evasion",
        seeds=1,
        progress=False,
    ).set_index("attack")
    assert results.duplicate_share["random"] == 1
    assert results.duplicate_share["wtgia-words"] < 1
    assert results.detector_auc.notna().to_dict() == {"random": True, "wtgia-words": True, "add-edges": False}
