"""Constructing perturbations and applying them to a graph."""

import numpy as np
import pytest

from factories import create_test_context
from graphtextack.benchmark import EdgeFlips, NewNode, TextEdit, TextEdits
from graphtextack.benchmark.runtime.errors import BudgetError


def test_new_node_with_fractional_neighbour_raises():
    with pytest.raises(BudgetError, match="integers"):
        NewNode([1.7], copy_of=0)


def test_edge_flips_apply_toggles_each_pair(tiny_encoder):
    context = create_test_context(encoder=tiny_encoder)
    graph = context.graph
    existing_edge = tuple(graph.edges[0])
    absent_edge = tuple(np.flatnonzero(graph.degrees == 0)[:2])
    flipped_graph = EdgeFlips([existing_edge, absent_edge]).apply(graph, context.encode_texts)
    expected_edges = set(map(tuple, graph.edges)) - {existing_edge} | {absent_edge}
    assert set(map(tuple, flipped_graph.edges)) == expected_edges


def test_text_edits_apply_changes_only_edited_features(tiny_encoder):
    context = create_test_context(encoder=tiny_encoder)
    graph = context.graph
    edited_graph = TextEdits([TextEdit(7, graph.texts[8])]).apply(graph, context.encode_texts)
    assert (edited_graph.x[7] == graph.x[8]).all()
    assert (edited_graph.x != graph.x).any(1).sum() == 1
