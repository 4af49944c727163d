from factories import create_test_context
from graphtextack.benchmark.conformance.synthetic_graph import create_synthetic_columns
from graphtextack.benchmark.graphs.similarity import normalize_rows


def compute_centred_edge_cosines(graph):
    unit_vectors = normalize_rows(graph.x - graph.x.mean(0))
    return (unit_vectors[graph.edges[:, 0]] * unit_vectors[graph.edges[:, 1]]).sum(1)


def test_cosine_prune_with_large_feature_offset_removes_exactly_the_dissimilar_edges():
    columns = create_synthetic_columns()
    offset_columns = columns | {"features": columns["features"] + 9}
    context = create_test_context(offset_columns, defense="cosine-prune:threshold=0.1")
    graph = context.graph
    is_similar = compute_centred_edge_cosines(graph) >= 0.1

    filtered_graph = context.get_clean_victim().apply_filter(graph)

    assert 0.3 < is_similar.mean() < 0.9
    assert filtered_graph.edges.tolist() == graph.edges[is_similar].tolist()
