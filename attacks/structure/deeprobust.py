"""DeepRobust's DICE and Metattack (Li et al. 2020)."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from typing import Any

import numpy as np
import scipy.sparse
import torch
from pydantic import Field

from graphtextack.attacks.common.bag_of_words import predict_labels
from graphtextack.attacks.surrogate import center_features
from graphtextack.benchmark import EdgeFlips, FlipBudget, Graph, StructureAttack, Target, View
from graphtextack.benchmark.graphs.limits import get_dense_skip_reason
from graphtextack.benchmark.runtime.extras import import_deeprobust_defenses

_SURROGATE_WIDTH = 16


class DICE(StructureAttack):
    """DeepRobust's DICE: each flip removes an intra-class edge or adds an inter-class one, with equal probability.

    Waniek et al. 2018.

    Adaptation: classes are a bag-of-words surrogate's predictions, not the true labels.
    """

    name = "deeprobust-dice"
    extra = "deeprobust"

    def run(self, view: View, budget: FlipBudget, rng: np.random.Generator) -> EdgeFlips:
        """Return up to `budget.flips` flips of `view.graph`. DeepRobust uses the global generators, not `rng`."""
        attack = load_attack("global_attack", "dice").DICE()
        attack.attack(scipy.sparse.csr_matrix(view.graph.adjacency()), predict_labels(view), budget.flips)
        return _find_flips(view.graph, attack.modified_adj)


class Metattack(StructureAttack):
    """DeepRobust's Metattack: each flip follows the gradient through a surrogate's whole training. It is dense.

    Zügner and Günnemann 2019.

    Adaptations:
    - Embeddings are centred and scaled.
    - The labels of all nodes but the training nodes are the surrogate's predictions.
    - The power-law test is disabled, because DeepRobust's implementation fails with current versions of torch.

    Attributes:
        train_iters: The number of training steps that each meta-gradient is computed through.
        training_weight: The weight of the training nodes' loss. The scored nodes' loss has 1 minus this weight.
    """

    name = "deeprobust-metattack"
    access = ("embeddings",)
    extra = "deeprobust"

    train_iters: int = Field(100, ge=1)
    training_weight: float = Field(0.5, ge=0, le=1)

    def skip_reason(self, graph: Graph, target: Target) -> str | None:
        """Return a reason if `graph` is too large for a dense adjacency matrix. Any `target` is accepted."""
        return get_dense_skip_reason(graph.num_nodes)

    def run(self, view: View, budget: FlipBudget, rng: np.random.Generator) -> EdgeFlips:
        """Return up to `budget.flips` flips of `view.graph`. DeepRobust uses the global generators, not `rng`."""
        centred_embeddings = center_features(view.embeddings)
        mean_norm = np.linalg.norm(centred_embeddings, axis=1).mean()
        x = torch.tensor(centred_embeddings / (mean_norm or 1))
        adjacency = torch.tensor(view.graph.adjacency().toarray())
        train_nodes = view.train_nodes.copy()
        labels = torch.zeros(len(x), dtype=torch.int64)
        labels[train_nodes] = torch.tensor(view.train_labels)

        surrogate = import_deeprobust_defenses().GCN(
            x.shape[1], _SURROGATE_WIDTH, view.num_classes, with_relu=False, with_bias=False, device="cpu"
        )
        surrogate.fit(x, adjacency, labels, train_nodes)
        attack = load_attack("global_attack", "mettack").Metattack(
            surrogate, len(x), lambda_=self.training_weight, train_iters=self.train_iters
        )
        pseudo_labels = attack.self_training_label(labels, train_nodes)
        attack.attack(
            ori_features=x.numpy(),
            ori_adj=adjacency.numpy(),
            labels=pseudo_labels.numpy(),
            idx_train=train_nodes,
            idx_unlabeled=view.scored_nodes.copy(),
            n_perturbations=budget.flips,
            ll_constraint=False,
        )
        return _find_flips(view.graph, attack.modified_adj.numpy())


def load_attack(package: str, module: str) -> Any:
    """Import and return `deeprobust.graph.<package>.<module>`, without executing the `__init__` of `package`.

    That `__init__` imports torch-sparse, which `module` does not need. It is replaced by a package that exports
    only `BaseAttack`.
    """
    package_name = f"deeprobust.graph.{package}"
    if package_name not in sys.modules:
        spec = importlib.util.find_spec(package_name)
        assert spec is not None
        package_stub = importlib.util.module_from_spec(spec)
        sys.modules[package_name] = package_stub
        vars(package_stub)["BaseAttack"] = importlib.import_module(f"{package_name}.base_attack").BaseAttack
    return importlib.import_module(f"{package_name}.{module}")


def _find_flips(graph: Graph, modified_adjacency: Any) -> EdgeFlips:
    """Return the node pairs in which the dense or sparse matrix `modified_adjacency` differs from `graph`."""
    differences = scipy.sparse.csr_array(modified_adjacency) != graph.adjacency()
    return EdgeFlips(np.stack(scipy.sparse.triu(differences, k=1).nonzero(), axis=1))
