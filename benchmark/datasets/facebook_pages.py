"""Verified Facebook pages with their names."""

import pandas as pd

from graphtextack.benchmark.contracts.dataset import Dataset, LabelledGraph, SplitRule
from graphtextack.benchmark.datasets.expected_counts import ExpectedCounts
from graphtextack.benchmark.datasets.readers.downloads import Download, format_github_url

_BASE_URL = format_github_url(
    "benedekrozemberczki/MUSAE", "5f901232957b6c9985d750aac48cda39a4b24285", "input"
)
PAGES = Download(
    "facebook-pages",
    f"{_BASE_URL}/target/facebook_target.csv",
    "sha256:7bd96eafea3c2ca40f44bfa9e73642194696c21e38c7b29ed409c32ad14075cd",
)
LIKES = Download(
    "facebook-pages",
    f"{_BASE_URL}/edges/facebook_edges.csv",
    "sha256:7c50d8f02a75cc0829577814a1fc14535164daa38d79c3612340c9e9cdbd4022",
)
EXPECTED_COUNTS = ExpectedCounts(node_count=22_470, edge_count=170_823, class_count=4)


class FacebookPages(Dataset):
    """22,470 verified Facebook pages in 4 classes, linked by mutual likes.

    Rozemberczki et al. 2021. A node's text is the page's name: a few words, in any script.
    """

    name = "facebook-pages"

    split: SplitRule = "10/10/80"

    def load(self) -> LabelledGraph:
        pages = pd.read_csv(PAGES.fetch_file(), dtype=str, keep_default_na=False)
        # A page's id is its row number.
        return LabelledGraph.assemble(
            ids=pages["id"].tolist(),
            labels=pages["page_type"].tolist(),
            edges=pd.read_csv(LIKES.fetch_file()).to_numpy(),
            texts=pages["page_name"].tolist(),
        ).expect(*EXPECTED_COUNTS)
