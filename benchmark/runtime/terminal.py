"""Removal of the characters that a terminal interprets instead of displaying."""

import re

# C0 and C1 controls, line separators, bidirectional overrides and lone surrogates.
_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def sanitize_line(text: str) -> str:
    """Return `text` with each control character, line breaks included, replaced by a space."""
    return _CONTROL_CHARACTER.sub(" ", text)


def sanitize_lines(text: str) -> str:
    """Return `text` with each control character other than a line feed replaced by a space."""
    return "\n".join(map(sanitize_line, text.split("\n")))
