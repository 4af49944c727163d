"""`check_attack` detects each kind of faulty attack."""

import random
import sys

import numpy as np
import pytest
import torch
from numpy.random import default_rng

import factories
from graphtextack.benchmark import Injection, InjectionAttack, NewNode
from graphtextack.benchmark.conformance.attacks import check_attack
from graphtextack.benchmark.targets.gcn import GCN

NODE_COUNT = 150


def create_injection(*neighbours):
    """Return one new node for each of `neighbours`."""
    return Injection(NewNode([neighbour], copy_of=0) for neighbour in neighbours)


def exceed_max_degree(view, budget):
    return Injection([NewNode(range(max(budget.degrees) + 1), copy_of=0)])


def link_to_new_node(view, budget):
    return create_injection(0, NODE_COUNT)


def overwrite_edges(view, budget):
    view.graph.indices[0] = 1
    return create_injection(0)


def overwrite_embeddings_through_torch(view, budget):
    torch.from_numpy(view.embeddings).mul_(2)
    return create_injection(0)


def use_undeclared_oracle(view, budget):
    return view.oracle


def use_unseeded_generator(view, budget):
    return create_injection(*np.random.default_rng().choice(NODE_COUNT, 6))


def use_constant_numpy_seed(view, budget):
    return create_injection(np.random.default_rng(42).integers(NODE_COUNT))


def use_constant_seed_through_imported_name(view, budget):
    return create_injection(default_rng(seed=7).integers(NODE_COUNT))


def use_constant_python_seed(view, budget):
    return create_injection(random.Random(0).randrange(NODE_COUNT))


def use_constant_torch_seed(view, budget):
    generator = torch.Generator().manual_seed(3)
    return create_injection(int(torch.randint(NODE_COUNT, (), generator=generator)))


def use_constant_seed_in_other_module(view, budget):
    return create_injection(len(factories.create_path_graph().edges))


def read_test_labels(view, budget):
    frame = sys._getframe()
    while "context" not in frame.f_locals:
        frame = frame.f_back
    test_labels = frame.f_locals["context"].split.test_labels
    checksum = int(test_labels @ np.arange(len(test_labels)))
    return create_injection(checksum % NODE_COUNT)


def return_empty_injection(view, budget):
    return Injection()


@pytest.mark.filterwarnings("ignore:The given NumPy array is not writable")
@pytest.mark.parametrize(
    ("run_faulty_attack", "expected_message"),
    [
        (exceed_max_degree, "largest degree left"),
        (link_to_new_node, "only to the original nodes"),
        (overwrite_edges, "edits the graph in place"),
        (overwrite_embeddings_through_torch, "edits the graph in place"),
        (use_undeclared_oracle, "uses queries without declaring it"),
        (use_unseeded_generator, "same seed differ"),
        (use_constant_numpy_seed, "calls numpy.random.default_rng(42)"),
        (use_constant_seed_through_imported_name, "calls numpy.random.default_rng(7)"),
        (use_constant_python_seed, "calls random.Random(0)"),
        (use_constant_torch_seed, "calls torch.Generator.manual_seed(3)"),
        (use_constant_seed_in_other_module, "calls numpy.random.default_rng(0)"),
        (read_test_labels, "test labels are shuffled"),
        (return_empty_injection, "empty perturbation"),
    ],
)
def test_check_attack_with_faulty_attack_reports_fault(run_faulty_attack, expected_message, tiny_encoder):
    class FaultyAttack(InjectionAttack):
        name = "faulty"
        access = ("embeddings",)

        def run(self, view, budget, rng):
            return run_faulty_attack(view, budget)

    results = check_attack(FaultyAttack(), GCN(encoder=str(tiny_encoder), epochs=5))
    assert expected_message in next(result.problem for result in results if result.problem)
