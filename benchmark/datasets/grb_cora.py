"""The Cora graph of the Graph Robustness Benchmark, with feature vectors and no text."""

import numpy as np
import scipy.sparse

from graphtextack.benchmark.contracts.dataset import Dataset, LabelledGraph, SplitRule
from graphtextack.benchmark.datasets.expected_counts import ExpectedCounts
from graphtextack.benchmark.datasets.readers.downloads import Download, format_github_url
from graphtextack.benchmark.graphs.arrays import Floats
from graphtextack.benchmark.graphs.splits import assign_split_parts

_BASE_URL = format_github_url(
    "Leirunlin/EvenNet", "8b0477c01dd7aa3bcf00ea4a368310013978fb84", "GIA-HAO/datasets/grb/grb-cora"
)
FILES = {
    stem: Download("grb-cora", f"{_BASE_URL}/{stem}.npz", f"sha256:{checksum}")
    for stem, checksum in {
        "adj": "d29db909d22f90eef0f34e7fc49d0b71020508d6b1f95c10fb455d09797f1e6c",
        "features": "d7a72105265881d2e6a4a67a5e1770921496cfa221ac07d01d82da0b1ac9bedf",
        "index": "332f130d1edb99bd922ce9c4afa7b9f080c62c55af5a1b0d62f7e8b5a39a87a0",
        "labels": "113f1bb3cf40ca03ec27ac3e8503ff717d197f75b61d46327cec6857ced995b0",
    }.items()
}
EXPECTED_COUNTS = ExpectedCounts(
    node_count=2_680, edge_count=5_148, class_count=7, split_sizes=(1_608, 268, 804)
)


class GRBCora(Dataset):
    """2,680 papers in 7 classes, with 302 features each and no text, linked by citation.

    Zheng et al. 2021, in the copy of Lei et al. 2022. A node's id is its row number. The features are
    normalised as in the Graph Robustness Benchmark, and the given split has its full test set.
    """

    name = "grb-cora"

    split: SplitRule = "given"

    def load(self) -> LabelledGraph:
        labels = _read_array("labels", "data").tolist()
        adjacency = scipy.sparse.load_npz(FILES["adj"].fetch_file())
        # The matrix is symmetric, so one triangle has each edge once.
        edges = np.column_stack(scipy.sparse.triu(adjacency).nonzero())
        split_nodes = [_read_array("index", f"index_{part}") for part in ("train", "val", "test")]
        return LabelledGraph.assemble(
            ids=range(len(labels)),
            labels=labels,
            edges=edges,
            features=_normalize_features(_read_array("features", "data")),
            parts=assign_split_parts(len(labels), split_nodes),
        ).expect(*EXPECTED_COUNTS)


def _read_array(file_stem: str, array_name: str) -> np.ndarray:
    with np.load(FILES[file_stem].fetch_file(), allow_pickle=False) as arrays:
        return arrays[array_name]


def _normalize_features(features: Floats) -> Floats:
    """Standardize `features` with one mean and one deviation for the whole matrix, and map them into (-1, 1)."""
    standardized_features = (features - features.mean()) / features.std()
    return 2 * np.arctan(standardized_features) / np.pi
