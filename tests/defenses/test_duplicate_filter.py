import numpy as np

from factories import create_test_context
from graphtextack.benchmark import Injection, NewNode
from graphtextack.benchmark.graphs.similarity import NearDuplicateDetector, normalize_rows


def test_near_duplicate_detector_matches_dense_comparison():
    rng = np.random.default_rng(0)
    originals = rng.normal(size=(300, 64))
    single_copies = originals[:40]
    repeated_copies = originals[:1].repeat(9, 0)
    noisy_copies = originals[40:140] + 0.03 * rng.normal(size=(100, 64))
    rows = normalize_rows(np.concatenate([originals, single_copies, repeated_copies, noisy_copies]))
    is_duplicate = rows @ rows.T >= 0.95
    detector = NearDuplicateDetector(0.95)

    duplicate_counts = detector.count_near_duplicates(rows)
    first_row_duplicates = detector.find_near_duplicates(rows, detector.compute_hash_codes(rows), rows[0])

    assert duplicate_counts.tolist() == (is_duplicate.sum(1) - 1).tolist()
    assert first_row_duplicates.tolist() == np.flatnonzero(is_duplicate[0]).tolist()


def test_duplicate_filter_without_duplicates_keeps_every_edge():
    context = create_test_context(defense="duplicate-filter")
    assert context.get_clean_victim().apply_filter(context.graph).num_edges == context.graph.num_edges


def test_duplicate_filter_treats_copy_like_original():
    context = create_test_context(defense="duplicate-filter")
    graph = context.graph
    original = int(graph.degrees.argmax())
    centred_features = graph.x - graph.x.mean(0)
    dissimilar_nodes = np.argsort(centred_features @ centred_features[original])[:3]
    injection = Injection(
        [NewNode(dissimilar_nodes, copy_of=original), NewNode(graph.neighbours(original), copy_of=original)]
    )
    rewired_copy = graph.num_nodes
    exact_copy = graph.num_nodes + 1

    filtered_graph = context.get_clean_victim().apply_filter(injection.apply(graph, None))

    assert filtered_graph.degrees[rewired_copy] == 0
    assert filtered_graph.neighbours(exact_copy).tolist() == filtered_graph.neighbours(original).tolist()
    assert 0 < filtered_graph.degrees[original] < graph.degrees[original]
