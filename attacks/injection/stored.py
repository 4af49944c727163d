"""An injection that was made elsewhere, read from a file."""

from __future__ import annotations

import gzip
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from graphtextack.benchmark import Injection, InjectionAttack, InjectionBudget, NewNode, View
from graphtextack.benchmark.runtime.errors import DataError
from graphtextack.benchmark.store.perturbations import PerturbationCodec

_MAX_FILE_BYTE_COUNT = 2**28


class StoredInjection(InjectionAttack):
    """Scores the injection in the file `path`, which must be within the run's budget.

    The file is a perturbation of this package (`.json` or `.json.gz`), or an `.npz` archive with the arrays
    `features`, of shape (new_node_count, feature_count), and `edges`, of shape (2, edge_count). In `edges`, an
    original node is its id, which must be an integer below the number of nodes N, and new node i is N + i.
    """

    name = "stored"
    access = ("node_ids",)

    path: str

    def input_files(self) -> Sequence[Path]:
        return [Path(self.path).expanduser()]

    def run(self, view: View, budget: InjectionBudget, rng: np.random.Generator) -> Injection:
        """Return the injection in the file, with its node ids converted to the indices of `view.graph`."""
        (path,) = self.input_files()
        codec = PerturbationCodec(view.node_ids, view.graph.texts)
        try:
            if path.suffix.lower() == ".npz":
                return _read_arrays(path, codec, view.graph.num_nodes)
            return _read_json(path, codec)
        except (OSError, EOFError, ValueError, zipfile.BadZipFile, DataError) as error:
            raise DataError(f"cannot use path={self.path}: {error}") from error


def _read_json(path: Path, codec: PerturbationCodec) -> Injection:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        content = file.read(_MAX_FILE_BYTE_COUNT + 1)
    _check_size(len(content))
    perturbation = codec.deserialize_perturbation(content.decode("utf-8-sig"))
    if not isinstance(perturbation, Injection):
        raise DataError(f"it contains {perturbation.json_key}, and not new nodes")
    return perturbation


def _read_arrays(path: Path, codec: PerturbationCodec, original_count: int) -> Injection:
    with zipfile.ZipFile(path) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()))
    with np.load(path, allow_pickle=False) as arrays:
        if not {"features", "edges"} <= set(arrays):
            raise DataError(f"it must have the arrays `features` and `edges`, got {sorted(arrays)}")
        features = arrays["features"]
        edges = arrays["edges"]
    if features.ndim != 2:
        raise DataError(f"`features` must have the shape (new nodes, features), got {features.shape}")
    neighbours: list[list[int]] = [[] for _ in features]
    for original_id, new_id in _normalize_edges(edges, original_count, len(features)):
        try:
            neighbours[new_id - original_count].append(codec.decode_node(str(original_id)))
        except KeyError:
            raise DataError(f"`edges` has the node {original_id}, which is no id in the data set") from None
    return Injection(NewNode(nodes, features=row) for nodes, row in zip(neighbours, features, strict=True))


def _normalize_edges(edges: np.ndarray, original_count: int, new_count: int) -> list[list[int]]:
    """Return the distinct pairs (original node, new node) in `edges`, which may list both directions."""
    if edges.ndim != 2 or len(edges) != 2 or edges.dtype.kind not in "iu":
        raise DataError(
            f"`edges` must be integers of the shape (2, edges), got {edges.dtype} of {edges.shape}"
        )
    pairs: list[list[int]] = np.unique(np.sort(edges.T, axis=1), axis=0).tolist()
    for lower, upper in pairs:
        if not 0 <= lower < original_count <= upper < original_count + new_count:
            raise DataError(
                f"the edge ({lower}, {upper}) must join an original node, 0 to {original_count - 1}, "
                f"and a new node, {original_count} to {original_count + new_count - 1}"
            )
    return pairs


def _check_size(byte_count: int) -> None:
    if byte_count > _MAX_FILE_BYTE_COUNT:
        raise DataError(f"it has more than the limit of {_MAX_FILE_BYTE_COUNT:,} bytes, uncompressed")
