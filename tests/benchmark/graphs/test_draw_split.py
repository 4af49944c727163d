import numpy as np
import pytest

from graphtextack.benchmark.graphs.splits import draw_split
from graphtextack.benchmark.runtime.errors import DataError

RULES = ["10/10/80", "60/20/20", "per-class"]
UNLABELLED_COUNT = 50
LABELS = np.repeat([-1, 0, 1, 2, 3], [UNLABELLED_COUNT, 600, 300, 2, 1])


@pytest.mark.parametrize("rule", RULES)
def test_draw_split_partitions_labelled_nodes(rule):
    split = draw_split(rule, LABELS, None, np.random.default_rng(0))
    assert sorted(np.concatenate(split).tolist()) == list(range(UNLABELLED_COUNT, len(LABELS)))


@pytest.mark.parametrize("rule", RULES)
def test_draw_split_with_rare_classes_trains_on_every_class(rule):
    split = draw_split(rule, LABELS, None, np.random.default_rng(0))
    assert set(LABELS[split.train]) == {0, 1, 2, 3}


def test_draw_split_with_empty_test_set_raises():
    with pytest.raises(DataError, match="no labelled node in the test set"):
        draw_split("per-class", np.arange(100) % 2, None, np.random.default_rng(0))
