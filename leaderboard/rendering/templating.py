"""The Jinja environment for the files in `templates/`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")


def create_environment(**options: Any) -> Environment:
    """Return an environment that escapes only in HTML templates. `options` go to `jinja2.Environment`."""
    return Environment(
        loader=FileSystemLoader(TEMPLATE_DIRECTORY),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        **options,
    )
