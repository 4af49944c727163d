import numpy as np

from graphtextack.attacks.injection.adaptive_pgd.covering import create_covering_layouts


def test_covering_layout_with_spare_edges_links_every_scored_node_for_two_classes(objective):
    layouts = create_covering_layouts(objective, np.full(25, 10))
    assert len(layouts) == 2
    for layout in layouts:
        assert set(layout.endpoints) == set(objective.forward.scored_nodes)
        assert {len(set(neighbours)) for neighbours in layout.neighbours} == {10}
        assert len(set(layout.target_classes)) == 2
        is_clean_class = layout.target_classes[layout.owners] == objective.predicted_classes[layout.endpoints]
        assert is_clean_class.sum() < 20


def test_covering_layouts_with_few_edges_or_too_large_degree_are_empty(objective):
    assert create_covering_layouts(objective, np.full(5, 3)) == []
    assert create_covering_layouts(objective, np.array([299, 1])) == []
