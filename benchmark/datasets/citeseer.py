"""CiteSeer with titles and abstracts."""

from graphtextack.benchmark.contracts.dataset import Dataset, LabelledGraph, SplitRule
from graphtextack.benchmark.datasets.expected_counts import ExpectedCounts
from graphtextack.benchmark.datasets.readers.downloads import Download, format_github_url

_BASE_URL = format_github_url(
    "XiaoxinHe/TAPE", "331e61664be928847af439b27de661eb8f182205", "dataset/CiteSeer-Orig"
)
TEXTS = Download(
    "citeseer",
    f"{_BASE_URL}/citeseer_texts.txt",
    "sha256:9070723640766aaa09875ce72397a4325feecac968ed9fb44152820b651f1f17",
)
CITATIONS = Download(
    "citeseer",
    f"{_BASE_URL}/citeseer.cites",
    "sha256:cd9730630eaaa745058c2cd2cce6b9afb79ca71278a479aebec55f4cf5eb7f30",
)
EXPECTED_COUNTS = ExpectedCounts(node_count=3_186, edge_count=4_225, class_count=6)


class CiteSeer(Dataset):
    """3,186 computer-science papers in 6 classes, linked by citation.

    Giles et al. 1998 and Sen et al. 2008, with the texts of He et al. 2023. Citations of papers without a
    text are dropped.
    """

    name = "citeseer"

    split: SplitRule = "per-class"

    def load(self) -> LabelledGraph:
        # The texts contain form feeds and other separators on which `splitlines` would split.
        lines = TEXTS.fetch_file().read_text("utf-8").removesuffix("\n").split("\n")
        # Each paper has three lines.
        paper_ids = lines[0::3]
        texts = lines[1::3]
        labels = lines[2::3]
        row_by_id = {paper_id: row for row, paper_id in enumerate(paper_ids)}
        edges = []
        for citation in CITATIONS.fetch_file().read_text("utf-8").splitlines():
            cited_id, citing_id = citation.split()
            if cited_id in row_by_id and citing_id in row_by_id:
                edges.append((row_by_id[cited_id], row_by_id[citing_id]))
        data = LabelledGraph.assemble(ids=list(row_by_id), labels=labels, edges=edges, texts=texts)
        return data.expect(*EXPECTED_COUNTS)
