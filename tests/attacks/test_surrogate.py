import numpy as np

from graphtextack.attacks.surrogate import center_features, find_best_nodes

FEATURES = np.float32([[1, 0], [9, 1], [0, 1]])


def test_find_best_nodes_with_nearest_minimises_distance():
    assert find_best_nodes(FEATURES, np.float32([[1, 0], [0, 2]]), nearest=True).tolist() == [0, 2]


def test_find_best_nodes_without_nearest_maximises_dot_product():
    assert find_best_nodes(FEATURES, np.float32([[1, 0]]), nearest=False).tolist() == [1]


def test_center_features_subtracts_column_means():
    assert center_features(np.float32([[1, 4], [3, 8]])).tolist() == [[-1, -2], [1, 2]]
