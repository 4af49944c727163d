"""The import structure, from the AST. Imports inside functions count; those only for type checking do not."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# A package of the harness imports only those before it.
LAYERS = [
    *("runtime", "graphs", "nn", "encoders", "contracts", "registry", "oracle"),
    *("datasets", "targets", "store", "scoring", "grid", "execution", "conformance"),
]
ALLOWED_PACKAGES = {
    "benchmark": {"benchmark"},
    "attacks": {"benchmark", "attacks"},
    "defenses": {"benchmark", "defenses"},
    "leaderboard": {"benchmark", "leaderboard"},
}


def list_imports(directory):
    """Return (path, dotted name after `graphtextack.`) for each name that a file in `directory` imports."""
    imports = []
    for path in sorted((ROOT / directory).rglob("*.py")):
        for name in list_imported_names(ast.parse(path.read_bytes())):
            if name.startswith("graphtextack."):
                imports.append((path.relative_to(ROOT).as_posix(), name.removeprefix("graphtextack.")))
    return imports


def list_imported_names(node):
    match node:
        case ast.Import(names=aliases):
            return [alias.name for alias in aliases]
        case ast.ImportFrom(module=module, names=aliases, level=level):
            assert level == 0, "imports must be absolute"
            return [f"{module}.{alias.name}" for alias in aliases]
        case ast.If(test=ast.Name(id="TYPE_CHECKING"), orelse=children):
            pass
        case _:
            children = ast.iter_child_nodes(node)
    return [name for child in children for name in list_imported_names(child)]


def test_every_harness_package_is_a_layer():
    harness = ROOT / "benchmark"
    assert {path.parent.name for path in harness.glob("*/__init__.py")} == set(LAYERS)
    assert [path.name for path in harness.glob("*.py")] == ["__init__.py"]


@pytest.mark.parametrize("layer", LAYERS)
def test_layer_imports_only_earlier_layers(layer):
    allowed_layers = LAYERS[: LAYERS.index(layer) + 1]
    imports = list_imports(f"benchmark/{layer}")
    assert imports
    assert [(path, name) for path, name in imports if name.split(".")[1] not in allowed_layers] == []


@pytest.mark.parametrize("package", ALLOWED_PACKAGES)
def test_package_imports_only_itself_and_the_harness(package):
    assert {name.partition(".")[0] for _, name in list_imports(package)} == ALLOWED_PACKAGES[package]


def read_documented_names():
    """Return the dotted names in the API reference's tables, whose rows are a module and its names."""
    names = set()
    for module, row in re.findall(
        r"^\| `graphtextack\.([\w.]+)` \|([^|]*)", (ROOT / "docs/api.md").read_text("utf-8"), re.M
    ):
        names |= {f"{module}.{name}" for name in re.findall(r"`(\w+)", row)}
    return names


@pytest.mark.parametrize("package", ["attacks", "defenses"])
def test_built_in_methods_use_only_the_documented_api(package):
    harness_names = {name for _, name in list_imports(package) if name.startswith("benchmark.")}
    assert harness_names - read_documented_names() == set()


def test_every_documented_name_exists():
    for name in read_documented_names():
        module, _, attribute = f"graphtextack.{name}".rpartition(".")
        assert hasattr(__import__(module, fromlist=[attribute]), attribute), name
