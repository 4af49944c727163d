"""Runs each component that a Python block of docs/new-*.md defines."""

import re
from pathlib import Path
from typing import NamedTuple

import pytest

GUIDE_PATHS = sorted((Path(__file__).parents[2] / "docs").glob("new-*.md"))
PYTHON_BLOCK_PATTERN = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMPONENT_NAME_PATTERN = re.compile(r'^    name = "([^"]+)"', re.MULTILINE)


class Example(NamedTuple):
    kind: str
    name: str
    source: str


def extract_examples(guide_path):
    """Return an example for each class with a registry `name`. The guide's file name gives its kind."""
    kind = guide_path.stem.removeprefix("new-")
    examples = []
    for source in PYTHON_BLOCK_PATTERN.findall(guide_path.read_text("utf-8")):
        examples += [Example(kind, name, source) for name in COMPONENT_NAME_PATTERN.findall(source)]
    return examples


EXAMPLES = [example for guide_path in GUIDE_PATHS for example in extract_examples(guide_path)]
CHECKABLE_EXAMPLES = [example for example in EXAMPLES if example.kind in ("attack", "defense")]


def get_example_id(example):
    return f"{example.kind}-{example.name}"


def write_plugin(example):
    path = Path("guide_example.py")
    path.write_text(example.source, "utf-8")
    return path


def test_guides_have_an_example_of_each_kind():
    assert {example.kind for example in EXAMPLES} == {"attack", "defense", "target", "dataset"}


def test_extract_examples_with_several_blocks_returns_each_component():
    sources = [
        'class First(Target):\n    name = "first"\n',
        "run()\n",
        'class Last(Target):\n    name = "last"\n',
    ]
    guide_path = Path("new-target.md")
    guide_path.write_text("".join(f"```python\n{source}```\n" for source in sources))
    expected = [Example("target", "first", sources[0]), Example("target", "last", sources[2])]
    assert extract_examples(guide_path) == expected


@pytest.mark.parametrize("example", EXAMPLES, ids=get_example_id)
def test_guide_example_runs(cli, plugin_arguments, tiny_encoder, example):
    specs = {"dataset": "toy:text=true", "target": "gcn", "attack": "graphtextack:generations=2"}
    specs[example.kind] = example.name
    specs["target"] += f":epochs=30,encoder={tiny_encoder}"
    flags = [f"--{kind}={spec}" for kind, spec in specs.items()]
    plugin_path = write_plugin(example)
    status, stdout, _ = cli(
        "run", *plugin_arguments, "--plugin", plugin_path, *flags, "--seeds", 1, "--refits", 1
    )
    assert status == 0
    assert example.name in stdout
    assert "skipped" not in stdout


@pytest.mark.parametrize("example", CHECKABLE_EXAMPLES, ids=get_example_id)
def test_guide_example_passes_check(cli, tiny_encoder, example):
    status, stdout, _ = cli(
        "check", write_plugin(example), "--target", f"gcn:epochs=30,encoder={tiny_encoder}"
    )
    assert status == 0, stdout
