"""The objective of `adaptive-pgd`: a smooth estimate of the number of correct predictions that are lost."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy.sparse
import torch

from graphtextack.attacks.injection.adaptive_pgd.forward import FullForward
from graphtextack.attacks.injection.adaptive_pgd.influence import InfluenceModel
from graphtextack.attacks.injection.adaptive_pgd.layout import Layout
from graphtextack.benchmark.graphs.arrays import Floats
from graphtextack.benchmark.nn.sparse import to_tensor

# Logits are measured in units of the median clean margin, so that scaling them does not mask the gradient.
_MIN_LOGIT_UNIT = 1e-12
# The factor on the clean logits in the softmax that estimates a node's true class.
_LABEL_SHARPNESS = 3.0
# The slope of the sigmoid by which injections are compared.
_COMPARISON_SLOPE = 12.0
_MIN_INFLUENCE = 1e-12


class Smoothing(NamedTuple):
    """The parameters of one evaluation of the objective.

    Attributes:
        slope: The slope of the sigmoid that turns a margin into a soft count of flips.
        guidance: The bonus, per unit of influence, of a layout's target classes in the choice of a node's wrong class.
        edge_reward: The coefficient of the defense's log weights of the new edges.
    """

    slope: float = _COMPARISON_SLOPE
    guidance: float = 0.0
    edge_reward: float = 0.0


class FlipObjective:
    """The victim's clean predictions, and the value of changing them. No true label is used.

    Args:
        forward: The victim's forward pass.
        overshoot: How far below zero a margin must be to count as half a flip, in median clean margins.

    Attributes:
        influence_model: The linear estimate of the effect of new edges.
        predicted_classes: The clean prediction for each node of the graph.
        labels: The clean prediction for each scored node.
        clean_logits: The scored nodes' clean logits, in units of `logit_unit`, which is their median margin.
        flip_values: Shape (scored_count, class_count). The expected loss of accuracy if a node moves to a class.
    """

    def __init__(self, forward: FullForward, overshoot: float = 0.0) -> None:
        self._overshoot = overshoot
        self.forward = forward
        self.influence_model = InfluenceModel(forward.graph, forward.scored_nodes)
        all_logits = forward.compute_clean_logits()
        self.predicted_classes = all_logits.argmax(1).cpu().numpy()
        logits = all_logits[to_tensor(forward.scored_nodes, forward.device)]
        self.labels = logits.argmax(1)
        top_logits = logits.topk(2).values
        self.logit_unit = max(float((top_logits[:, 0] - top_logits[:, 1]).median()), _MIN_LOGIT_UNIT)
        self.clean_logits = logits / self.logit_unit
        probabilities = (_LABEL_SHARPNESS * self.clean_logits).softmax(1)
        self.flip_values = probabilities.amax(1, keepdim=True) - probabilities

    def compute_gaps(self, logits: torch.Tensor) -> torch.Tensor:
        """Return the lead in `logits` of a node's label over each class, plus the overshoot; infinity for the label."""
        label_index = self.labels[:, None]
        gaps = logits.gather(1, label_index) - logits + self._overshoot
        return gaps.scatter(1, label_index, torch.inf)

    def compute_node_values(
        self, logits: torch.Tensor, slope: float, class_bonuses: torch.Tensor | float = 0.0
    ) -> torch.Tensor:
        """Return each scored node's soft flip, by a sigmoid of `slope`, times the value of that flip.

        The flip is towards the wrong class with the largest sum of `logits` and `class_bonuses`.
        """
        gaps = self.compute_gaps(logits)
        wrong_classes = (gaps.detach() - class_bonuses).argmin(1, keepdim=True)
        soft_flips = torch.sigmoid(-slope * gaps.gather(1, wrong_classes))
        return (self.flip_values.gather(1, wrong_classes) * soft_flips)[:, 0]


class LayoutObjective:
    """`objective` as a function of the new nodes' vectors, for the edges of `layout`."""

    def __init__(self, objective: FlipObjective, layout: Layout) -> None:
        self.layout = layout
        self._objective = objective
        forward = objective.forward
        self._compute_raw_logits = forward.create_logits_function(layout)
        self._compute_log_weights = (
            forward.create_log_weight_function(layout) if forward.has_edge_weights else None
        )
        influence = objective.influence_model.compute_node_influence(layout)
        class_indicators = np.eye(objective.flip_values.shape[1], dtype=np.float32)[layout.target_classes]
        self._class_influence = to_tensor(influence.T @ class_indicators, forward.device)
        self._shares = influence @ scipy.sparse.diags_array(1 / (influence.sum(0) + _MIN_INFLUENCE))

    def compute_logits(self, vectors: torch.Tensor) -> torch.Tensor:
        """Return the scored nodes' logits, in units of the median clean margin, for the new nodes' `vectors`."""
        return self._compute_raw_logits(vectors) / self._objective.logit_unit

    def compute_node_values(self, vectors: torch.Tensor, smoothing: Smoothing) -> torch.Tensor:
        """Return each scored node's term of the objective for `vectors` under `smoothing`."""
        class_bonuses = smoothing.guidance * self._class_influence
        return self._objective.compute_node_values(
            self.compute_logits(vectors), smoothing.slope, class_bonuses
        )

    def compute_edge_reward(self, vectors: torch.Tensor, smoothing: Smoothing) -> torch.Tensor:
        """Return the term that keeps a gradient on the edges that the defense prunes, for `vectors` and `smoothing`."""
        if self._compute_log_weights is None or not smoothing.edge_reward:
            return vectors.new_zeros(())
        return smoothing.edge_reward * self._compute_log_weights(vectors).sum()

    def compute_value(self, vectors: torch.Tensor, smoothing: Smoothing) -> torch.Tensor:
        """Return the scalar to maximise, for `vectors` under `smoothing`."""
        node_values = self.compute_node_values(vectors, smoothing)
        return node_values.sum() + self.compute_edge_reward(vectors, smoothing)

    def attribute_values(self, node_values: torch.Tensor) -> Floats:
        """Return each new node's part of the scored nodes' `node_values`, in proportion to its influence."""
        return self._shares @ node_values.detach().cpu().numpy()

    def estimate_strength(self, logits: torch.Tensor) -> float:
        """Return the least-squares decrease of a gap per unit of influence, from the clean logits to `logits`."""
        objective = self._objective
        decreases = objective.compute_gaps(objective.clean_logits) - objective.compute_gaps(logits)
        is_wrong_class = decreases.isfinite()
        influence = self._class_influence[is_wrong_class]
        covariance = (influence * decreases[is_wrong_class]).sum()
        return float(covariance / (influence.square().sum() + _MIN_INFLUENCE))
