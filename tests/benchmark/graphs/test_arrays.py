import pytest

from graphtextack.benchmark import Ragged

ITEMS = [[], [3, 4], [], [5]]


@pytest.fixture
def ragged():
    return Ragged.from_items(ITEMS)


def test_ragged_iteration_includes_empty_items(ragged):
    assert [item.tolist() for item in ragged] == ITEMS


def test_ragged_with_empty_items_keeps_integer_dtype(ragged):
    assert ragged.values.dtype.kind == "i"


def test_ragged_negative_index_counts_from_end(ragged):
    assert ragged[-1].tolist() == [5]


def test_ragged_sum_of_empty_item_is_zero(ragged):
    assert ragged.sum_by_item(ragged.values).tolist() == [0, 7, 0, 5]
