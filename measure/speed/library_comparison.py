"""Built-in attacks against their implementations in DeepRobust and TextAttack."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from graphtextack.attacks.common.bag_of_words import STOP_WORDS, WORD_PATTERN
from graphtextack.attacks.injection.nettack import Nettack, PowerLaw, compute_flip_scores
from graphtextack.attacks.surrogate import Surrogate
from graphtextack.attacks.text.bert_attack import BERTAttack
from graphtextack.attacks.text.textattack import create_model_wrapper, import_textattack
from graphtextack.benchmark import Graph, TextBudget, TextEdit, TextEdits
from graphtextack.benchmark.contracts.budget import QUERIES_PER_TEXT, WORD_SHARE
from graphtextack.benchmark.graphs.arrays import Floats
from graphtextack.benchmark.graphs.dynamic_graph import DynamicGraph
from graphtextack.benchmark.nn.gcn import GCNModel
from graphtextack.benchmark.scoring.attack_execution import create_view, draw_budget, execute_validated_attack
from graphtextack.benchmark.scoring.context import EvaluationContext
from graphtextack.benchmark.scoring.torch_victim import require_torch_victim
from measure import textattack_offline
from measure.deeprobust import run_reference_nettack
from measure.reference import PygGCN
from measure.speed.results import SpeedComparison
from measure.speed.timing import TimedCall, measure_median_seconds
from measure.speed.workload import BUDGET_RATE, create_benchmark_context

_FLIP_COUNT = 6
# The threshold of Nettack's power-law test, which is also DeepRobust's default.
_LIKELIHOOD_RATIO_CUTOFF = 0.004
_TEXT_COUNT = 6
_TEXT_STRIDE = 4
# TextAttack takes minutes on a word with more tokens.
_MAX_TOKENS_PER_WORD = 3


def measure_nettack() -> Iterator[SpeedComparison]:
    """Compare a Nettack step with DeepRobust's: test and score every flip at a target, and apply the best."""
    context = create_benchmark_context("cora")
    view = create_view(context, Nettack.access, draw_budget(context, Nettack(), BUDGET_RATE))
    surrogate = Surrogate.fit_linear(view)
    target = int(context.split.test_nodes[0])
    node_logits = surrogate.node_logits.astype(np.float64)
    # The difference between two flip counts excludes DeepRobust's set-up.
    total_seconds = measure_median_seconds(partial(run_reference_nettack, surrogate, target, 1 + _FLIP_COUNT))
    setup_seconds = measure_median_seconds(partial(run_reference_nettack, surrogate, target, 1))
    seconds = measure_median_seconds(
        partial(_apply_best_flips, context.graph, node_logits, target, surrogate.labels[target])
    )
    yield SpeedComparison(
        operation="Nettack per flip, Cora",
        seconds=seconds / _FLIP_COUNT,
        baseline="DeepRobust, without its set-up",
        baseline_seconds=(total_seconds - setup_seconds) / _FLIP_COUNT,
    )


def _apply_best_flips(graph: Graph, node_logits: Floats, target: int, label: int) -> None:
    """Greedily flip `_FLIP_COUNT` edges of `target` in a copy of `graph`, to reduce the margin of `label`."""
    dynamic_graph = DynamicGraph(graph, 0)
    other_nodes = np.delete(np.arange(graph.num_nodes), target)
    scratch_buffer = np.zeros(graph.num_nodes)
    power_law = PowerLaw(dynamic_graph.weighted_degrees)
    initial_statistics = power_law.statistics.copy()
    for _ in range(_FLIP_COUNT):
        degrees = dynamic_graph.weighted_degrees
        likelihood_ratios = power_law.compute_likelihood_ratios(
            initial_statistics, degrees[target], degrees[other_nodes]
        )
        candidates = other_nodes[likelihood_ratios < _LIKELIHOOD_RATIO_CUTOFF]
        margins = compute_flip_scores(
            dynamic_graph.rows, node_logits, target, candidates, label, scratch_buffer
        )
        best_node = candidates[margins.argmin()]
        weight = 0.0 if best_node in dynamic_graph.get_neighbours(target) else 1.0
        dynamic_graph.set_edge_weight(target, best_node, weight)


def measure_bert_attack() -> Iterator[SpeedComparison]:
    """Compare BERT-Attack with TextAttack's.

    Both have the same victim, masked language model, 8 candidates per word, stop words, and limits on changed
    words and on queries.
    """
    textattack_offline.prepare_offline_environment()
    textattack = import_textattack()
    context = create_benchmark_context("scipy-docs")
    attack = BERTAttack(candidates=8)
    texts = context.graph.texts
    assert texts
    clean_probabilities = context.get_clean_victim().predict_probabilities(context.graph)
    budget = TextBudget(_select_text_nodes(context, clean_probabilities), texts)
    shortest_text_node = int(np.argmin([len(text) for text in texts]))
    execute_validated_attack(context, attack, replace(budget, nodes=(shortest_text_node,)))  # Warm-up.
    result = execute_validated_attack(context, attack, budget)
    assert isinstance(result.perturbation, TextEdits)
    baseline_edits, baseline_seconds = _time_textattack(
        textattack, context, attack, budget, clean_probabilities
    )
    flip_count = _count_flips(context, result.perturbation.edits, clean_probabilities)
    baseline_flip_count = _count_flips(context, baseline_edits, clean_probabilities)
    yield SpeedComparison(
        operation="BERT-Attack per text, `scipy-docs`",
        seconds=result.seconds / _TEXT_COUNT,
        baseline="TextAttack",
        baseline_seconds=baseline_seconds / _TEXT_COUNT,
        note=f"flipped {flip_count} of {_TEXT_COUNT} against {baseline_flip_count}",
    )


def _select_text_nodes(context: EvaluationContext, clean_probabilities: Floats) -> tuple[int, ...]:
    """Return `_TEXT_COUNT` low-confidence nodes, since few others can be flipped through their text alone."""
    assert context.graph.texts and context.encoder
    tokenizer = context.encoder.module.tokenizer
    eligible_nodes = []
    for node in np.argsort(clean_probabilities.max(1)).tolist():
        words = WORD_PATTERN.findall(context.graph.texts[node])
        if all(len(tokenizer.tokenize(word)) <= _MAX_TOKENS_PER_WORD for word in words):
            eligible_nodes.append(node)
    return tuple(sorted(eligible_nodes[::_TEXT_STRIDE][:_TEXT_COUNT]))


def _count_flips(context: EvaluationContext, edits: Iterable[TextEdit], clean_probabilities: Floats) -> int:
    """Return how many of `edits`, each applied alone, change the predicted class of their node."""
    victim = context.get_clean_victim()
    flip_count = 0
    for edit in edits:
        perturbed_graph = TextEdits([edit]).apply(context.graph, context.encode_texts)
        attacked_class = victim.predict_probabilities(perturbed_graph)[edit.node].argmax()
        if attacked_class != clean_probabilities[edit.node].argmax():
            flip_count += 1
    return flip_count


class _TextAttackVictim:
    """The victim as TextAttack's users write one: `SentenceTransformer.encode`, then PyG's GCN.

    `node` is the node whose text the queries replace.
    """

    def __init__(self, context: EvaluationContext) -> None:
        from sentence_transformers import SentenceTransformer

        model = require_torch_victim(context.get_clean_victim()).model
        assert isinstance(model, GCNModel)
        self.node = 0
        self._encoder = SentenceTransformer(context.target.encoder, device="cpu")
        self._model = PygGCN.from_gcn_model(model)
        self._features = torch.tensor(context.graph.x)
        self._edge_index = torch.tensor(context.graph.edge_index)

    @torch.no_grad()
    def predict_probabilities(self, texts: list[str]) -> Any:
        """Return the probabilities of `node` with each of `texts`, as a tensor (texts, classes)."""
        embeddings = self._encoder.encode([f"query: {text}" for text in texts], convert_to_tensor=True)
        logits = []
        for embedding in embeddings:
            features = self._features.index_copy(0, torch.tensor([self.node]), embedding[None])
            logits.append(self._model(features, self._edge_index)[self.node])
        return torch.stack(logits).softmax(1)


def _time_textattack(
    textattack: Any,
    context: EvaluationContext,
    attack: BERTAttack,
    budget: TextBudget,
    clean_probabilities: Floats,
) -> TimedCall[list[TextEdit]]:
    """Attack the nodes of `budget` with the module `textattack`, and return its edits and their total time."""
    victim = _TextAttackVictim(context)
    baseline_attack = _build_textattack_attack(textattack, attack, victim.predict_probabilities)
    edits = []
    start_time = time.perf_counter()
    for node in budget.nodes:
        victim.node = node
        baseline_attack.clear_cache()
        result = baseline_attack.attack(budget.texts[node], int(clean_probabilities[node].argmax()))
        edits.append(TextEdit(node, result.perturbed_result.attacked_text.text))
    return TimedCall(edits, time.perf_counter() - start_time)


def _build_textattack_attack(textattack: Any, attack: BERTAttack, predict: Callable[[list[str]], Any]) -> Any:
    """Return TextAttack's equivalent of `attack`, against the victim `predict`."""
    goal_function = textattack.goal_functions.UntargetedClassification(
        create_model_wrapper(textattack, predict), query_budget=QUERIES_PER_TEXT
    )
    constraints = [
        textattack.constraints.pre_transformation.RepeatModification(),
        textattack.constraints.pre_transformation.StopwordModification(STOP_WORDS),
        textattack.constraints.overlap.MaxWordsPerturbed(max_percent=WORD_SHARE),
    ]
    transformation = textattack.transformations.WordSwapMaskedLM(
        "bert-attack", attack.model, max_candidates=attack.candidates
    )
    search_method = textattack.search_methods.GreedyWordSwapWIR("unk")
    return textattack.Attack(goal_function, constraints, transformation, search_method)
