"""Properties of all attacks that optimise feature vectors."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from vector_problems import create_vector_inputs, run_seeded_attack

from factories import create_test_context, measure_evasion_drop, run_attack
from graphtextack.attacks.injection.agia import AGIA
from graphtextack.attacks.injection.pgd import PGD
from graphtextack.attacks.injection.speit import SPEIT
from graphtextack.attacks.injection.tdgia import TDGIA
from graphtextack.benchmark import Injection, NewNode
from graphtextack.benchmark.conformance.synthetic_graph import create_synthetic_columns
from graphtextack.benchmark.contracts.feature_space import UnitSphere

THREAT_MODEL = "vector:node_count=20,degree=10"
ATTACKS = [
    PGD(step_count=100, step_size=0.05),
    SPEIT(step_count=100, step_size=0.05),
    AGIA(step_count=100, step_size=0.05),
    TDGIA(batch_share=0.5),
]
parametrize_attacks = pytest.mark.parametrize("attack", ATTACKS, ids=lambda attack: attack.name)


@pytest.fixture(scope="module")
def context():
    return create_test_context(create_synthetic_columns(300))


def compute_mean_edge_cosine(graph, neighbour_lists, vectors):
    cosines = [
        torch.cosine_similarity(vector[None], torch.tensor(graph.x[list(neighbours)]))
        for neighbours, vector in zip(neighbour_lists, vectors, strict=True)
    ]
    return torch.cat(cosines).mean()


@parametrize_attacks
def test_attack_outperforms_random_vertices_of_box_on_same_edges(attack, context):
    injection = run_attack(context, attack, threat_model=THREAT_MODEL).perturbation
    rng = np.random.default_rng(0)
    bounds = [context.graph.x.min(), context.graph.x.max()]
    baseline = Injection(
        NewNode(node.neighbours, features=rng.choice(bounds, len(node.features))) for node in injection.nodes
    )
    assert measure_evasion_drop(context, injection) > measure_evasion_drop(context, baseline) + 10


@parametrize_attacks
def test_attack_with_hao_raises_similarity_to_neighbours(attack):
    view, budget = create_vector_inputs()
    plain_result = run_seeded_attack(attack, view, budget)
    hao_result = run_seeded_attack(attack.model_copy(update={"hao": 1}), view, budget)
    plain_cosine = compute_mean_edge_cosine(view.graph, *plain_result)
    assert compute_mean_edge_cosine(view.graph, *hao_result) > plain_cosine + 0.2


@parametrize_attacks
def test_attack_on_unit_sphere_returns_unit_vectors_with_unequal_magnitudes(attack):
    view, budget = create_vector_inputs()
    _, vectors = run_seeded_attack(attack, view, replace(budget, feature_space=UnitSphere(12)))
    torch.testing.assert_close(vectors.norm(dim=1), torch.ones(len(vectors)))
    assert vectors.abs().std(dim=1).min() > 0.1
