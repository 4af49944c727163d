"""Optional libraries. Their default requirements conflict with the harness's, so each has an install command."""

import importlib
import importlib.util
import sys
from types import ModuleType

INSTALL_COMMANDS = {
    # The bridges need neither of DeepRobust's dependencies torchvision and gensim.
    "deeprobust": "pip install --no-deps deeprobust",
    "textattack": 'pip install textattack "transformers<5" "sentence-transformers<6"',
    "distributed": "pip install distributed",
}


def describe_missing_extra(extra: str | None) -> str | None:
    """Return a message with the install command of the module `extra`, or None if it is installed or None."""
    if extra is None or importlib.util.find_spec(extra):
        return None
    install_command = INSTALL_COMMANDS.get(extra, f"pip install {extra}")
    return f"needs {extra}: {install_command}"


def import_deeprobust_defenses() -> ModuleType:
    """Import `deeprobust.graph.defense`, without its two gensim models if gensim is not installed."""
    module_name = "deeprobust.graph.defense.node_embedding"
    if module_name not in sys.modules and importlib.util.find_spec("gensim") is None:
        placeholder = ModuleType(module_name)
        vars(placeholder).update(Node2Vec=None, DeepWalk=None)
        sys.modules[module_name] = placeholder
    return importlib.import_module("deeprobust.graph.defense")
