"""`LabelledGraph` names the argument and the value that it rejects."""

import numpy as np
import pytest

from graphtextack.benchmark import LabelledGraph
from graphtextack.benchmark.runtime.errors import DataError

VALID_COLUMNS = {
    "ids": ["a", "b", "c"],
    "labels": ["x", "y", "x"],
    "edges": [(0, 1), (1, 2)],
    "features": np.eye(3),
    "parts": ["train", "validation", "test"],
}


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"texts": ["", "", ""]}, "exactly one of `texts` and `features`"),
        ({"parts": ["train"]}, "3 nodes but 1 parts; `parts` needs one row per node"),
        ({"ids": ["a", "b", "a"]}, "duplicate node id 'a' in rows 0 and 2"),
        ({"features": np.ones(3)}, r"got the shape \(3,\)"),
        ({"features": [[0], [np.inf], [0]]}, "got inf in row 1, column 0"),
        ({"labels": ["x", None, np.nan]}, "the nodes have only 'x'"),
        ({"edges": [(0, 3)]}, "index 3, which is outside 0 to 2"),
        ({"edges": [(-1, 0)]}, "index -1, which is outside 0 to 2"),
        ({"edges": []}, "no edge"),
    ],
)
def test_assemble_with_invalid_column_raises(columns, message):
    with pytest.raises(DataError, match=message):
        LabelledGraph.assemble(**VALID_COLUMNS | columns)


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ((3, range(5, 8), 2), "2 edges where 5 to 7 are expected"),
        ((3, range(1, 3), 2, (1, 1, 4)), "1 test nodes where 4 are expected"),
    ],
)
def test_expect_with_different_count_raises(counts, message):
    with pytest.raises(DataError, match=message):
        LabelledGraph.assemble(**VALID_COLUMNS).expect(*counts)
