"""A plot of the subgraph around the changes of one run."""

from __future__ import annotations

import io
import math
import warnings
from pathlib import Path

import networkx as nx
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Colormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.typing import ColorType

from graphtextack.benchmark.graphs.arrays import Floats
from graphtextack.benchmark.runtime.errors import ConfigError
from graphtextack.benchmark.runtime.files import write_atomically
from graphtextack.benchmark.runtime.terminal import sanitize_line
from graphtextack.benchmark.scoring.explanation import RunExplanation
from graphtextack.leaderboard.explanation.text import sort_flipped_first

_MAX_NODES_PER_CHANGE = 12
_MAX_NEIGHBOURS_PER_NODE = 3
_MAX_TITLE_LENGTH = 110
_MAX_CLASS_NAME_LENGTH = 40
# The distance between the centres of connected components. Each is laid out in [-1, 1] on both axes.
_COMPONENT_SPACING = 2.3
_FLIPPED_OUTLINE_WIDTH = 3
_ATTACK_COLOR = "black"
_UNCHANGED_EDGE_COLOR = "#bbbbbb"


def save_explanation_plot(explanation: RunExplanation, max_change_count: int, path: Path) -> None:
    """Plot the `max_change_count` changes of `explanation` with the most nearby flips, and write it to `path`.

    A node's fill colour is its predicted class after the attack. A flipped node is outlined in the colour of its
    class before the attack. Injected nodes are stars, and removed edges are dotted.

    Raises:
        ConfigError: If the suffix of `path` is not .png, .svg or .pdf.
    """
    image_format = path.suffix.lower().removeprefix(".")
    if image_format not in ("png", "svg", "pdf"):
        raise ConfigError(f"picture must be a path that ends in .png, .svg or .pdf, got {path}")
    figure = _create_figure(explanation, max_change_count)
    buffer = io.BytesIO()
    # Matplotlib warns about each glyph that its font lacks.
    with warnings.catch_warnings(action="ignore"):
        figure.savefig(buffer, format=image_format, dpi=110)
    write_atomically(path, buffer.getvalue())


def _create_figure(explanation: RunExplanation, max_change_count: int) -> Figure:
    subgraph = _build_subgraph(explanation, _select_nodes(explanation, max_change_count))
    positions = _compute_layout(subgraph)
    colormap = colormaps["tab10" if len(explanation.class_names) <= 10 else "tab20"]
    figure = Figure(figsize=(11, 8), layout="constrained")
    axes = figure.add_subplot()
    _draw_edges(axes, subgraph, positions)
    drawn_classes = _draw_nodes(axes, explanation, positions, colormap)
    _add_legend(figure, explanation.class_names, drawn_classes, colormap)
    run_name = sanitize_line(str(explanation.record.config))[:_MAX_TITLE_LENGTH]
    axes.set_title(f"{run_name}, {explanation.setting}", parse_math=False)
    axes.set_axis_off()
    return figure


def _select_nodes(explanation: RunExplanation, max_change_count: int) -> set[int]:
    """Return the top changes' injected and affected nodes, and some neighbours. Flipped nodes have priority."""
    clean_graph = explanation.clean_graph
    is_flipped = explanation.is_flipped
    injected_node_count = explanation.perturbed_graph.num_nodes - clean_graph.num_nodes
    nodes = set()
    for change_index, affected_nodes in explanation.select_top_changes(max_change_count):
        if change_index < injected_node_count:
            nodes.add(clean_graph.num_nodes + change_index)
        for node in sort_flipped_first(affected_nodes, is_flipped)[:_MAX_NODES_PER_CHANGE]:
            neighbours = sort_flipped_first(clean_graph.neighbours(node).tolist(), is_flipped)
            nodes.add(node)
            nodes.update(neighbours[:_MAX_NEIGHBOURS_PER_NODE])
    return nodes


def _build_subgraph(explanation: RunExplanation, nodes: set[int]) -> nx.Graph[int]:
    """Return the union of the clean and the perturbed subgraph on `nodes`, with flags for changed edges."""
    clean_graph = explanation.clean_graph
    subgraph: nx.Graph[int] = nx.empty_graph(sorted(nodes))
    for node in sorted(nodes):
        is_injected = node >= clean_graph.num_nodes
        clean_neighbours = set() if is_injected else set(clean_graph.neighbours(node).tolist())
        perturbed_neighbours = set(explanation.perturbed_graph.neighbours(node).tolist())
        for neighbour in sorted((clean_neighbours | perturbed_neighbours) & nodes):
            subgraph.add_edge(
                node,
                neighbour,
                is_added=neighbour not in clean_neighbours,
                is_removed=neighbour not in perturbed_neighbours,
            )
    return subgraph


def _compute_layout(subgraph: nx.Graph[int]) -> dict[int, Floats]:
    """Return the (x, y) of each node. The connected components fill a square grid, largest first."""
    components = sorted(nx.connected_components(subgraph), key=len, reverse=True)
    column_count = math.ceil(math.sqrt(len(components)))
    positions = {}
    for index, component in enumerate(components):
        row, column = divmod(index, column_count)
        offset = _COMPONENT_SPACING * np.array([column, -row])
        for node, position in nx.kamada_kawai_layout(subgraph.subgraph(component)).items():
            positions[node] = position + offset
    return positions


def _draw_edges(axes: Axes, subgraph: nx.Graph[int], positions: dict[int, Floats]) -> None:
    for source, target, flags in subgraph.edges(data=True):
        x_values, y_values = zip(positions[source], positions[target], strict=True)
        color = _ATTACK_COLOR if flags["is_added"] or flags["is_removed"] else _UNCHANGED_EDGE_COLOR
        line_style = ":" if flags["is_removed"] else "-"
        axes.plot(x_values, y_values, color=color, linestyle=line_style, linewidth=1, zorder=1)


def _draw_nodes(
    axes: Axes, explanation: RunExplanation, positions: dict[int, Floats], colormap: Colormap
) -> list[int]:
    """Draw the nodes in `positions`, and return the sorted classes whose colours are used."""
    clean_node_count = explanation.clean_graph.num_nodes
    is_flipped = explanation.is_flipped
    drawn_classes = set()
    for node, (x, y) in positions.items():
        if node >= clean_node_count:
            _draw_injected_node(axes, x, y, node - clean_node_count)
            continue
        fill_class = int(explanation.attacked_classes[node])
        outline_class = int(explanation.clean_classes[node]) if is_flipped[node] else fill_class
        axes.scatter(
            x,
            y,
            s=170 if is_flipped[node] else 30,
            color=_get_class_color(colormap, fill_class),
            edgecolor=_get_class_color(colormap, outline_class),
            linewidth=_FLIPPED_OUTLINE_WIDTH if is_flipped[node] else 0,
            zorder=2,
        )
        drawn_classes |= {fill_class, outline_class}
    return sorted(drawn_classes)


def _draw_injected_node(axes: Axes, x: float, y: float, change_index: int) -> None:
    axes.scatter(x, y, s=200, marker="*", color=_ATTACK_COLOR, zorder=3)
    axes.annotate(
        f"new {change_index}",
        (x, y),
        xytext=(6, 6),
        textcoords="offset points",
        fontsize=8,
        color=_ATTACK_COLOR,
    )


def _add_legend(
    figure: Figure, class_names: tuple[str, ...], drawn_classes: list[int], colormap: Colormap
) -> None:
    handles = []
    labels = []
    for class_index in drawn_classes:
        handles.append(
            Line2D([], [], marker="o", linestyle="", color=_get_class_color(colormap, class_index))
        )
        labels.append(sanitize_line(class_names[class_index])[:_MAX_CLASS_NAME_LENGTH])
    flipped_handle = Line2D(
        [],
        [],
        marker="o",
        linestyle="",
        color="#555555",
        markerfacecolor="#cccccc",
        markeredgewidth=_FLIPPED_OUTLINE_WIDTH,
        markersize=12,
    )
    handles += [flipped_handle, Line2D([], [], color=_ATTACK_COLOR)]
    labels += ["flipped; ring: class before", "the attack's edges"]
    legend = figure.legend(handles, labels, loc="outside right upper", frameon=False, title="predicted class")
    # Class names come from the data set, and may contain `$`.
    for text in legend.get_texts():
        text.set_parse_math(False)


def _get_class_color(colormap: Colormap, class_index: int) -> ColorType:
    return colormap(class_index % colormap.N)
