"""Generation of plugin files for tests, and a small grid that loads them."""

import textwrap
from pathlib import Path

from factories import SyntheticDataset
from graphtextack.benchmark import run

PLUGIN_PATH = Path("plugin.py")

PLUGIN_HEADER = """\
import os
from pathlib import Path
import numpy as np
import torch
from graphtextack.benchmark import Defense, Injection, InjectionAttack, NewNode, Target
from graphtextack.benchmark.targets.gcn import GCN
"""

ATTACK_TEMPLATE = """
class CountAttack(InjectionAttack):
    name = "count"
    access = ("gradients",)
{members}
    def run(self, view, budget, rng):
        with open("calls.log", "a") as log:
            log.write("x")
{body}
        return Injection([NewNode([0], copy_of=1)] * count)
"""


def write_attack(body="count = 1", preamble="", members=""):
    """Write plugin.py with the attack `count`.

    Args:
        body: Statements of its `run` method, which assign `count`, the number of nodes to inject.
        preamble: Module-level statements before the class.
        members: Further statements of the class body.
    """
    class_source = ATTACK_TEMPLATE.format(
        body=textwrap.indent(body, " " * 8), members=textwrap.indent(members, " " * 4)
    )
    PLUGIN_PATH.write_text(f"{PLUGIN_HEADER}{preamble}\n{class_source}")


def count_calls():
    """Return how often the attack `count` has been executed."""
    return len(Path("calls.log").read_text())


def run_grid(dataset=SyntheticDataset, **options):
    """Call `run` for one seed on `dataset`, with plugin.py if it exists. `options` override the arguments."""
    default_options = {
        "target": "gcn:epochs=20,width=8",
        "attack": "count",
        "setting": "evasion",
        "seeds": 1,
        "refits": 1,
        "plugin": str(PLUGIN_PATH) if PLUGIN_PATH.exists() else (),
        "progress": False,
    }
    return run(dataset, **default_options | options)
