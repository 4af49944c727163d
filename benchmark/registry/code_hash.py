"""A hash of a source file that ignores its comments, docstrings and formatting."""

from __future__ import annotations

import ast
from functools import lru_cache
from pathlib import Path

from graphtextack.benchmark.runtime.hashing import compute_hash


def hash_source_file(path: Path) -> str:
    """Return a hash of the code in the file at `path`. It also depends on Python's minor version."""
    return _hash_source(path.read_bytes())


@lru_cache(maxsize=512)
def _hash_source(source: bytes) -> str:
    module = ast.parse(source)
    # Code that reads a docstring, as for a prompt, can make a result depend on it.
    if b"__doc__" not in source and b"getdoc" not in source:
        _remove_docstrings(module.body)
    return compute_hash(ast.dump(module, annotate_fields=False))


def _remove_docstrings(statements: list[ast.stmt]) -> None:
    """Remove each statement that is only a string, from `statements` and from the blocks within them."""
    statements[:] = [statement for statement in statements if not _is_docstring(statement)]
    for statement in statements:
        _remove_docstrings(getattr(statement, "body", []))


def _is_docstring(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(value=ast.Constant(value=str())):
            return True
    return False
