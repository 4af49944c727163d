import numpy as np

from factories import create_test_context, create_view_and_budget
from graphtextack.attacks.common import surrogate_evaluator
from graphtextack.attacks.injection.pso import PSO
from graphtextack.attacks.surrogate import Surrogate
from graphtextack.benchmark import Injection, NewNode
from graphtextack.benchmark.conformance.synthetic_graph import create_synthetic_columns
from graphtextack.benchmark.nn.inference import predict_probabilities


def measure_with_full_pass(surrogate, new_nodes, scored_nodes):
    """Return the number of errors on `scored_nodes`, and the negated total probability of their labels."""
    graph = Injection(new_nodes).apply(surrogate.graph, None)
    probabilities = predict_probabilities(surrogate.model, graph, scored_nodes)
    labels = surrogate.labels[scored_nodes]
    error_count = (probabilities.argmax(1) != labels).sum()
    return np.array([error_count, -probabilities[range(len(labels)), labels].sum()])


def test_error_increase_after_commit_equals_full_pass(monkeypatch):
    monkeypatch.setattr(surrogate_evaluator, "MAX_THIRD_HOP_DEGREE", 1000)
    view, _ = create_view_and_budget(create_test_context(create_synthetic_columns(300)), PSO(), 0.2)
    surrogate = Surrogate.fit_gcn(view, view.embeddings)
    evaluator = surrogate_evaluator.SurrogateEvaluator(view, surrogate, 1)
    committed_node = NewNode([4, 5], copy_of=9)
    evaluator.commit(np.array(committed_node.neighbours), committed_node.copy_of)
    candidate_neighbours = np.random.default_rng(0).permutation(300)[:150].reshape(5, 30)

    baseline = measure_with_full_pass(surrogate, [committed_node], view.scored_nodes)
    expected = []
    for neighbours in candidate_neighbours:
        new_nodes = [committed_node, NewNode(neighbours, copy_of=2)]
        expected.append(measure_with_full_pass(surrogate, new_nodes, view.scored_nodes) - baseline)
    actual = evaluator.compute_error_increase(candidate_neighbours, 2)
    np.testing.assert_allclose(np.transpose(actual), expected, atol=1e-3)
