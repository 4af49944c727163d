"""Generation of a new attack or defense from a template."""

import re
from pathlib import Path
from string import Template

from graphtextack.benchmark.registry.registry import ComponentRegistries
from graphtextack.benchmark.runtime.errors import ConfigError
from graphtextack.benchmark.runtime.files import translate_write_errors

_NAME_PATTERN = re.compile(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*")
_TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")


def write_scaffold(kind: str, name: str) -> Path:
    """Write a working component to the current directory and return the path of its file.

    Args:
        kind: "attack" or "defense".
        name: The registry name. The names of the file and the class are derived from it.

    Raises:
        ConfigError: If `name` is invalid or already registered, or if the file exists.
    """
    _validate_name(kind, name)
    words = re.split("[-_]", name)
    # The suffix keeps the file from shadowing a module, and the class from shadowing a name that it imports.
    if words[-1] != kind:
        words.append(kind)
    path = Path("_".join(words) + ".py")
    if path.exists(follow_symlinks=False):
        raise ConfigError(f"the output file {path} already exists and was not overwritten")
    template = Template((_TEMPLATE_DIRECTORY / f"{kind}.txt").read_text("utf-8"))
    class_name = "".join(word.capitalize() for word in words)
    with translate_write_errors(path):
        path.write_text(template.substitute(name=name, class_name=class_name), "utf-8")
    return path


def _validate_name(kind: str, name: str) -> None:
    if not _NAME_PATTERN.fullmatch(name):
        raise ConfigError(
            "name must start with a letter and consist of lower-case letters, digits and hyphens, "
            f"such as my-{kind}; got {name!r}"
        )
    registries = ComponentRegistries()
    registry = registries.attacks if kind == "attack" else registries.defenses
    if name in registry.entries or name in registry.reserved_names:
        raise ConfigError(f"name {name!r} is already used by a built-in {kind}")
