import numpy as np
import pytest

from graphtextack.benchmark.graphs.splits import UNLABELLED, assign_split_parts, draw_split
from graphtextack.benchmark.runtime.errors import DataError


def test_draw_split_partitions_only_labelled_nodes():
    labels = np.tile([0, 1, UNLABELLED], 20)
    split = draw_split("20/20/60", labels, None, np.random.default_rng(0))
    np.testing.assert_array_equal(np.sort(np.concatenate(split)), np.flatnonzero(labels != UNLABELLED))


@pytest.mark.parametrize("test_members", [[3, 1], [False, True, False, True]])
def test_assign_split_parts_with_overlap_names_the_row(test_members):
    with pytest.raises(DataError, match=r"both the train and the test set \(row 1\)"):
        assign_split_parts(4, [[0, 1], [2], test_members])
