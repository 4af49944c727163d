from factories import create_test_context, run_attack


def collect_endpoint_degrees(context, attack):
    injection = run_attack(context, attack, 1.0).perturbation
    endpoints = [neighbour for node in injection.nodes for neighbour in node.neighbours]
    return context.graph.degrees[endpoints]


def test_preferential_links_to_higher_degrees_than_random():
    context = create_test_context()
    preferential_degrees = collect_endpoint_degrees(context, "preferential")
    uniform_degrees = collect_endpoint_degrees(context, "random")
    assert len(preferential_degrees) == len(uniform_degrees)
    assert preferential_degrees.min() > 0
    assert uniform_degrees.min() == 0
    assert preferential_degrees.mean() > 1.15 * context.graph.degrees.mean() > uniform_degrees.mean()
