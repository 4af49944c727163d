"""The attack that reads an injection from a file."""

import gzip
from pathlib import Path

import numpy as np
import pytest

from factories import create_test_context, run_attack
from graphtextack.attacks.injection.stored import StoredInjection
from graphtextack.benchmark import HarnessError
from graphtextack.benchmark.conformance.synthetic_graph import create_synthetic_columns
from plugins import run_grid

NODE_COUNT = 150
EDGES = np.array([[150, 150, 151], [4, 9, 120]])


@pytest.fixture(scope="module")
def context():
    return create_test_context(create_synthetic_columns() | {"ids": list(map(str, range(NODE_COUNT)))})


def read_arrays(context, **arrays):
    np.savez("attack.npz", **{"features": context.graph.x[:2], "edges": EDGES} | arrays)
    return run_attack(context, StoredInjection(path="attack.npz"), threat_model="grb").perturbation


@pytest.mark.parametrize("edges", [EDGES, EDGES[::-1], np.hstack([EDGES, EDGES[::-1]]).astype(np.int32)])
def test_archive_edges_in_any_direction_link_the_nodes_with_these_ids(context, edges):
    nodes = read_arrays(context, edges=edges).nodes
    assert [{context.split.ids[index] for index in node.neighbours} for node in nodes] == [
        {"4", "9"},
        {"120"},
    ]
    np.testing.assert_array_equal([node.features for node in nodes], context.graph.x[:2])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"edges": EDGES.T}, r"shape \(2, edges\)"),
        ({"edges": EDGES + 0.5}, "must be integers"),
        ({"edges": [[1], [2]]}, r"the edge \(1, 2\) must join"),
        ({"edges": [[152], [2]]}, r"the edge \(2, 152\) must join"),
        ({"features": np.zeros(4)}, "`features` must have the shape"),
        ({"features": np.array([[{}]], object)}, "allow_pickle=False"),
    ],
)
def test_invalid_archive_raises_with_the_cause(context, arrays, message):
    with pytest.raises(HarnessError, match=f"path=attack.npz: .*{message}"):
        read_arrays(context, **arrays)


@pytest.mark.parametrize(("name", "compress"), [("copy.json", bytes), ("copy.json.gz", gzip.compress)])
def test_stored_perturbation_gets_the_score_of_its_run(name, compress):
    original = run_grid(attack="afgsm", budget=0.2)
    (path,) = Path("runs").glob("*.perturbation.json")
    Path(name).write_bytes(compress(path.read_bytes()))

    stored = run_grid(attack=f"stored:path={name}", budget=0.2)

    assert stored.accuracy.item() == original.accuracy.item() < original.clean_accuracy.item()


def test_edited_file_is_scored_again(context):
    Path("attack.json").write_text('{"nodes": []}')
    assert run_grid(attack="stored:path=attack.json").nodes_added.item() == 0
    Path("attack.json").write_text('{"flips": []}')
    assert "it contains flips" in run_grid(attack="stored:path=attack.json").reason.item()
