"""VIPER."""

from __future__ import annotations

import string
import unicodedata

import numpy as np
from pydantic import Field

from graphtextack.attacks.text.search import Search, TextQuery, TextSearchState, run_searches
from graphtextack.benchmark import TextAttack, TextBudget, TextEdits, View

# In order of preference: circumflex, caron, dot above, tilde, acute and macron below.
_COMBINING_MARKS = "\u0302\u030c\u0307\u0303\u0301\u0331"
# l with a palatal hook and q with a hook. They have no decomposition, so accent stripping does not change them.
_HOOKED_LETTERS = {"l": "\u1d85", "q": "\u02a0"}
_TEXTS_PER_QUERY = 4


def _add_diacritic(letter: str) -> str:
    """Return the first precomposed character of `letter` and a combining mark, or `letter` if there is none."""
    for mark in _COMBINING_MARKS:
        composed = unicodedata.normalize("NFC", letter + mark)
        if len(composed) == 1:
            return composed
    return letter


HOMOGLYPHS = {letter: _add_diacritic(letter) for letter in string.ascii_letters} | _HOOKED_LETTERS


class VIPER(TextAttack):
    """Replaces random letters by accented homoglyphs, and resamples until the node's prediction flips.

    Eger et al. 2019, "Text Processing Like Humans Do: Visually Attacking and Shielding NLP Systems", in the
    ECES variant that is OpenAttack's default. An uncased tokenizer strips accents, so against e5 only the
    replacements for l and q have an effect: they turn their word into an unknown token.

    Adaptations:
    - If no sample flips the prediction, the one with the lowest confidence is kept.
    - A sample changes at most as many characters as the budget allows.

    Attributes:
        probability: The probability that a letter is replaced.
        tries: The maximum number of samples per text.
    """

    name = "viper"
    access = ("queries",)

    probability: float = Field(0.3, gt=0, le=1)
    tries: int = Field(120, ge=1)

    def run(self, view: View, budget: TextBudget, rng: np.random.Generator) -> TextEdits:
        """Return the best sample from `rng` for each node of `budget`, according to the oracle of `view`."""

        def create_search(state: TextSearchState) -> Search:
            max_changes = budget.get_character_limit(state.node)
            for start in range(0, self.tries, _TEXTS_PER_QUERY):
                sample_count = min(_TEXTS_PER_QUERY, self.tries - start)
                yield TextQuery(
                    [self.perturb_text(state.text, max_changes, rng) for _ in range(sample_count)]
                )

        return run_searches(view, budget, create_search)

    def perturb_text(self, text: str, max_changes: int, rng: np.random.Generator) -> str:
        """Return `text` with at most `max_changes` letters, drawn with `rng`, replaced by their homoglyphs."""
        selected_indices = np.flatnonzero(rng.random(len(text)) < self.probability)
        shuffled_indices = rng.permutation(selected_indices).tolist()
        letter_indices = [index for index in shuffled_indices if text[index] in HOMOGLYPHS]
        characters = list(text)
        for index in letter_indices[:max_changes]:
            characters[index] = HOMOGLYPHS[text[index]]
        return "".join(characters)
