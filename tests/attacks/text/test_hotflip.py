import numpy as np
import pytest
import torch

from factories import create_test_context, run_attack
from graphtextack.attacks.common.bag_of_words import WORD_PATTERN
from graphtextack.attacks.text.hotflip import TokenSwapScorer, create_node_classifier
from graphtextack.attacks.text.search import replace_spans
from graphtextack.benchmark.conformance.synthetic_graph import TOPICS

TOPIC_WORDS = np.ravel(list(TOPICS.values()))


def list_single_swap_texts(text):
    """Return every text that results from replacing one word of `text` by a topic word."""
    return [
        replace_spans(text, {word.span(): replacement})
        for word in WORD_PATTERN.finditer(text)
        for replacement in TOPIC_WORDS
    ]


def test_propose_swaps_first_proposal_ranks_among_best_of_all_swaps(tiny_encoder):
    context = create_test_context(encoder=tiny_encoder)
    graph = context.graph
    victim = context.get_clean_victim()
    clean_probabilities = victim.predict_probabilities(graph)
    scorer = TokenSwapScorer(context.encoder, min_similarity=-1)
    relative_ranks = []
    for node in range(6):
        text = graph.texts[node]
        label = clean_probabilities[node].argmax()
        classifier = create_node_classifier(victim.model, graph, graph.adjacency(), node)

        probabilities, (swap,) = scorer.propose_swaps(text, {}, classifier, label, max_swaps=1)

        np.testing.assert_allclose(probabilities, clean_probabilities[node], atol=1e-5)
        vectors = torch.tensor(
            context.encoder.encode_uncached([replace_spans(text, swap), *list_single_swap_texts(text)])
        )
        confidences = np.array([classifier(vector[None]).softmax(0)[label].item() for vector in vectors])
        relative_ranks.append(np.mean(confidences[1:] < confidences[0]))
    assert np.mean(relative_ranks) < 0.1, "a random swap has a mean relative rank of 0.5"


@pytest.mark.parametrize("target", ["gcn", "ofa"])
def test_hotflip_with_gradient_access_lowers_confidence(tiny_encoder, target):
    context = create_test_context(target=f"{target}:width=16,epochs=40", encoder=tiny_encoder)
    victim = context.get_clean_victim()
    clean_probabilities = victim.predict_probabilities(context.graph)
    for attack in ("hotflip", "hotflip:beam=3"):
        result = run_attack(context, attack, 0.007)

        (edit,) = result.perturbation.edits
        label = clean_probabilities[edit.node].argmax()
        perturbed_graph = result.perturbation.apply(context.graph, context.encode_texts)
        probabilities = victim.predict_probabilities(perturbed_graph)
        assert probabilities[edit.node, label] < clean_probabilities[edit.node, label], attack
        assert result.access_used == ("gradients",), attack
