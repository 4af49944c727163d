"""DeepRobust's Nettack on this project's linear surrogate, as a reference for tests and timings."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse
import torch

from graphtextack.attacks.structure.deeprobust import load_attack
from graphtextack.attacks.surrogate import Surrogate


def run_reference_nettack(surrogate: Surrogate, target: int, flip_count: int) -> Any:
    """Return DeepRobust's `Nettack` object after `flip_count` flips against the node `target` of `surrogate`.

    It receives XW as its features and identity matrices as its weights, which saves it a dense product.
    """
    node_logits = surrogate.node_logits.astype(np.float64)
    class_count = node_logits.shape[1]
    identity_layer = SimpleNamespace(weight=torch.eye(class_count, dtype=torch.float64))
    model = SimpleNamespace(
        gc1=identity_layer, gc2=identity_layer, nclass=class_count, nfeat=class_count, hidden_sizes=[]
    )
    attack = load_attack("targeted_attack", "nettack").Nettack(model, surrogate.graph.num_nodes)
    features = scipy.sparse.csr_matrix(node_logits)
    adjacency = scipy.sparse.csr_matrix(surrogate.graph.adjacency(), dtype=np.float64)
    attack.attack(features, adjacency, surrogate.labels, target, flip_count, verbose=False)
    return attack
