"""The undefended victim."""

from graphtextack.benchmark import Defense


class NoDefense(Defense):
    """The target without a defense."""

    name = "none"
