"""The published size of a built-in data set, against which its loader checks the parsed files."""

from typing import NamedTuple


class ExpectedCounts(NamedTuple):
    """The arguments of `LabelledGraph.expect`, in order."""

    node_count: int
    # Undirected edges, without self-loops. A range where the exact number is not published.
    edge_count: int | range
    class_count: int
    # The sizes of the training, validation and test sets, if the data set has a given split.
    split_sizes: tuple[int, ...] = ()
