"""WTGIA: word-level text injection, with and without its language model."""

from __future__ import annotations

import numpy as np
from pydantic import Field

from graphtextack.attacks.common.bag_of_words import BagOfWords, truncate_text
from graphtextack.attacks.common.tdgia_edge_selection import EdgeRule, choose_edges, split_batches
from graphtextack.attacks.injection.wtgia.text_generation import TextGenerator, generate_texts_with_words
from graphtextack.attacks.injection.wtgia.word_selection import select_words
from graphtextack.attacks.surrogate import Surrogate
from graphtextack.benchmark import Graph, Injection, InjectionAttack, InjectionBudget, NewNode, View

_SURROGATE_HIDDEN_WIDTHS = (128, 128)
# The number of generated tokens is limited to what a text of the maximum length needs at this rate, plus a margin.
_MIN_CHARACTERS_PER_TOKEN = 3
_EXTRA_TOKEN_COUNT = 8


class WTGIAWords(InjectionAttack):
    """WTGIA without its language model: a new text is the list of the selected words.

    Lei et al. 2024, "Intruding with Words: Towards Understanding Graph Injection Attacks at the Text Level".
    Words are selected by the gradient of a GCN surrogate on a binary bag of words.

    Adaptations:
    - The words are written as a list. This is our variant; `wtgia` is the published method.
    - Of the original's rules for edges, `edges` offers TDGIA, ATDGIA and random.
    - Each gradient step selects a quarter as many words as the batch has nodes. The original sets that
      number per data set.

    Attributes:
        vocabulary: The number of words in the bag of words.
        density: The maximum fraction of the vocabulary in a new text. The default is the data set's mean.
        edges: The rule that scores the possible neighbours.
        batch_share: The fraction of the new nodes that is injected before the edge scores are recomputed.
    """

    name = "wtgia-words"
    needs_text = True
    surrogate = True

    vocabulary: int = Field(500, ge=1)
    density: float | None = Field(None, gt=0, le=1)
    edges: EdgeRule = "atdgia"
    batch_share: float = Field(0.2, gt=0, le=1)

    def run(self, view: View, budget: InjectionBudget, rng: np.random.Generator) -> Injection:
        """Return a node for each degree of `budget` against the scored nodes of `view`, drawing from `rng`."""
        bag_of_words = BagOfWords.from_texts(view.graph.texts, self.vocabulary)
        vocabulary = bag_of_words.vocabulary
        surrogate = Surrogate.fit_gcn(view, bag_of_words.features, _SURROGATE_HIDDEN_WIDTHS)
        density = self.density or bag_of_words.features.mean()
        max_word_count = max(1, int(density * len(vocabulary)))

        graph = surrogate.graph
        neighbour_lists = []
        for degrees in split_batches(budget.degrees, self.batch_share):
            batch_neighbours = choose_edges(self.edges, surrogate, graph, view.scored_nodes, degrees, rng)
            first_new_node = graph.num_nodes
            graph = _append_empty_nodes(graph, batch_neighbours)
            new_features = select_words(surrogate, graph, len(degrees), view.scored_nodes, max_word_count)
            graph = graph.with_features(np.concatenate([graph.x[:first_new_node], new_features]))
            neighbour_lists += batch_neighbours

        word_lists = [
            [vocabulary[index] for index in np.flatnonzero(row)] for row in graph.x[view.graph.num_nodes :]
        ]
        texts = self.create_texts(word_lists, vocabulary, budget.text_length or 0, view.device)
        return Injection(
            NewNode(neighbours, text=text) for neighbours, text in zip(neighbour_lists, texts, strict=True)
        )

    def create_texts(
        self, word_lists: list[list[str]], vocabulary: list[str], max_text_length: int, device: str
    ) -> list[str]:
        """Return each of `word_lists` joined into a text of at most `max_text_length` characters.

        Only the override in `WTGIA` uses `vocabulary` and `device`.
        """
        return [truncate_text(" ".join(words), max_text_length) for words in word_lists]


class WTGIA(WTGIAWords):
    """Selects words by a bag-of-words surrogate's gradient, and has a language model write a text with them.

    Lei et al. 2024; see `wtgia-words` for the selection of words and edges.

    Adaptations:
    - The model is SmolLM2-1.7B-Instruct, which is open, needs no account and runs on a CPU. The original uses
      Llama-3-8B.
    - The prompt lists no classes, because the attacker does not have their names.
    - A text is truncated to the length of the data set's longest text.

    Attributes:
        model: The Hugging Face name or the directory of any instruction-tuned model.
        rounds: The maximum number of correction rounds, each of which names the words missing from a draft.
        masking: Whether to prevent the model from writing the vocabulary's other words.
        max_tokens: The maximum number of tokens in a reply.
    """

    name = "wtgia"

    model: str = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
    rounds: int = Field(3, ge=0)
    masking: bool = True
    max_tokens: int = Field(512, ge=1)

    def pretrained(self) -> tuple[str, ...]:
        """Return the name of the language model."""
        return (self.model,)

    def create_texts(
        self, word_lists: list[list[str]], vocabulary: list[str], max_text_length: int, device: str
    ) -> list[str]:
        """Generate, on `device`, a text of at most `max_text_length` characters for each of `word_lists`.

        With `masking`, a text avoids the words of `vocabulary` that are not in its list.
        """
        max_token_count = min(
            self.max_tokens, max_text_length // _MIN_CHARACTERS_PER_TOKEN + _EXTRA_TOKEN_COUNT
        )
        generator = TextGenerator(self.model, device, max_token_count)
        masked_vocabulary = vocabulary if self.masking else []
        return generate_texts_with_words(
            generator.generate_replies, word_lists, masked_vocabulary, max_text_length, self.rounds
        )


def _append_empty_nodes(graph: Graph, neighbour_lists: list[list[int]]) -> Graph:
    """Return `graph` with a new node for each of `neighbour_lists`, whose features are all zero."""
    edges = [
        (graph.num_nodes + index, neighbour)
        for index, neighbours in enumerate(neighbour_lists)
        for neighbour in neighbours
    ]
    return graph.append_nodes(np.zeros((len(neighbour_lists), graph.x.shape[1]), np.float32), edges)
