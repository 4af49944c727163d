"""ogbn-arxiv with titles and abstracts."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import pandas as pd

from graphtextack.benchmark.contracts.dataset import Dataset, LabelledGraph
from graphtextack.benchmark.datasets.expected_counts import ExpectedCounts
from graphtextack.benchmark.datasets.readers.downloads import Download
from graphtextack.benchmark.graphs.splits import assign_split_parts
from graphtextack.benchmark.runtime.errors import DataError

# OGB publishes no checksums. The zip and gzip formats have CRCs, and `load` checks the counts.
FILES = {
    "graph": Download("ogbn-arxiv", "https://snap.stanford.edu/ogb/data/nodeproppred/arxiv.zip", None),
    "texts": Download(
        "ogbn-arxiv", "https://snap.stanford.edu/ogb/data/misc/ogbn_arxiv/titleabs.tsv.gz", None
    ),
}
# arXiv's names for OGB's category codes, which `ofa` reads as descriptions of the classes.
CATEGORY_NAMES = {
    "arxiv cs ai": "Artificial Intelligence",
    "arxiv cs ar": "Hardware Architecture",
    "arxiv cs cc": "Computational Complexity",
    "arxiv cs ce": "Computational Engineering, Finance, and Science",
    "arxiv cs cg": "Computational Geometry",
    "arxiv cs cl": "Computation and Language",
    "arxiv cs cr": "Cryptography and Security",
    "arxiv cs cv": "Computer Vision and Pattern Recognition",
    "arxiv cs cy": "Computers and Society",
    "arxiv cs db": "Databases",
    "arxiv cs dc": "Distributed, Parallel, and Cluster Computing",
    "arxiv cs dl": "Digital Libraries",
    "arxiv cs dm": "Discrete Mathematics",
    "arxiv cs ds": "Data Structures and Algorithms",
    "arxiv cs et": "Emerging Technologies",
    "arxiv cs fl": "Formal Languages and Automata Theory",
    "arxiv cs gl": "General Literature",
    "arxiv cs gr": "Graphics",
    "arxiv cs gt": "Computer Science and Game Theory",
    "arxiv cs hc": "Human-Computer Interaction",
    "arxiv cs ir": "Information Retrieval",
    "arxiv cs it": "Information Theory",
    "arxiv cs lg": "Machine Learning",
    "arxiv cs lo": "Logic in Computer Science",
    "arxiv cs ma": "Multiagent Systems",
    "arxiv cs mm": "Multimedia",
    "arxiv cs ms": "Mathematical Software",
    "arxiv cs na": "Numerical Analysis",
    "arxiv cs ne": "Neural and Evolutionary Computing",
    "arxiv cs ni": "Networking and Internet Architecture",
    "arxiv cs oh": "Other Computer Science",
    "arxiv cs os": "Operating Systems",
    "arxiv cs pf": "Performance",
    "arxiv cs pl": "Programming Languages",
    "arxiv cs ro": "Robotics",
    "arxiv cs sc": "Symbolic Computation",
    "arxiv cs sd": "Sound",
    "arxiv cs se": "Software Engineering",
    "arxiv cs si": "Social and Information Networks",
    "arxiv cs sy": "Systems and Control",
}
EXPECTED_COUNTS = ExpectedCounts(
    node_count=169_343, edge_count=1_157_799, class_count=40, split_sizes=(90_941, 29_799, 48_603)
)
# The paper id, the title and the abstract.
_TEXT_FIELD_COUNT = 3


class OgbnArxiv(Dataset):
    """169,343 arXiv papers on computer science in 40 classes, linked by citation.

    Hu et al. 2020 and Wang et al. 2020, under ODC-BY. The given split is OGB's, by year.
    """

    name = "ogbn-arxiv"

    def load(self) -> LabelledGraph:
        graph_path = FILES["graph"].fetch_file()
        with _translate_archive_errors(graph_path), ZipFile(graph_path) as archive:
            paper_id_by_node = dict(_read_table(archive, "mapping/nodeidx2paperid", header_row=0).tolist())
            categories = dict(_read_table(archive, "mapping/labelidx2arxivcategeory", header_row=0).tolist())
            labels = _read_table(archive, "raw/node-label")[:, 0]
            edges = _read_table(archive, "raw/edge")
            split_nodes = [
                _read_table(archive, f"split/time/{part}")[:, 0] for part in ("train", "valid", "test")
            ]
        ids = [str(paper_id_by_node[node]) for node in range(len(labels))]
        return LabelledGraph.assemble(
            ids=ids,
            labels=[CATEGORY_NAMES.get(categories[label], categories[label]) for label in labels.tolist()],
            edges=edges,
            texts=_read_texts(FILES["texts"].fetch_file(), ids),
            parts=assign_split_parts(len(ids), split_nodes),
        ).expect(*EXPECTED_COUNTS)


@contextmanager
def _translate_archive_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, KeyError) as error:
        raise DataError(f"{path} is corrupt ({error}). Delete it to download it again") from error


def _read_table(archive: ZipFile, name: str, header_row: int | None = None) -> Any:
    with archive.open(f"arxiv/{name}.csv.gz") as file:
        return pd.read_csv(file, header=header_row, compression="gzip").to_numpy()


def _read_texts(path: Path, paper_ids: list[str]) -> list[str]:
    """Return the title and abstract of each of `paper_ids`.

    The file at `path` is a TSV without quoting. It also has malformed rows and rows of other papers, and
    NUL-terminated padding may precede an id.
    """
    text_by_id = {}
    with _translate_archive_errors(path), gzip.open(path, "rt", encoding="utf-8", newline="\n") as file:
        for line in file:
            fields = line.rstrip("\r\n").split("\t", _TEXT_FIELD_COUNT - 1)
            if len(fields) == _TEXT_FIELD_COUNT:
                padded_id, title, abstract = fields
                text_by_id[padded_id.rpartition("\0")[2]] = f"Title: {title}\nAbstract: {abstract}"
    missing_ids = [paper_id for paper_id in paper_ids if paper_id not in text_by_id]
    if missing_ids:
        raise DataError(f"{path} has no text for {len(missing_ids):,} papers, such as {missing_ids[0]}")
    return [text_by_id[paper_id] for paper_id in paper_ids]
