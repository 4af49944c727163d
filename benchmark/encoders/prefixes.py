"""The prefix that an encoder prepends to every text unless the target sets one."""

from __future__ import annotations

import re
from pathlib import Path

from graphtextack.benchmark.encoders.model_revision import ModelRevision

_E5_PREFIX = "query: "


def get_default_prefix(model_revision: ModelRevision) -> str:
    """Return the saved default prompt of `model_revision`, else the prefix that E5 models expect, else ""."""
    config = model_revision.read_sentence_transformers_config()
    prompts = config.get("prompts") or {}
    if default_prompt := prompts.get(config.get("default_prompt_name")):
        return default_prompt
    return _E5_PREFIX if is_e5_model(model_revision.name) else ""


def is_e5_model(name: str) -> bool:
    """Return whether `name` is that of an E5 model that takes `query: `, or the path of its snapshot."""
    path = Path(name)
    if path.parent.name == "snapshots":
        path = path.parent.parent
    return bool(re.search(r"(^|[-_])e5[-_](small|base|large)(?!.*instruct)", path.name.lower()))
