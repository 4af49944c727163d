"""Escaping of user-supplied names and texts, so that no output format interprets them as markup."""

from __future__ import annotations

import re

from graphtextack.benchmark.runtime.terminal import sanitize_line

_MARKDOWN_SPECIAL_CHARACTER = re.compile(r"([\\`*_\[\]<>|&#~$])")
_FORMULA_PREFIXES = ("=", "+", "-", "@")
_LATEX_REPLACEMENTS = str.maketrans(
    {
        "&": r"\&",
        "%": r"\%",
        "$": r"\$",
        "#": r"\#",
        "_": r"\_",
        "{": r"\{",
        "}": r"\}",
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "|": r"\textbar{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        # At the start of a row, these would be parsed as options of the preceding line break.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "±": r"$\pm$",
        "≈": r"$\approx$",
        "†": r"\dag{}",
        "‡": r"\ddag{}",
        "§": r"\S{}",
        "¶": r"\P{}",
    }
)


def escape_markdown(text: str) -> str:
    """Return `text` as one line of literal Markdown."""
    return _MARKDOWN_SPECIAL_CHARACTER.sub(r"\\\1", sanitize_line(text))


def escape_spreadsheet_value(text: str) -> str:
    """Return `text` as one line, after an apostrophe if a spreadsheet would evaluate it as a formula."""
    line = sanitize_line(text)
    return f"'{line}" if line.lstrip().startswith(_FORMULA_PREFIXES) else line


def escape_latex(text: str) -> str:
    """Return `text` as one line of literal LaTeX."""
    escaped_text = sanitize_line(text).translate(_LATEX_REPLACEMENTS)
    # An empty group prevents consecutive hyphens from becoming a dash.
    return re.sub("-(?=-)", "-{}", escaped_text)
