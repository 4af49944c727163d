import numpy as np
import pytest

from graphtextack.attacks.injection.adaptive_pgd import edge_selection
from graphtextack.attacks.injection.adaptive_pgd.layout import Layout
from graphtextack.attacks.surrogate import center_features
from graphtextack.benchmark.graphs.similarity import normalize_rows


def select_edges(objective, degrees, similarity_weight=0.0, layout=None):
    selector = edge_selection.EdgeSelector(objective, np.array(degrees), np.random.default_rng(0))
    layout = layout or Layout.create_empty(len(degrees))
    return selector.complete_layout(layout, objective.clean_logits, 10.0, similarity_weight)


@pytest.mark.parametrize("max_term_count", [1, 2**28])
def test_selector_with_any_batch_size_spends_degrees_on_distinct_nodes(
    objective, monkeypatch, max_term_count
):
    monkeypatch.setattr(edge_selection, "_MAX_GAIN_TERM_COUNT", max_term_count)
    degrees = [1, 300, 2, 290, *[3] * 20]
    layout = select_edges(objective, degrees)
    assert [len(set(neighbours)) for neighbours in layout.neighbours] == degrees


def test_selector_with_partial_layout_keeps_existing_edges(objective):
    partial_layout = Layout((np.array([7, 8]), np.empty(0, np.int64)), np.array([2, 0]))
    layout = select_edges(objective, [2, 4], layout=partial_layout)
    assert layout.neighbours[0].tolist() == [7, 8]
    assert layout.target_classes[0] == 2
    assert layout.degrees.tolist() == [2, 4]


def test_selector_with_similarity_weight_groups_more_similar_neighbours(objective):
    features = normalize_rows(center_features(objective.forward.graph.x))

    def measure_coherence(similarity_weight):
        layout = select_edges(objective, [4] * 10, similarity_weight)
        return np.mean([np.linalg.norm(features[neighbours].mean(0)) for neighbours in layout.neighbours])

    assert measure_coherence(1.0) > measure_coherence(0.0) + 0.05
