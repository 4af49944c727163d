"""The built-in suites of `graphtextack run NAME`: the TOML files in this directory."""

from pathlib import Path

from graphtextack.benchmark.grid.suite import Suite
from graphtextack.benchmark.runtime.errors import ConfigError
from graphtextack.benchmark.runtime.suggestions import format_unknown_name_error

BUILT_IN_SUITE_PATHS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def load_suite(name: str) -> Suite:
    """Return the built-in suite called `name`, or else the suite in the file at the path `name`.

    Raises:
        ConfigError: `name` is neither of these, or the file is not a valid suite.
    """
    if name in BUILT_IN_SUITE_PATHS:
        return Suite.from_file(BUILT_IN_SUITE_PATHS[name])
    if name.lower().endswith(".toml") or Path(name).is_file():
        return Suite.from_file(Path(name))
    raise ConfigError(format_unknown_name_error("suite", name, BUILT_IN_SUITE_PATHS))
