"""arXiv's computer-science papers of 2023 and their neighbours in the citation graph, with titles."""

import pandas as pd

from graphtextack.benchmark.contracts.dataset import Dataset, LabelledGraph, SplitRule
from graphtextack.benchmark.datasets.expected_counts import ExpectedCounts
from graphtextack.benchmark.datasets.readers.downloads import Download, format_github_url
from graphtextack.benchmark.graphs.splits import assign_split_parts

_BASE_URL = format_github_url(
    "TRAIS-Lab/LLM-Structured-Data", "6a25eca725b44fe95eea25dc5e69f32765244896", "dataset/arxiv_2023"
)
FILES = {
    path: Download("arxiv-2023", f"{_BASE_URL}/{path}.csv.gz", f"sha256:{checksum}")
    for path, checksum in {
        "raw/ids": "0ac8f112043c20227acd1c59741617e11bbcb87b2c571fb8ae098dfbf8ccc15c",
        "raw/titles": "15e583319efdb8632d8ff64aa3948811da89b73744e3203a1bcef0c3fdd95a38",
        "raw/labels": "63a562fd69f8bb9abb6354c2fa998ef223d4d4199c1e40126d6876f13d34e3b6",
        "raw/edges": "5f2db3fcbbfb34a830622fa62f413254119aec915f105013a6ca3de206b5c090",
        "split/train": "96e958099641563753f47920cf0bad6615421b36a00123f9ad179a57351033ee",
        "split/valid": "a0c123ef2911c78398353be6fc99b9319d7469c03b02ec2a55ba30443375f532",
        "split/test": "1d9be4b6fdde78d95098671e24899fff325a3e7e347ca825eede6d7233ffe1ed",
    }.items()
}
EXPECTED_COUNTS = ExpectedCounts(
    node_count=33_868, edge_count=303_379, class_count=39, split_sizes=(19_461, 4_682, 668)
)


class Arxiv2023(Dataset):
    """33,868 arXiv titles in 39 classes, linked by citation.

    Huang et al. 2023. The published split (`split=given`) has 668 test nodes, too few for a global attack.
    """

    name = "arxiv-2023"

    split: SplitRule = "10/10/80"

    def load(self) -> LabelledGraph:
        ids = _read_first_column("raw/ids")
        split_nodes = [
            list(map(int, _read_first_column(f"split/{part}"))) for part in ("train", "valid", "test")
        ]
        return LabelledGraph.assemble(
            ids=ids,
            labels=_read_first_column("raw/labels"),
            edges=pd.read_csv(FILES["raw/edges"].fetch_file()).to_numpy(),
            texts=_read_first_column("raw/titles"),
            parts=assign_split_parts(len(ids), split_nodes),
        ).expect(*EXPECTED_COUNTS)


def _read_first_column(file_key: str) -> list[str]:
    table = pd.read_csv(FILES[file_key].fetch_file(), dtype=str, keep_default_na=False)
    return table.iloc[:, 0].tolist()
