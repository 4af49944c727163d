"""An adapter that runs any black-box attack of the TextAttack library as a text attack."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from graphtextack.attacks.common.bag_of_words import STOP_WORDS
from graphtextack.attacks.text.search import (
    TextQuery,
    TextSearchState,
    collect_best_edits,
    create_search_states,
    execute_queries,
)
from graphtextack.benchmark import Oracle, TextAttack, TextBudget, TextEdits, View
from graphtextack.benchmark.graphs.arrays import Floats
from graphtextack.benchmark.runtime import progress
from graphtextack.benchmark.runtime.errors import ConfigError
from graphtextack.benchmark.runtime.suggestions import format_unknown_name_error

_DEFAULT_RECIPE = "DeepWordBugGao2018"


class TextAttackBridge(TextAttack):
    """A TextAttack recipe, or one of its transformations with a search method, against a node's prediction.

    Morris et al. 2020. The values are TextAttack's class names: `recipe=DeepWordBugGao2018`, which is the
    default, or `transformation=WordSwapQWERTY,search=GreedyWordSwapWIR`. The second form changes no stop word
    and no word twice. The budget is added as a constraint. If the prediction does not flip, the search's best
    candidate is kept.

    Attributes:
        recipe: A class in `textattack.attack_recipes`. It cannot be combined with `transformation`.
        transformation: A class in `textattack.transformations`.
        search: A class in `textattack.search_methods`. It requires `transformation`.
    """

    name = "textattack"
    access = ("queries",)
    extra = "textattack"

    recipe: str | None = None
    transformation: str | None = None
    search: str = "GreedyWordSwapWIR"

    @model_validator(mode="after")
    def _validate_parameters(self) -> Self:
        if self.recipe and self.transformation:
            raise ValueError(
                "recipe and transformation are mutually exclusive, "
                f"got recipe={self.recipe} and transformation={self.transformation}"
            )
        if "search" in self.model_fields_set and not self.transformation:
            raise ValueError(f"search={self.search} requires the parameter transformation")
        return self

    def run(self, view: View, budget: TextBudget, rng: np.random.Generator) -> TextEdits:
        """Return TextAttack's edit for each node of `budget`, by the oracle of `view`.

        TextAttack uses the global generators, not `rng`.

        Raises:
            ConfigError: A class name is unknown, or the attack is not an untargeted black-box attack.
        """
        library = import_textattack()
        states = create_search_states(view, budget)
        callbacks = _NodeCallbacks(view.oracle, states[0])
        attack = self._create_attack(library, create_model_wrapper(library, callbacks.query_texts))
        attack.constraints.append(_create_constraint(library, callbacks.is_within_budget))
        with progress.track_progress("texts", len(states)) as advance:
            for state in states:
                callbacks.state = state
                _attack_text(library, attack, state)
                advance(1)
        return collect_best_edits(states)

    def _create_attack(self, library: ModuleType, model_wrapper: Any) -> Any:
        """Return the `textattack.Attack` on `model_wrapper` that the parameters select."""
        goal_class = library.goal_functions.UntargetedClassification
        if self.transformation:
            transformation_class = _find_subclass(
                library.transformations, "Transformation", "transformation", self.transformation
            )
            search_class = _find_subclass(library.search_methods, "SearchMethod", "search", self.search)
            constraints = [
                library.constraints.pre_transformation.RepeatModification(),
                library.constraints.pre_transformation.StopwordModification(STOP_WORDS),
            ]
            attack = library.Attack(
                goal_class(model_wrapper), constraints, transformation_class(), search_class()
            )
        else:
            recipe_name = self.recipe or _DEFAULT_RECIPE
            recipe_class = _find_subclass(library.attack_recipes, "AttackRecipe", "recipe", recipe_name)
            attack = recipe_class.build(model_wrapper)
        if not attack.is_black_box or not isinstance(attack.goal_function, goal_class):
            raise ConfigError(f"{self.label} is not a black-box attack on an untargeted classification")
        return attack


@dataclass
class _NodeCallbacks:
    """The functions that TextAttack calls during a search. `state` is that of the node currently under attack."""

    oracle: Oracle
    state: TextSearchState

    def query_texts(self, texts: list[str]) -> Floats:
        """Return the node's class probabilities with each of `texts`, as a writable array."""
        # TextAttack's probes cannot be distinguished from its candidates, so only its result is recorded.
        (probabilities,) = execute_queries(self.oracle, [(self.state, TextQuery(texts, is_probe=True))])
        return np.array(probabilities)

    def is_within_budget(self, text: str) -> bool:
        """Return whether the budget allows `text` as the node's new text."""
        return self.state.is_within_budget(text)


def import_textattack() -> ModuleType:
    """Import and return `textattack`, and restore the environment variables that the import changes.

    If TA_CACHE_DIR is set, the import redirects the caches of other libraries to that directory.
    """
    # This module reads the variables once, on import, so it must be imported before they change.
    importlib.import_module("huggingface_hub.constants")
    original_environment = os.environ.copy()
    try:
        return importlib.import_module("textattack")
    finally:
        for name in os.environ.keys() - original_environment.keys():
            del os.environ[name]
        os.environ.update(original_environment)


def create_model_wrapper(library: ModuleType, predict_texts: Callable[[list[str]], Any]) -> Any:
    """Return a `ModelWrapper` of the TextAttack module `library` that calls `predict_texts`.

    `predict_texts` maps a list of texts to class probabilities of shape (texts, classes).
    """
    members = {"model": predict_texts, "__call__": lambda self, texts: predict_texts(list(texts))}
    wrapper_class = type("Victim", (library.models.wrappers.ModelWrapper,), members)
    return wrapper_class()


def _attack_text(library: ModuleType, attack: Any, state: TextSearchState) -> None:
    """Run `attack` on the text of `state`, unless it has no words, and record the result in `state`."""
    if not library.shared.AttackedText(state.text).words:
        return
    attack.goal_function.query_budget = state.remaining_queries
    # TextAttack's caches are keyed by text, and two nodes can have the same text.
    attack.clear_cache()
    result = attack.attack(state.text, state.label).perturbed_result
    state.record_candidate(result.attacked_text.text, np.asarray(result.raw_output))


def _create_constraint(library: ModuleType, is_allowed: Callable[[str], bool]) -> Any:
    """Return a TextAttack `Constraint` that accepts a candidate if `is_allowed` is true for its text."""

    def check_constraint(self: Any, candidate: Any, reference: Any) -> bool:
        return is_allowed(candidate.text)

    members = {"_check_constraint": check_constraint}
    constraint_class = type("WithinBudget", (library.constraints.Constraint,), members)
    return constraint_class(compare_against_original=True)


def _find_subclass(module: ModuleType, base_name: str, parameter: str, class_name: str) -> Any:
    """Return the class `class_name` of `module`, which must be a proper subclass of its class `base_name`.

    Raises:
        ConfigError: There is no such class. The message reports `class_name` as the value of `parameter`.
    """
    base_class = getattr(module, base_name)
    subclasses = {
        name: member
        for name, member in vars(module).items()
        if isinstance(member, type) and base_class in member.__mro__[1:]
    }
    if class_name not in subclasses:
        raise ConfigError(f"textattack: {format_unknown_name_error(parameter, class_name, subclasses)}")
    return subclasses[class_name]
