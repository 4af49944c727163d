"""The default values of the options of `run`.

The command line reads them for `--help`, so this module must import no third-party library.
"""

from typing import Any

# The options that define a grid. They are also the keys of a suite file.
GRID_DEFAULTS: dict[str, Any] = {
    "dataset": "scipy-docs",
    "target": "gcn",
    "defense": "none",
    "attack": ("random", "preferential", "graphtextack", "margin"),
    "budget": 0.05,
    "setting": ("poisoning", "evasion"),
    "threat_model": "standard",
    "seeds": 5,
    "first_seed": 0,
    "refits": 3,
    "precision": "auto",
    "revision": (),
}
DEFAULT_OUTPUT_DIRECTORY = "runs"
DEFAULT_DEVICE = "cpu"
