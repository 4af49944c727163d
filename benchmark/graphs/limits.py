"""Size limits of input graphs and files. For comparison, ogbn-arxiv has 169,343 nodes and 1,166,243 edges."""

from graphtextack.benchmark.runtime.errors import DataError

MAX_NODE_COUNT = 2_000_000
MAX_EDGE_COUNT = 20_000_000
MAX_TEXT_LENGTH = 100_000
MAX_CLASS_COUNT = 1_000
# The characters of all ids, texts and labels.
MAX_TOTAL_TEXT_LENGTH = 500_000_000
# A file after decompression, ignored columns and blank lines included.
MAX_FILE_LENGTH = 2_000_000_000
MAX_FILE_LINE_COUNT = 50_000_000
# For methods that allocate a dense adjacency matrix.
MAX_DENSE_NODE_COUNT = 5_000


def check_limits(
    node_count: int = 0,
    edge_count: int = 0,
    max_text_length: int = 0,
    total_text_length: int = 0,
    location: str = "the graph",
) -> None:
    """Raise `DataError` if a size exceeds its limit.

    Args:
        node_count: The number of nodes.
        edge_count: The number of edges.
        max_text_length: The length of the longest text, in characters.
        total_text_length: The total length of all ids, texts and labels, in characters.
        location: The graph, file or line to name in the message.
    """
    for size, limit, unit in (
        (node_count, MAX_NODE_COUNT, "nodes"),
        (edge_count, MAX_EDGE_COUNT, "edges"),
        (max_text_length, MAX_TEXT_LENGTH, "characters in one text"),
        (total_text_length, MAX_TOTAL_TEXT_LENGTH, "characters of text in total"),
    ):
        if size > limit:
            raise DataError(f"{location} has more than the limit of {limit:,} {unit}")


def check_file_size(character_count: int, line_count: int, path: str) -> None:
    """Raise `DataError` if `character_count` or `line_count`, of the file at `path`, exceeds its limit."""
    if character_count > MAX_FILE_LENGTH:
        raise DataError(f"{path} has more than the limit of {MAX_FILE_LENGTH:,} characters, uncompressed")
    if line_count > MAX_FILE_LINE_COUNT:
        raise DataError(f"{path} has more than the limit of {MAX_FILE_LINE_COUNT:,} lines")


def get_dense_skip_reason(node_count: int) -> str | None:
    """Return the skip reason of a method that allocates N x N arrays, or None if `node_count` is small enough."""
    if node_count <= MAX_DENSE_NODE_COUNT:
        return None
    return f"it is dense, and takes graphs of at most {MAX_DENSE_NODE_COUNT:,} nodes"
