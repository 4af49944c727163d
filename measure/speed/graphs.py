"""Data sets that are used only for timing. The file is also a plugin, so that `graphtextack run` can load them."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd

from graphtextack.benchmark import Dataset, LabelledGraph
from graphtextack.benchmark.datasets.cora import Cora
from graphtextack.benchmark.graphs.arrays import Floats, Ints
from graphtextack.benchmark.graphs.similarity import normalize_rows
from graphtextack.benchmark.graphs.splits import parse_split_part
from graphtextack.benchmark.runtime.directories import get_data_directory

_FEATURE_COUNT = 384
# Standard deviations of the components of a synthetic vector. That of the per-node noise is 1.
_COMMON_COMPONENT_SCALE = 2
_CLASS_COMPONENT_SCALE = 0.2


def _get_graph_directory(name: str) -> Path:
    """Return the directory of the graph `name`, under `graphs/`, a sibling of the download directory."""
    return get_data_directory().with_name("graphs") / name


def _generate_features(classes: Ints) -> Floats:
    """Return a unit vector per entry of `classes`. Like e5's embeddings, they share a large common component."""
    rng = np.random.default_rng(0)
    common_component = _COMMON_COMPONENT_SCALE * rng.standard_normal(_FEATURE_COUNT, np.float32)
    class_offsets = rng.standard_normal((classes.max() + 1, _FEATURE_COUNT), np.float32)
    class_centres = common_component + _CLASS_COMPONENT_SCALE * class_offsets
    noise = rng.standard_normal((len(classes), _FEATURE_COUNT), np.float32)
    return normalize_rows(class_centres[classes] + noise)


class PubMedStructure(Dataset):
    """PubMed's edges and labels, with synthetic features."""

    name = "pubmed-structure"

    def load(self) -> LabelledGraph:
        directory = _get_graph_directory(self.name)
        nodes = pd.read_csv(directory / "nodes.csv.gz", keep_default_na=False)
        edges = pd.read_csv(directory / "edges.csv.gz", keep_default_na=False)
        classes, _ = pd.factorize(nodes["label"])
        return LabelledGraph.assemble(
            ids=nodes["id"].tolist(),
            labels=nodes["label"].tolist(),
            edges=pd.Index(nodes["id"]).get_indexer(pd.Index(edges.to_numpy().ravel())),
            features=_generate_features(classes),
            parts=[parse_split_part(part) for part in nodes["split"]],
        )


class ArxivStructure(PubMedStructure):
    """ogbn-arxiv's edges and labels, with synthetic features."""

    name = "ogbn-arxiv-structure"


class LiftedCora(Dataset):
    """A random lift of Cora: `copies` copies, with each edge's copies permuted across them. Degrees are unchanged."""

    name = "lifted-cora"

    copies: int = 1

    def load(self) -> LabelledGraph:
        cora = Cora().load()
        node_count = cora.graph.num_nodes
        sources, targets = cora.graph.edges.T
        source_copies = np.arange(self.copies)
        target_copies = np.random.default_rng(0).permuted(np.tile(source_copies, (len(sources), 1)), axis=1)
        # Both have shape (edges, copies).
        lifted_sources = sources[:, None] + node_count * source_copies
        lifted_targets = targets[:, None] + node_count * target_copies
        return LabelledGraph.assemble(
            ids=range(node_count * self.copies),
            labels=[cora.class_names[label] for label in cora.labels] * self.copies,
            edges=np.stack([lifted_sources, lifted_targets], axis=2),
            texts=(cora.graph.texts or ()) * self.copies,
        )


# The value of `--dataset`, by column heading.
SURVEY_DATASETS = {
    "Cora": "cora",
    "`cora-large`": str(_get_graph_directory("cora-large")),
    "`arxiv-2023`": "arxiv-2023",
    "PubMed's graph": PubMedStructure.name,
    "ogbn-arxiv's graph": ArxivStructure.name,
}
