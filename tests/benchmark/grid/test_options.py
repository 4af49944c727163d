import inspect
import re

import numpy as np
import pytest

from graphtextack.benchmark import run
from graphtextack.benchmark.grid.defaults import GRID_DEFAULTS
from graphtextack.benchmark.grid.options import GridOptions
from graphtextack.benchmark.runtime.errors import ConfigError


def test_options_fields_equal_keys_of_defaults():
    assert list(GridOptions.model_fields) == list(GRID_DEFAULTS)


def test_options_defaults_equal_defaults_of_run():
    parameters = inspect.signature(run).parameters
    run_defaults = {name: parameters[name].default for name in GridOptions.model_fields}
    assert GridOptions.from_mapping(run_defaults) == GridOptions.from_mapping({})


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("attack", "random", ("random",)),
        ("budget", ["0.01", 1, "train"], (0.01, 1.0, "train")),
        ("budget", np.float64(0.5), (0.5,)),
        ("setting", np.str_("evasion"), ("evasion",)),
        ("seeds", np.int64(3), 3),
        ("revision", [], ()),
    ],
)
def test_options_with_valid_value_converts_it(name, value, expected):
    assert getattr(GridOptions.from_mapping({name: value}), name) == expected


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("seeds", 0, "seeds must be an integer from 1 to 10000, got 0"),
        ("seeds", "5", "seeds must be an integer from 1 to 10000, got '5'"),
        ("seeds", True, "seeds must be an integer from 1 to 10000, got True"),
        ("refits", 2.0, "refits must be an integer from 1 to 1000, got 2.0"),
        ("first_seed", -1, "first_seed must be an integer from 0 to 4294967296, got -1"),
        ("dataset", [], "dataset must have at least one value, got an empty list"),
        ("setting", [], "setting must have at least one value, got an empty list"),
        ("setting", ["evasion", "poison"], "unknown setting 'poison'; did you mean 'poisoning'?"),
        ("precision", None, "unknown precision None"),
        ("budget", 5, "budget"),
        ("revision", "model", "revision must be a string of the form NAME@COMMIT, got 'model'"),
        ("revision", [3], "revision must be a string of the form NAME@COMMIT, got 3"),
        ("atack", "random", "unknown option 'atack'; did you mean 'attack'?"),
    ],
)
def test_options_with_invalid_value_raises_config_error(name, value, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        GridOptions.from_mapping({name: value})
