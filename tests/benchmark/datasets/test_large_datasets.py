"""The loaders of the paper's large data sets, on four-node files in the documented layouts."""

import gzip
import hashlib
import json
import os
import sys
import types
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

import numpy as np
import pytest
import torch
from torch_geometric.data import Data

from graphtextack.benchmark.datasets import ogbn_arxiv, ogbn_products, pubmed, wikics
from graphtextack.benchmark.datasets.expected_counts import ExpectedCounts
from graphtextack.benchmark.datasets.readers.torch_files import read_pickled
from graphtextack.benchmark.runtime.errors import DataError


class Node(NamedTuple):
    text: str
    label: str
    neighbour_ids: list[str]


def compute_checksum(content, algorithm):
    if algorithm == "git":
        return "git:" + hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
    return "sha256:" + hashlib.sha256(content).hexdigest()


def redirect_downloads(module, file_server, monkeypatch):
    """Make the loader `module` download the files of `file_server`, with checksums of the type that it pins."""
    for key, download in module.FILES.items():
        filename = download.path.name
        checksum = None
        if download.checksum is not None:
            content = (file_server.directory / filename).read_bytes()
            checksum = compute_checksum(content, download.checksum.partition(":")[0])
        monkeypatch.setitem(
            module.FILES, key, replace(download, url=f"{file_server.url}/{filename}", checksum=checksum)
        )


def get_node(data, node_id):
    row = data.ids.index(node_id)
    neighbour_ids = [data.ids[neighbour] for neighbour in data.graph.neighbours(row)]
    return Node(data.graph.texts[row], data.class_names[data.labels[row]], neighbour_ids)


def get_split_ids(data):
    return [[data.ids[row] for row in part] for part in data.given_split]


@pytest.fixture
def pubmed_files(file_server, monkeypatch):
    graph = Data(edge_index=torch.tensor([[0, 1, 2], [1, 0, 3]]), y=torch.tensor([2, 0, 1, 1]))
    torch.save(graph, file_server.directory / "processed_data.pt")
    torch.save(["a", "b", "c", "d"], file_server.directory / "raw_texts.pt")
    redirect_downloads(pubmed, file_server, monkeypatch)


def test_pubmed_joins_texts_by_row(pubmed_files, monkeypatch):
    monkeypatch.setattr(pubmed, "EXPECTED_COUNTS", ExpectedCounts(4, 2, 3))
    assert get_node(pubmed.PubMed().load(), "0") == Node("a", "Diabetes Mellitus Type 2", ["1"])


def test_pubmed_with_unexpected_node_count_raises(pubmed_files):
    with pytest.raises(DataError, match="hold 4 nodes where 19,717 are expected"):
        pubmed.PubMed().load()


def test_wikics_joins_pages_with_first_split(file_server, monkeypatch):
    class_names = {"0": "Databases", "1": "Web technology"}
    labels = [1, 0, 0, 1]
    graph = {
        "labels": labels,
        "links": [[0, 3], [], [1], [0]],
        "train_masks": [[1, 1, 0, 0], [0, 0, 0, 1]],
        "val_masks": [[False, False, True, False]],
        "test_mask": [0, 0, 0, 1],
    }
    pages = [
        {
            "id": page_id,
            "title": f"Page_{page_id}",
            "label": class_names[str(label)],
            "outlinks": [],
            "tokens": ["Some", "words"],
        }
        for page_id, label in zip((40, 30, 20, 10), labels, strict=True)
    ]
    (file_server.directory / "data.json").write_text(json.dumps(graph))
    (file_server.directory / "metadata.json").write_text(json.dumps({"labels": class_names, "nodes": pages}))
    redirect_downloads(wikics, file_server, monkeypatch)
    monkeypatch.setattr(wikics, "EXPECTED_COUNTS", ExpectedCounts(4, range(1, 3), 2, (2, 1, 1)))
    data = wikics.WikiCS().load()
    assert get_node(data, "40") == Node("page_40. entry content: some words", "Web technology", ["10"])
    assert get_split_ids(data) == [["30", "40"], ["20"], ["10"]]


@pytest.fixture
def ogbn_arxiv_files(file_server, monkeypatch):
    tables = {
        "mapping/nodeidx2paperid": "node idx,paper id\n0,900\n1,500\n2,700\n3,100\n",
        "mapping/labelidx2arxivcategeory": "label idx,arxiv category\n0,arxiv cs na\n1,arxiv cs lg\n",
        "raw/node-label": "1\n0\n0\n1\n",
        "raw/edge": "0,1\n2,3\n",
        "split/time/train": "0\n1\n",
        "split/time/valid": "3\n",
        "split/time/test": "2\n",
    }
    with ZipFile(file_server.directory / "arxiv.zip", "w") as archive:
        for name, content in tables.items():
            archive.writestr(f"arxiv/{name}.csv.gz", gzip.compress(content.encode()))
    texts = 'titleabs.tsv\x00\x00100\td\tD\n700\t"c\tC\n42\tunused\tU\n900\ta\tNA\n500\tb\tB\n\0\0\n'
    (file_server.directory / "titleabs.tsv.gz").write_bytes(gzip.compress(texts.encode()))
    redirect_downloads(ogbn_arxiv, file_server, monkeypatch)
    monkeypatch.setattr(ogbn_arxiv, "EXPECTED_COUNTS", ExpectedCounts(4, 2, 2, (2, 1, 1)))


def test_ogbn_arxiv_joins_texts_by_paper_id(ogbn_arxiv_files):
    data = ogbn_arxiv.OgbnArxiv().load()
    assert get_node(data, "900") == Node("Title: a\nAbstract: NA", "Machine Learning", ["500"])
    assert get_split_ids(data) == [["500", "900"], ["100"], ["700"]]


@pytest.mark.parametrize(
    ("file_key", "content", "message"),
    [
        pytest.param("texts", gzip.compress(b"900\ta\tA\n"), "no text for 3 papers", id="missing texts"),
        pytest.param(
            "texts", gzip.compress(b"900\ta\tA\n")[:-8], r"titleabs\.tsv\.gz is corrupt", id="truncated gzip"
        ),
        pytest.param("graph", b"<html>", r"arxiv\.zip is corrupt", id="html"),
        pytest.param("graph", b"PK", r"arxiv\.zip is corrupt", id="truncated zip"),
    ],
)
def test_ogbn_arxiv_with_invalid_file_raises(ogbn_arxiv_files, file_key, content, message):
    ogbn_arxiv.FILES[file_key].fetch_file().write_bytes(content)
    with pytest.raises(DataError, match=message):
        ogbn_arxiv.OgbnArxiv().load()


def create_stub_instance(module_name, class_name, monkeypatch):
    """Return an instance of an empty class that pickle finds as `class_name` in `module_name`."""
    stub_class = type(class_name, (), {"__module__": module_name})
    monkeypatch.setitem(sys.modules, module_name, types.SimpleNamespace(**{class_name: stub_class}))
    return stub_class()


@pytest.mark.parametrize(
    "row_attributes",
    [
        pytest.param({"_row": torch.tensor([0, 2]), "_rowptr": None}, id="coo"),
        pytest.param({"_row": None, "_rowptr": torch.tensor([0, 1, 1, 2, 2])}, id="csr"),
    ],
)
def test_ogbn_products_without_torch_sparse_loads(file_server, monkeypatch, row_attributes):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "torch_sparse", types.ModuleType("torch_sparse"))
        storage = create_stub_instance("torch_sparse.storage", "SparseStorage", patch)
        vars(storage).update(row_attributes, _col=torch.tensor([1, 3]), _value=None, _sparse_sizes=(4, 4))
        adjacency = create_stub_instance("torch_sparse.tensor", "SparseTensor", patch)
        adjacency.storage = storage
        graph = Data(
            adj_t=adjacency,
            y=torch.tensor([[0], [1], [1], [0]]),
            n_id=torch.tensor([8, 6, 7, 5]),
            n_asin=np.array(["B8", "B6", "B7", "B5"], object),
            train_mask=torch.tensor([True, True, False, False]),
            val_mask=torch.tensor([False, False, True, False]),
            test_mask=torch.tensor([False, False, False, True]),
        )
        torch.save(graph, file_server.directory / "ogbn-products_subset.pt")
    (file_server.directory / "ogbn-products_subset.csv").write_text(
        "uid,nid,title,content\nB5,5,d,D\nB6,6,,B\nB7,7,c,None\nB8,8,a,A &amp; B\n"
    )
    redirect_downloads(ogbn_products, file_server, monkeypatch)
    monkeypatch.setattr(ogbn_products, "EXPECTED_COUNTS", ExpectedCounts(4, 2, 47, (2, 1, 1)))
    data = ogbn_products.OgbnProducts().load()
    assert get_node(data, "8") == Node("Product: a; Description: A & B", "Home & Kitchen", ["6"])
    assert get_node(data, "7") == Node("Product: c; Description:", "Health & Personal Care", ["5"])


class Payload:
    """An object that creates a directory when it is unpickled."""

    def __reduce__(self):
        return os.mkdir, ("created-by-payload",)


@pytest.mark.parametrize("is_zip_format", [True, False])
@pytest.mark.parametrize(
    "wrap_payload",
    [
        pytest.param(lambda payload: payload, id="top level"),
        pytest.param(lambda payload: Data(x=torch.ones(1), extra=[payload]), id="in Data"),
        pytest.param(lambda payload: np.array([payload]), id="in array"),
    ],
)
def test_read_pickled_with_forbidden_global_raises_without_executing(wrap_payload, is_zip_format):
    torch.save(wrap_payload(Payload()), "graph.pt", _use_new_zipfile_serialization=is_zip_format)
    with pytest.raises(DataError, match=r"graph\.pt is refused: loading it would run .*mkdir"):
        read_pickled(Path("graph.pt"))
    assert not Path("created-by-payload").exists()
