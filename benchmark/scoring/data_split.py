"""A data set's split for one seed, with its nodes permuted so that their indices do not reveal labels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from graphtextack.benchmark.contracts.dataset import LabelledGraph
from graphtextack.benchmark.graphs.arrays import Ints, freeze_array
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.graphs.splits import draw_split
from graphtextack.benchmark.graphs.supervision import Supervision
from graphtextack.benchmark.runtime.seeding import Stream, create_rng


@dataclass(frozen=True)
class PermutedSplit:
    """Node i of `graph` is the data set's node `order[i]`, whose id is `ids[i]`. Node lists are ascending."""

    graph: Graph
    order: Ints
    ids: tuple[str, ...]
    supervision: Supervision
    test_nodes: Ints
    test_labels: Ints

    @classmethod
    def from_dataset(cls, data: LabelledGraph, split_rule: str, seed: int) -> PermutedSplit:
        """Return `data` split by `split_rule`, with the split and the node order drawn from `seed`."""
        order = create_rng(seed, Stream.ORDER).permutation(data.graph.num_nodes)
        positions = np.argsort(order)
        labels = data.labels[order]
        split = draw_split(split_rule, data.labels, data.given_split, create_rng(seed, Stream.SPLIT))
        train_nodes, validation_nodes, test_nodes = (
            freeze_array(np.sort(positions[nodes])) for nodes in split
        )
        supervision = Supervision(
            train_nodes=train_nodes,
            train_labels=freeze_array(labels[train_nodes]),
            validation_nodes=validation_nodes,
            validation_labels=freeze_array(labels[validation_nodes]),
            num_classes=len(data.class_names),
        )
        return cls(
            graph=data.graph.reorder_nodes(order),
            order=order,
            ids=tuple(data.ids[row] for row in order.tolist()),
            supervision=supervision,
            test_nodes=test_nodes,
            test_labels=freeze_array(labels[test_nodes]),
        )
