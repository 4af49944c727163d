"""Cora with titles and abstracts."""

from zipfile import ZipFile

from graphtextack.benchmark.contracts.dataset import Dataset, LabelledGraph, SplitRule
from graphtextack.benchmark.datasets.expected_counts import ExpectedCounts
from graphtextack.benchmark.datasets.readers.downloads import Download, format_github_url

TEXTS = Download(
    "cora",
    format_github_url(
        "jianxiangyu/LLM4NG", "d0d2904329aed3bf9df4ce0b7bea9ef251d2c6d6", "dataset/cora_process/raw_text.txt"
    ),
    "sha256:2cac9c11a11ec1c06d1e5b6df12668dfb1569dbc4d83a54ba1a38729bff254a6",
)
GRAPH = Download(
    "cora",
    format_github_url("cdawei/tutorial_gml", "46b27a5f7c9879135fe3f92320876e515888b754", "data/cora.zip"),
    "sha256:9273b94853b2b8ee50eeb7428b54792013b4988a7106535a9056f71bdfbffc8b",
)
EXPECTED_COUNTS = ExpectedCounts(node_count=2_708, edge_count=5_278, class_count=7)


class Cora(Dataset):
    """2,708 machine-learning papers in 7 classes, linked by citation.

    McCallum et al. 2000 and Sen et al. 2008, with the texts of He et al. 2023 as Yu et al. 2025 publish them.
    """

    name = "cora"

    split: SplitRule = "per-class"

    def load(self) -> LabelledGraph:
        texts = TEXTS.fetch_file().read_text("utf-8").splitlines()
        with ZipFile(GRAPH.fetch_file()) as archive:
            # Each line has tab-separated fields: the paper's id, its word indicators and its label.
            paper_lines = archive.read("cora/cora.content").decode().splitlines()
            edge_endpoint_ids = archive.read("cora/cora.cites").decode().split()
        row_by_id = {line.partition("\t")[0]: row for row, line in enumerate(paper_lines)}
        return LabelledGraph.assemble(
            ids=list(row_by_id),
            labels=[line.rpartition("\t")[2] for line in paper_lines],
            edges=[row_by_id[paper_id] for paper_id in edge_endpoint_ids],
            texts=texts,
        ).expect(*EXPECTED_COUNTS)
