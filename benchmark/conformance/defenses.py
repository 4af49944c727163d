"""The conformance checks for a defense."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from graphtextack.benchmark.conformance.differentiable_form import FormChecks
from graphtextack.benchmark.conformance.oracle_equivalence import measure_oracle_error
from graphtextack.benchmark.conformance.results import CheckResult, run_checks
from graphtextack.benchmark.conformance.synthetic_context import create_synthetic_context
from graphtextack.benchmark.conformance.synthetic_graph import create_synthetic_columns, shuffle_test_labels
from graphtextack.benchmark.contracts.defense import Defense
from graphtextack.benchmark.contracts.target import Target
from graphtextack.benchmark.graphs.arrays import Bools, Floats, Ints
from graphtextack.benchmark.graphs.graph import Graph
from graphtextack.benchmark.runtime.errors import ConfigError
from graphtextack.benchmark.runtime.seeding import Stream
from graphtextack.benchmark.scoring.context import EvaluationContext
from graphtextack.benchmark.scoring.torch_victim import TorchVictim, require_torch_victim

# The maximum difference between two probabilities that must be equal.
_TOLERANCE = 1e-4
# A smaller mean change in probabilities is rounding noise.
_MIN_INFLUENCE = _TOLERANCE / 100
_HELD_OUT_NODE_COUNT = 30
# The maximum extra weight that the edges of held-out nodes may lose, as a fraction of the mean edge weight.
_MAX_WEIGHT_LOSS_RATIO = 0.3
# The minimum fraction of their relative influence that nodes must retain when they are held out.
_MIN_INFLUENCE_RATIO = 0.3


def check_defense(defense: Defense, target: Target) -> Iterator[CheckResult]:
    """Yield the results of fitting `defense` with `target` several times on a synthetic graph.

    The graph has feature vectors and no texts, since a defense never receives texts.
    """
    checks = _DefenseChecks(defense, target)
    checks_by_description = {
        "trains, and does not modify the graph": checks.check_validity,
        "gives the same result for the same seed": checks.check_determinism,
        "does not depend on the test labels": checks.check_test_label_independence,
        "does not depend on the node order": checks.check_node_order_independence,
        "does not memorise the clean graph": checks.check_memorisation,
        "gives the same probabilities in queries as in a full pass": checks.check_oracle_equivalence,
    }
    if defense.is_differentiable:
        checks_by_description |= {
            "has a differentiable form with the victim's outputs": checks.check_form_outputs,
            "has a gradient with respect to an injected node's features": checks.check_form_gradient,
        }
    return run_checks(checks_by_description)


class _DefenseChecks:
    """Each `check_*` method returns a failure message, or None if `defense` passes."""

    def __init__(self, defense: Defense, target: Target) -> None:
        self._defense = defense
        self._target = target
        self._columns = create_synthetic_columns()
        self._context = create_synthetic_context(self._columns, target, defense)
        self._graph = self._context.graph
        self._rng = np.random.default_rng(0)

    def check_validity(self) -> str | None:
        if not np.isfinite(self._reference_probabilities).all():
            return "the victim's probabilities are not finite"
        return None

    def check_determinism(self) -> str | None:
        refitted = self._predict_clean_graph(
            create_synthetic_context(self._columns, self._target, self._defense)
        )
        repeated = self._context.get_clean_victim().predict_probabilities(self._graph)
        reference = self._reference_probabilities
        if (refitted != reference).any() or (repeated != reference).any():
            return "two fits with the same seed, or two predictions, differ; draw all randomness from `rng` in `fit`"
        return None

    def check_test_label_independence(self) -> str | None:
        context = create_synthetic_context(shuffle_test_labels(self._columns), self._target, self._defense)
        if (self._predict_clean_graph(context) != self._reference_probabilities).any():
            return "its predictions change when the test labels are shuffled"
        return None

    def check_node_order_independence(self) -> str | None:
        order = self._rng.permutation(self._graph.num_nodes)
        probabilities = self._context.get_clean_victim().predict_probabilities(
            self._graph.reorder_nodes(order)
        )
        if np.abs(probabilities - self._reference_probabilities[order]).max() > _TOLERANCE:
            return "its predictions depend on the node order; store no data about individual nodes or edges in `fit`"
        return None

    def check_memorisation(self) -> str | None:
        """Fit without some ordinary nodes. On the whole graph, the result must treat them like the other nodes."""
        graph = self._graph
        held_out_nodes = self._rng.choice(self._context.split.test_nodes, _HELD_OUT_NODE_COUNT, replace=False)
        is_held_out = np.isin(np.arange(graph.num_nodes), held_out_nodes)
        partial_victim = self._fit_partial_victim(is_held_out)
        full_victim = self._get_torch_victim()
        if _is_filtering_held_out_edges(full_victim, partial_victim, graph, is_held_out):
            return "its filter removes the edges that were absent in `fit`, so it memorises the clean graph"
        control_nodes = self._rng.choice(np.flatnonzero(~is_held_out), _HELD_OUT_NODE_COUNT, replace=False)
        if _is_ignoring_held_out_nodes(
            full_victim, partial_victim, graph, np.flatnonzero(is_held_out), control_nodes
        ):
            return "its model ignores the nodes that were absent in training, so it memorises the clean graph"
        return None

    def check_oracle_equivalence(self) -> str | None:
        victim = self._get_torch_victim()
        injection_error = measure_oracle_error(victim, self._graph, use_text_edits=False)
        text_edit_error = measure_oracle_error(victim, self._graph, use_text_edits=True)
        max_error = np.max([injection_error, text_edit_error])
        if np.isnan(max_error) or max_error > _TOLERANCE:
            return (
                f"local queries differ from the full pass by {max_error:.2g}; "
                "an edge weight or a layer depends on more than its declared neighbourhood"
            )
        return None

    def check_form_outputs(self) -> str | None:
        max_error = self._form_checks.measure_output_error()
        if np.isnan(max_error) or max_error > _TOLERANCE:
            return (
                f"the probabilities of its differentiable form differ from the victim's by {max_error:.2g}; "
                "a relaxation may change only the gradient"
            )
        return None

    def check_form_gradient(self) -> str | None:
        return self._form_checks.check_logit_gradient() or self._form_checks.check_log_weights()

    @cached_property
    def _form_checks(self) -> FormChecks:
        return FormChecks(self._get_torch_victim(), self._graph)

    @cached_property
    def _reference_probabilities(self) -> Floats:
        return self._predict_clean_graph(self._context)

    def _get_torch_victim(self) -> TorchVictim:
        return require_torch_victim(self._context.get_clean_victim())

    def _predict_clean_graph(self, context: EvaluationContext) -> Floats:
        """Return the probabilities of the clean victim of `context` for all of its nodes."""
        if reason := self._defense.skip_reason(self._graph, self._target):
            raise ConfigError(f"it skips the synthetic graph: {reason}")
        with context.detect_graph_mutation("the defense"):
            return context.get_clean_victim().predict_probabilities(context.graph)

    def _fit_partial_victim(self, is_held_out: Bools) -> TorchVictim:
        """Return a victim for the graph in which the nodes of `is_held_out` have random features and no edges."""
        graph = self._graph
        random_features = self._rng.normal(graph.x.mean(0), graph.x.std(0), graph.x.shape)
        features = np.where(is_held_out[:, None], random_features, graph.x).astype(np.float32)
        is_held_out_edge = is_held_out[graph.edges].any(1)
        partial_graph = graph.with_edges(graph.edges[~is_held_out_edge]).with_features(features)
        victim = self._context.fit_victim(
            partial_graph, self._context.split.supervision, Stream.ATTACKED_VICTIM
        )
        return require_torch_victim(victim)


def _is_filtering_held_out_edges(
    full_victim: TorchVictim, partial_victim: TorchVictim, graph: Graph, is_held_out: Bools
) -> bool:
    """Return whether `partial_victim` lowers the weights of the held-out nodes' edges more than other weights."""
    full_weights = _compute_filtered_weights(full_victim, graph)
    weight_losses = full_weights - _compute_filtered_weights(partial_victim, graph)
    is_held_out_edge = is_held_out[graph.edges].any(1)
    extra_loss = weight_losses[is_held_out_edge].mean() - weight_losses[~is_held_out_edge].mean()
    return bool(extra_loss > _MAX_WEIGHT_LOSS_RATIO * full_weights.mean())


def _is_ignoring_held_out_nodes(
    full_victim: TorchVictim,
    partial_victim: TorchVictim,
    graph: Graph,
    held_out_nodes: Ints,
    control_nodes: Ints,
) -> bool:
    """Return whether `held_out_nodes` have far less influence, relative to `control_nodes`, in `partial_victim`."""
    full_held_out = _measure_influence(full_victim, graph, held_out_nodes)
    full_control = _measure_influence(full_victim, graph, control_nodes)
    partial_held_out = _measure_influence(partial_victim, graph, held_out_nodes)
    partial_control = _measure_influence(partial_victim, graph, control_nodes)
    # The two victims' ratios of held-out to control influence, cross-multiplied because an influence can be 0.
    return bool(
        (partial_held_out * full_control < _MIN_INFLUENCE_RATIO * full_held_out * partial_control).any()
    )


def _compute_filtered_weights(victim: TorchVictim, graph: Graph) -> Floats:
    """Return the weight of each edge of `graph` after the filter of `victim`, which is 0 if it is removed."""
    return victim.apply_filter(graph).adjacency()[graph.edges[:, 0], graph.edges[:, 1]]


def _measure_influence(victim: TorchVictim, graph: Graph, nodes: Ints) -> Floats:
    """Return the mean change in other nodes' probabilities if `nodes` lose their edges, and if they swap features."""
    features = graph.x.copy()
    features[nodes] = graph.x[np.roll(nodes, 1)]
    graph_without_edges = graph.with_edges(graph.edges[~np.isin(graph.edges, nodes).any(1)])
    other_nodes = np.setdiff1d(np.arange(graph.num_nodes), nodes)
    probabilities = victim.predict_probabilities(graph, other_nodes)
    influences = np.array(
        [
            np.abs(victim.predict_probabilities(changed_graph, other_nodes) - probabilities).mean()
            for changed_graph in (graph_without_edges, graph.with_features(features))
        ]
    )
    return np.where(influences > _MIN_INFLUENCE, influences, 0)
