"""The error message for a name that does not exist."""

import difflib
from collections.abc import Iterable


def format_unknown_name_error(kind: str, name: str, valid_names: Iterable[str]) -> str:
    """Return a message that `name` is unknown, with the closest match and the list of `valid_names`.

    `kind` is the noun for the names, such as "attack" or "parameter".
    """
    sorted_names = sorted(valid_names)
    names_by_lowercase = {valid_name.lower(): valid_name for valid_name in sorted_names}
    matches = difflib.get_close_matches(str(name).lower(), names_by_lowercase, n=1)
    suggestion = f"; did you mean {names_by_lowercase[matches[0]]!r}?" if matches else "."
    choices = ", ".join(sorted_names) or "(there are none)"
    return f"unknown {kind} {name!r}{suggestion} Choose from: {choices}"
