"""The syntax `name:key=value,key=value`, which selects a component and sets its parameters."""

import re

from graphtextack.benchmark.runtime.errors import ConfigError

# A colon or a comma is a separator only if `key=` follows it.
_KEY_LOOKAHEAD = r"(?=\s*[\w-]+\s*=)"


def parse_spec(spec: str) -> tuple[str, dict[str, str]]:
    """Return the name and the parameters in `spec`.

    A name may be a path, and a value may contain commas and colons. A hyphen in a key becomes an underscore.
    Raises `ConfigError` if a key is repeated.
    """
    name, *parameter_lists = re.split(f":{_KEY_LOOKAHEAD}", spec, maxsplit=1)
    parameters: dict[str, str] = {}
    if parameter_lists:
        for assignment in re.split(f",{_KEY_LOOKAHEAD}", parameter_lists[0]):
            key, _, value = assignment.partition("=")
            key = key.strip().replace("-", "_")
            if key in parameters:
                raise ConfigError(f"{spec}: the parameter {key} is given twice")
            parameters[key] = value
    return name.strip(), parameters
