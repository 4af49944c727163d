"""WikiCS with the tokens of its articles."""

import json

import numpy as np

from graphtextack.benchmark.contracts.dataset import Dataset, LabelledGraph
from graphtextack.benchmark.datasets.expected_counts import ExpectedCounts
from graphtextack.benchmark.datasets.readers.downloads import Download, format_github_url
from graphtextack.benchmark.graphs.limits import MAX_TEXT_LENGTH
from graphtextack.benchmark.graphs.splits import assign_split_parts
from graphtextack.benchmark.runtime.errors import DataError

_BASE_URL = format_github_url(
    "pmernyei/wiki-cs-dataset", "f5207315d649377f936edb66d7d93f5342f01d81", "dataset"
)
FILES = {
    "graph": Download("wikics", f"{_BASE_URL}/data.json", "git:f1b743119df1a7a3bca449039c54034ae623a756"),
    "pages": Download("wikics", f"{_BASE_URL}/metadata.json", "git:e5057f935e3f6ec40b59e8987ed79ec6d16312cf"),
}
# Published edge counts are 215,863 and 216,123, and do not say how they count self-loops.
EXPECTED_COUNTS = ExpectedCounts(
    node_count=11_701, edge_count=range(215_000, 216_124), class_count=10, split_sizes=(580, 1_769, 5_847)
)


class WikiCS(Dataset):
    """11,701 Wikipedia articles on computer science in 10 classes, linked by hyperlink.

    Mernyei and Cangea 2020. The given split is the first of their twenty, without its stopping set. A text is
    the title and the article's tokens in lower case, as One-for-All writes it, truncated to `MAX_TEXT_LENGTH`.
    """

    name = "wikics"

    def load(self) -> LabelledGraph:
        graph = json.loads(FILES["graph"].fetch_file().read_bytes())
        metadata = json.loads(FILES["pages"].fetch_file().read_bytes())
        pages = metadata["nodes"]
        labels = [metadata["labels"][str(label)] for label in graph["labels"]]
        if labels != [page["label"] for page in pages]:
            raise DataError("data.json and metadata.json do not list the same pages in the same order")
        masks = (graph["train_masks"][0], graph["val_masks"][0], graph["test_mask"])
        return LabelledGraph.assemble(
            ids=[page["id"] for page in pages],
            labels=labels,
            edges=[(source, target) for source, targets in enumerate(graph["links"]) for target in targets],
            texts=[
                f"{page['title']}. entry content: {' '.join(page['tokens'])}".lower()[:MAX_TEXT_LENGTH]
                for page in pages
            ],
            parts=assign_split_parts(len(pages), [np.array(mask, bool) for mask in masks]),
        ).expect(*EXPECTED_COUNTS)
