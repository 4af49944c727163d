"""PubMed with titles and abstracts."""

from graphtextack.benchmark.contracts.dataset import Dataset, LabelledGraph, SplitRule
from graphtextack.benchmark.datasets.expected_counts import ExpectedCounts
from graphtextack.benchmark.datasets.readers.downloads import Download
from graphtextack.benchmark.datasets.readers.torch_files import read_pickled, read_pyg_attributes

_BASE_URL = (
    "https://huggingface.co/datasets/Graph-COM/Text-Attributed-Graphs/resolve/"
    "4a59e25d4ed77b6541d6830ef89be99942a01394/pubmed"
)
FILES = {
    "graph": Download(
        "pubmed",
        f"{_BASE_URL}/processed_data.pt",
        "sha256:10294c852137b76a5fa37303e244ff40d4a86a3823f0a847049bb170b74eb0e1",
    ),
    "texts": Download(
        "pubmed",
        f"{_BASE_URL}/raw_texts.pt",
        "sha256:04a46051013658f98223b91babee0918ed06363d2aa0f351115a873859262cb0",
    ),
}
CLASS_NAMES = ("Diabetes Mellitus, Experimental", "Diabetes Mellitus Type 1", "Diabetes Mellitus Type 2")
EXPECTED_COUNTS = ExpectedCounts(node_count=19_717, edge_count=44_324, class_count=3)


class PubMed(Dataset):
    """19,717 papers on diabetes in 3 classes, linked by citation.

    Sen et al. 2008 and Namata et al. 2012, with texts as Graph-COM publishes them. The two files share their
    row order and have no ids.
    """

    name = "pubmed"

    split: SplitRule = "per-class"

    def load(self) -> LabelledGraph:
        edge_index, y = read_pyg_attributes(FILES["graph"].fetch_file(), "edge_index", "y")
        return LabelledGraph.assemble(
            ids=range(len(y)),
            labels=[CLASS_NAMES[label] for label in y.flatten().tolist()],
            edges=edge_index.T.numpy(),
            texts=list(read_pickled(FILES["texts"].fetch_file())),
        ).expect(*EXPECTED_COUNTS)
