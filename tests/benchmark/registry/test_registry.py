import sys
from pathlib import Path

import pytest

import graphtextack.attacks
from factories import SyntheticDataset
from graphtextack.benchmark import run
from graphtextack.benchmark.datasets.in_memory import InMemoryDataset
from graphtextack.benchmark.registry.entry import REQUIRED_PLACEHOLDER, RegistryEntry
from graphtextack.benchmark.registry.registry import ComponentRegistries
from graphtextack.benchmark.registry.source_hash import identify_component
from graphtextack.benchmark.registry.spec_parser import parse_spec
from graphtextack.benchmark.runtime.errors import ConfigError

PLUGIN_SOURCE = '''
from graphtextack.benchmark import Injection, InjectionAttack, NewNode

class CustomAttack(InjectionAttack):
    """Link `COUNT` new nodes to node 0."""

    name = "custom"
    source_node: int = 0

    def run(self, view, budget, rng):
        return Injection([NewNode([0], copy_of=self.source_node)] * COUNT)
'''


@pytest.fixture(autouse=True)
def isolated_sys_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def count_added_nodes(plugin):
    options = {"target": "gcn:epochs=1", "seeds": 1, "setting": "evasion", "progress": False}
    return run(SyntheticDataset, attack="custom", plugin=plugin, **options).nodes_added.item()


@pytest.mark.parametrize("kind", ["datasets", "targets", "attacks", "defenses"])
def test_entries_from_source_match_imported_classes(kind):
    registry = getattr(ComponentRegistries(), kind)
    assert registry.entries
    for name, entry in registry.entries.items():
        assert RegistryEntry.from_class(entry.load()) == entry
        assert entry.summary
        assert (
            REQUIRED_PLACEHOLDER in entry.parameters.values() or registry.create_component(name).label == name
        )


def test_entries_exclude_unregistered_class():
    assert InMemoryDataset.name not in ComponentRegistries().datasets.entries


def test_create_with_spec_sets_parameters():
    attack = ComponentRegistries().attacks.create_component(
        "graphtextack:beta=0,population=60,generations=50"
    )
    assert (attack.population, attack.beta, attack.label) == (60, 0, "graphtextack:population=60,beta=0")


def test_parse_spec_keeps_separators_inside_values():
    assert parse_spec(r"C:\data:prefix=a, b: ,x-y=1") == (r"C:\data", {"prefix": "a, b: ", "x_y": "1"})


def test_run_after_plugin_edit_gives_current_result():
    for node_count in (1, 2, 1):
        Path("plugin.py").write_text(f"COUNT = {node_count}{PLUGIN_SOURCE}")
        assert count_added_nodes("plugin.py") == node_count
    assert len(list(Path("runs").glob("*.record.json"))) == 1


@pytest.mark.parametrize(
    "statement", ["from helpers.outer import COUNT", "from helpers import outer; COUNT = outer.COUNT"]
)
def test_run_after_nested_import_edit_gives_current_result(statement):
    Path("helpers").mkdir()
    Path("helpers/__init__.py").touch()
    Path("helpers/outer.py").write_text("from .inner import COUNT")
    Path("plugin.py").write_text(statement + PLUGIN_SOURCE)
    for node_count in (1, 2):
        Path("helpers/inner.py").write_text(f"COUNT = {node_count}")
        assert count_added_nodes("plugin.py") == node_count


def test_source_hash_of_unchanged_plugin_is_stable():
    Path("plugin.py").write_text(PLUGIN_SOURCE)
    first_identity, second_identity = (
        identify_component(ComponentRegistries(["plugin.py"]).attacks.create_component("custom"))
        for _ in range(2)
    )
    assert first_identity.get_current_hash() == second_identity.get_current_hash()


def test_source_hash_of_class_without_file_never_repeats():
    notebook = {"__name__": "notebook"}
    exec(PLUGIN_SOURCE, notebook)
    assert len({identify_component(notebook["CustomAttack"]()).get_current_hash() for _ in range(2)}) == 2


def test_registry_with_file_in_attacks_package_registers_attack(tmp_path, monkeypatch):
    (tmp_path / "drop_in").mkdir()
    (tmp_path / "drop_in" / "plugin.py").write_text(f"COUNT = 3{PLUGIN_SOURCE}")
    locations = [*graphtextack.attacks.__path__, str(tmp_path / "drop_in")]
    monkeypatch.setattr(graphtextack.attacks, "__path__", locations)
    monkeypatch.setattr(graphtextack.attacks.__spec__, "submodule_search_locations", locations)
    assert ComponentRegistries().attacks.entries["custom"].parameters == {"source_node": "0"}
    assert count_added_nodes([]) == 3


def test_registry_with_entry_point_registers_attack(tmp_path, monkeypatch):
    dist_info_directory = tmp_path / "site" / "example-1.0.dist-info"
    dist_info_directory.mkdir(parents=True)
    (dist_info_directory / "METADATA").write_text("Name: example\nVersion: 1.0\n")
    (dist_info_directory / "entry_points.txt").write_text(
        "[graphtextack.plugins]\nexample = example_attack\n"
    )
    (tmp_path / "site" / "example_attack.py").write_text(f"COUNT = 4{PLUGIN_SOURCE}")
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert count_added_nodes([]) == 4


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def broken(:", "not valid Python"),
        ("import no_such_module", r"ModuleNotFoundError.*\(plugin.py, line 1\)"),
        ("x = 1", "defines no attack"),
        (PLUGIN_SOURCE.replace('"custom"', '"random"'), "two attacks are named 'random'"),
        (PLUGIN_SOURCE.replace("def run", "def go"), "lacks the method run"),
        (PLUGIN_SOURCE.replace("source_node: int = 0", "access = ('query',)"), "did you mean 'queries'"),
    ],
)
def test_registry_with_invalid_plugin_raises(source, message):
    Path("plugin.py").write_text(source)
    with pytest.raises(ConfigError, match=message):
        ComponentRegistries(["plugin.py"]).attacks.create_component("custom")
