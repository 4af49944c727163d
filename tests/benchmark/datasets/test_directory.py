import csv
import gzip
import io
import os
from pathlib import Path

import pandas as pd
import pytest

from graphtextack.benchmark.conformance.synthetic_graph import create_synthetic_columns
from graphtextack.benchmark.datasets.cora import Cora
from graphtextack.benchmark.datasets.directory import DirectoryDataset
from graphtextack.benchmark.graphs import limits
from graphtextack.benchmark.runtime.errors import DataError

NODES = [
    ["id", "text", "label", "split"],
    ["007", 'Commas, "quotes"; and\na line break', "a", "train"],
    ["7", "null", "b", "val"],
    ["NA", "café", "a", "test"],
    ["d e", "no label", "", ""],
]
EDGES = [["source", "target"], ["007", "7"], ["7", "007"], ["NA", "NA"], ["NA", "d e"]]


def format_csv(rows, **options):
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n", **options).writerows(rows)
    return buffer.getvalue()


def load_graph(nodes=None, edges=None, suffix=".csv", **parameters):
    """Write the node and edge files to the directory `graph`, by default from `NODES` and `EDGES`, and load it."""
    Path("graph").mkdir(exist_ok=True)
    for path in Path("graph").iterdir():
        path.unlink()
    for stem, content, default_rows in (("nodes", nodes, NODES), ("edges", edges, EDGES)):
        if content is None:
            content = format_csv(default_rows)
        if isinstance(content, str):
            content = content.encode()
        Path("graph", stem + suffix).write_bytes(content)
    return DirectoryDataset(path="graph", **parameters).load()


def to_dataframe(rows):
    return pd.DataFrame(rows[1:], columns=rows[0]).replace("", None)


def test_load_csv_preserves_cell_values():
    data = load_graph()
    assert data.ids == ("007", "7", "NA", "d e")
    assert data.graph.texts == tuple(row[1] for row in NODES[1:])
    assert (data.class_names, data.labels.tolist()) == (("a", "b"), [0, 1, 0, -1])
    assert data.graph.edges.tolist() == [[0, 1], [2, 3]]
    assert data.dropped == {"self-loops": 1, "repeated edges": 1}
    assert [part.tolist() for part in data.given_split] == [[0], [1], [2]]


# For each variant, the filename suffix and a function that serialises rows.
FILE_VARIANTS = {
    "semicolons": (".csv", lambda rows: format_csv(rows, delimiter=";")),
    "tabs": (".tsv", lambda rows: format_csv(rows, delimiter="\t")),
    "all quoted": (".csv", lambda rows: format_csv(rows, quoting=csv.QUOTE_ALL)),
    "byte-order mark and CRLF": (".csv", lambda rows: "\ufeff" + format_csv(rows).replace("\n", "\r\n")),
    "CR": (".csv", lambda rows: format_csv(rows).replace("\n", "\r")),
    "header case": (".CSV", lambda rows: format_csv([[f" {name.upper()} " for name in rows[0]], *rows[1:]])),
    "blank rows": (
        ".csv",
        lambda rows: format_csv([line for row in rows for line in ([], row, ["", " ", ""])]),
    ),
    "title rows": (".csv", lambda rows: "sep=;\nMy graph, exported\n\n" + format_csv(rows, delimiter=";")),
    "index column": (".csv", lambda rows: to_dataframe(rows).to_csv()),
    "reversed order": (".csv", lambda rows: format_csv([row[::-1] for row in [rows[0], *rows[:0:-1]]])),
    "trailing cells": (".csv", lambda rows: format_csv([[*row, "", ""] for row in rows])),
    "concatenated files": (".csv", lambda rows: format_csv([*rows[:3], rows[0], *rows[3:]])),
    "decomposed accents": (".csv", lambda rows: format_csv(rows).replace("é", "e\u0301")),
    "long ignored cell": (
        ".csv",
        lambda rows: format_csv([[*rows[0], "html"], *([*row, "x" * 140_000] for row in rows[1:])]),
    ),
    "gzip": (".csv.gz", lambda rows: gzip.compress(format_csv(rows).encode())),
    "JSON Lines": (".jsonl", lambda rows: to_dataframe(rows).to_json(orient="records", lines=True)),
    "Parquet": (".parquet", lambda rows: to_dataframe(rows).to_parquet()),
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_load_with_any_file_variant_gives_same_graph(variant):
    suffix, serialize_rows = FILE_VARIANTS[variant]
    assert load_graph(serialize_rows(NODES), serialize_rows(EDGES), suffix).digest == load_graph().digest


def test_load_with_custom_column_names_gives_same_graph():
    nodes = format_csv([["paper", "abstract", "topic", "fold"], *NODES[1:]])
    edges = format_csv([["from", "to"], *EDGES[1:]])
    data = load_graph(
        nodes,
        edges,
        id_column="paper",
        text_column="abstract",
        label_column="topic",
        split_column="fold",
        source_column="from",
        target_column="to",
    )
    assert data.digest == load_graph().digest


def test_load_with_custom_encoding_gives_same_graph():
    assert load_graph(format_csv(NODES).encode("cp1252"), encoding="cp1252").digest == load_graph().digest


def test_load_jsonl_converts_numbers_to_text():
    nodes = '{"id":1,"text":"a","label":0.0}\n{"id":2,"text":"b"}\n{"id":3,"text":"c","label":1}'
    data = load_graph(nodes, '{"source":"1","target":2.0}', ".jsonl")
    assert (data.ids, data.class_names, data.labels.tolist()) == (("1", "2", "3"), ("0", "1"), [0, -1, 1])


NODE_HEADER = "id,text,label\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"edges": "source,target\n7,NA\n\n7,8\n"}, r"edges.csv, line 4: the id '8' is not in nodes.csv"),
        ({"edges": "source,target\n7,\n"}, r"edges.csv, line 2: an id is empty"),
        ({"edges": "source,target\n7,7\n"}, r"edges.csv: the graph has no edge"),
        ({"edges": "7,NA\n7,007\n"}, r"edges.csv, line 1: there is no column 'source' among '7', 'NA'"),
        ({"edges": "source,target\n"}, r"edges.csv has no rows"),
        ({"nodes": ""}, r"nodes.csv is empty"),
        (
            {"nodes": format_csv([*NODES, ["7", "again", "NA", ""]])},
            r"nodes.csv, line 7: the id '7' repeats .*line 4",
        ),
        ({"nodes": "id,body,label\n"}, r"nodes.csv, line 1: there is no column 'text'"),
        ({"nodes": "id,text,label,Label\n"}, r"two columns named 'label'"),
        ({"nodes": NODE_HEADER + "1,a,x\n2,b,x\n"}, r"nodes.csv: the column 'label' holds only 'x'"),
        (
            {"nodes": NODE_HEADER + "1,a,x\n2,b,y\n3,c,X\n"},
            r"line 4: the label 'X' looks like 'x' of .*line 2",
        ),
        ({"nodes": NODE_HEADER + "1,a,1\n2,b,1.0\n"}, r"line 3: the label '1.0' looks like '1'"),
        ({"nodes": NODE_HEADER + "1,a, b,x\n"}, r"line 2: the row has 4 cells and the header has 3"),
        ({"nodes": NODE_HEADER + "1,a\nb,x\n"}, r"line 2: the row has 2 cells"),
        ({"nodes": NODE_HEADER + '1,a,x\n2,"b,y\n3,c,x\n'}, r"line 3: a quote is misplaced or never closed"),
        ({"nodes": NODE_HEADER + ",a,x\n"}, r"line 2: the id is empty"),
        ({"nodes": NODE_HEADER + "1,,x\n2,,y\n"}, r"'text' is empty in every row"),
        (
            {"nodes": NODE_HEADER + f"1,{'a' * 100_001},x\n"},
            r"line 2 has more than the limit of 100,000 characters",
        ),
        ({"nodes": NODE_HEADER + f"1,{'a' * 200_000},x\n"}, r"line 2 has more than the limit of 100,000"),
        ({"nodes": NODE_HEADER + '1,"' + "a\n" * 1_100_000}, r"line 2: a cell is longer than the limit"),
        ({"nodes": NODE_HEADER + "1,a,x\n2,b,y\n3,c,y\u200b\n"}, r"line 4: the label .* looks like 'y'"),
        (
            {"nodes": NODE_HEADER + "1,a,x\n2,b,y\n3,c,z\n"},
            r"column 'label' holds 3 different labels for 3 nodes",
        ),
        (
            {"nodes": NODE_HEADER + '1,a,x\n2,"b,y\n3,c,x\n4,d",y\n'},
            r"line 3: a quote opens a cell that holds several",
        ),
        (
            {"nodes": "id,text,label,note\n1,a,x\n2,b, c,y\n3,d,y\n"},
            r"line 3: the row has more than the 3 cells",
        ),
        (
            {"nodes": "id,label,text,note\n1,x,a\n2,y,b, c\n3,y,d\n"},
            r"line 3: the row has more than the 3 cells",
        ),
        (
            {"nodes": NODE_HEADER + "1,a,x\n2,b,y\n3,c,\n4,d, e,\n"},
            r"line 5: the row has more than the 3 cells",
        ),
        ({"class_labels": "NA"}, r"has no label 'NA', which class_labels names"),
        ({"nodes": "a" * 3_000_000}, r"line 1 is longer than the limit"),
        (
            {"nodes": format_csv(NODES).replace("test", "val")},
            r"nodes.csv: .* no labelled node in the test set",
        ),
        ({"nodes": format_csv(NODES).replace("test", "tset")}, r"line 5: the split 'tset'"),
        ({"nodes": format_csv(NODES).encode("cp1252")}, r"nodes.csv is not utf-8 text"),
        ({"nodes": format_csv(NODES).encode("utf-16")}, r"nodes.csv is not utf-8 text"),
        ({"suffix": ".csv.gz"}, r"cannot read .*Not a gzipped file"),
        ({"suffix": ".parquet"}, r"cannot read .*parquet"),
        ({"suffix": ".jsonl"}, r"nodes.jsonl, line 1: expected one JSON object"),
        ({"suffix": ".jsonl", "nodes": '{"id":1,"text":"a"}'}, r"no column 'label'"),
        ({"suffix": ".jsonl", "nodes": '{"id":1,"text":"a","label":[1]}'}, r"line 1: label holds a list"),
        (
            {"suffix": ".jsonl", "nodes": r'{"id":1,"text":"\ud83d","label":1}'},
            r"line 1: text holds the lone surrogate U\+D83D at index 0",
        ),
        ({"nodes": NODE_HEADER + "1,a,Theory\n2,b,Ｔheory.\n"}, r"line 3: the label .* looks like 'Theory'"),
        ({"suffix": ".xlsx"}, r"graph has no nodes.csv"),
        ({"split_column": "fold"}, r"no column 'fold'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_load_with_invalid_input_raises_with_location(options, message):
    with pytest.raises(DataError, match=message):
        load_graph(**options)


@pytest.mark.parametrize(
    ("limit_name", "table_name"), [("MAX_NODE_COUNT", "nodes"), ("MAX_EDGE_COUNT", "edges")]
)
def test_load_above_count_limit_raises_before_parsing_last_row(monkeypatch, limit_name, table_name):
    monkeypatch.setattr(limits, limit_name, 3)
    with pytest.raises(DataError, match=f"{table_name}.csv.* more than the limit of 3 {table_name}"):
        load_graph(edges=format_csv(EDGES + EDGES[1:] * 20) + '"broken')


def test_run_on_unsplit_directory_with_singleton_class_succeeds(cli, tiny_encoder):
    columns = create_synthetic_columns(text=True)
    labels = ["rare", *columns["labels"][1:]]
    nodes = format_csv([NODES[0][:3], *zip(columns["ids"], columns["texts"], labels, strict=True)])
    load_graph(nodes, format_csv([EDGES[0], *([f"n{u}", f"n{v}"] for u, v in columns["edges"])]))
    target = f"gcn:epochs=5,encoder={tiny_encoder}"
    status, stdout, stderr = cli(
        "run", "--dataset", "graph/", "--target", target, "--attack", "random", "--seeds", 1
    )
    assert status == 0
    assert stdout.startswith("graph,")
    assert "4 classes" in stderr
    assert "repeated edges dropped" in stderr
    assert '"copy_of":"n' in next(Path("runs").glob("*.perturbation.json")).read_text()


def test_run_with_missing_directory_prints_error(cli):
    _, _, stderr = cli("run", "--dataset", "no/such")
    assert (
        stderr
        == "error: no/such is not a directory; pass the directory that contains nodes.csv and edges.csv\n"
    )


def test_load_cora_directory_matches_built_in_cora(real_data):
    path = Path(os.environ["GRAPHTEXTACK_DATA"]).with_name("graphs") / "cora"
    if not path.exists():
        pytest.skip("there is no graphs/cora next to the data directory")
    data = DirectoryDataset(path=str(path)).load()
    assert sorted(data.graph.degrees) == sorted(Cora().load().graph.degrees)
    assert list(map(len, data.given_split)) == [140, 500, 1000]


def test_load_unquoted_tsv_preserves_quotation_marks():
    texts = ['"Open quote', "middle", 'a screen of 27"', '"Quoted" start']
    rows = "".join(f"{row}\t{text}\t{'xy'[row % 2]}\n" for row, text in enumerate(texts))
    data = load_graph("id\ttext\tlabel\n" + rows, "source\ttarget\n0\t1\n", ".tsv")
    assert data.graph.texts == tuple(texts)


def test_load_with_omitted_last_cell_gives_same_graph():
    assert load_graph(format_csv(NODES).replace("no label,,", "no label,")).digest == load_graph().digest


@pytest.mark.parametrize("layout", ["range index", "part files", "hive partitions"])
def test_load_with_any_parquet_layout_gives_same_graph(layout):
    nodes = pd.DataFrame({"id": range(5, 11), "text": list("abcdef"), "label": list("xyxyxy")})
    expected_digest = load_graph(nodes.to_csv(index=False), "source,target\n5,10\n").digest
    Path("graph/nodes.csv").unlink()
    path = Path("graph/nodes.parquet")
    indexed_nodes = nodes.drop(columns="id").set_index(pd.RangeIndex(5, 11, name="id"))
    if layout == "range index":
        indexed_nodes.to_parquet(path)
    elif layout == "part files":
        path.mkdir()
        indexed_nodes.iloc[:2].to_parquet(path / "part.0.parquet")
        indexed_nodes.iloc[2:].to_parquet(path / "part.1.parquet")
        (path / "_SUCCESS").touch()
    else:
        nodes.to_parquet(path, partition_cols=["label"], index=False)
    assert DirectoryDataset(path="graph").load().digest == expected_digest


@pytest.mark.parametrize("variant", ["gzip", "Parquet"])
@pytest.mark.parametrize(
    ("limit_name", "message"),
    [("MAX_TOTAL_TEXT_LENGTH", "text in total"), ("MAX_FILE_LENGTH", "uncompressed")],
)
def test_load_above_size_limit_raises(monkeypatch, variant, limit_name, message):
    monkeypatch.setattr(limits, limit_name, 5000)
    suffix, serialize_rows = FILE_VARIANTS[variant]
    nodes = [*NODES, *([f"n{row}", "x" * 1000 + str(row), "a", ""] for row in range(10))]
    with pytest.raises(DataError, match=f"nodes.* limit of 5,000 .*{message}"):
        load_graph(serialize_rows(nodes), serialize_rows(EDGES), suffix)
