import unicodedata

import numpy as np
import pytest

from graphtextack.attacks.text.viper import HOMOGLYPHS, VIPER

TEXT = "The Quick brown fox quietly jumps over all the lazy dogs, 42 times. " * 100


def perturb_text(max_changes):
    return VIPER().perturb_text(TEXT, max_changes, np.random.default_rng(0))


def strip_accents(text):
    decomposed = unicodedata.normalize("NFD", text)
    return "".join(character for character in decomposed if not unicodedata.combining(character))


def list_changed_characters(text):
    """Return the characters of `TEXT` that differ in `text`, which must have the same length."""
    return [original for original, new in zip(TEXT, text, strict=True) if original != new]


def test_homoglyphs_differ_for_every_letter_except_capital_q():
    assert [letter for letter, homoglyph in HOMOGLYPHS.items() if letter == homoglyph] == ["Q"]


def test_perturb_text_replaces_letters_with_default_probability():
    replaceable_count = sum(character.isalpha() and character != "Q" for character in TEXT)
    changed_count = len(list_changed_characters(perturb_text(max_changes=len(TEXT))))
    assert changed_count / replaceable_count == pytest.approx(0.3, abs=0.03)


def test_perturb_text_after_accent_stripping_differs_only_in_l_and_q():
    stripped_text = strip_accents(perturb_text(max_changes=len(TEXT)))
    assert set(list_changed_characters(stripped_text)) == {"l", "q"}


def test_perturb_text_stops_at_max_changes():
    assert len(list_changed_characters(perturb_text(max_changes=7))) == 7
