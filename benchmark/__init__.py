"""The harness. The names below are its public API; each is imported when it is first used."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphtextack.benchmark.contracts.attack import Attack as Attack
    from graphtextack.benchmark.contracts.attack import InjectionAttack as InjectionAttack
    from graphtextack.benchmark.contracts.attack import StructureAttack as StructureAttack
    from graphtextack.benchmark.contracts.attack import TextAttack as TextAttack
    from graphtextack.benchmark.contracts.budget import FlipBudget as FlipBudget
    from graphtextack.benchmark.contracts.budget import InjectionBudget as InjectionBudget
    from graphtextack.benchmark.contracts.budget import TextBudget as TextBudget
    from graphtextack.benchmark.contracts.dataset import Dataset as Dataset
    from graphtextack.benchmark.contracts.dataset import LabelledGraph as LabelledGraph
    from graphtextack.benchmark.contracts.defense import Defense as Defense
    from graphtextack.benchmark.contracts.defense import GraphFilter as GraphFilter
    from graphtextack.benchmark.contracts.edge_filter import EdgeFilter as EdgeFilter
    from graphtextack.benchmark.contracts.perturbation import EdgeFlips as EdgeFlips
    from graphtextack.benchmark.contracts.perturbation import Injection as Injection
    from graphtextack.benchmark.contracts.perturbation import NewNode as NewNode
    from graphtextack.benchmark.contracts.perturbation import TextEdit as TextEdit
    from graphtextack.benchmark.contracts.perturbation import TextEdits as TextEdits
    from graphtextack.benchmark.contracts.target import Target as Target
    from graphtextack.benchmark.contracts.target import Task as Task
    from graphtextack.benchmark.contracts.victim import Capability as Capability
    from graphtextack.benchmark.contracts.victim import FitRequest as FitRequest
    from graphtextack.benchmark.contracts.victim import Victim as Victim
    from graphtextack.benchmark.contracts.view import View as View
    from graphtextack.benchmark.datasets.networkx_graph import from_networkx as from_networkx
    from graphtextack.benchmark.datasets.pyg_graph import from_pyg as from_pyg
    from graphtextack.benchmark.execution.api import load_results as load_results
    from graphtextack.benchmark.execution.api import run as run
    from graphtextack.benchmark.graphs.arrays import Ragged as Ragged
    from graphtextack.benchmark.graphs.graph import Graph as Graph
    from graphtextack.benchmark.graphs.supervision import Supervision as Supervision
    from graphtextack.benchmark.nn.message_passing import Block as Block
    from graphtextack.benchmark.nn.message_passing import LayeredModel as LayeredModel
    from graphtextack.benchmark.oracle.engines.full_graph import FullGraphEngine as FullGraphEngine
    from graphtextack.benchmark.oracle.oracle import NEW as NEW
    from graphtextack.benchmark.oracle.oracle import Oracle as Oracle
    from graphtextack.benchmark.runtime.errors import HarnessError as HarnessError
    from graphtextack.benchmark.runtime.errors import HarnessWarning as HarnessWarning
    from graphtextack.benchmark.targets.torch_module import from_module as from_module

_EXPORTS = {
    "graphs.arrays": ["Ragged"],
    "contracts.attack": ["Attack", "InjectionAttack", "StructureAttack", "TextAttack"],
    "contracts.budget": ["FlipBudget", "InjectionBudget", "TextBudget"],
    "contracts.dataset": ["Dataset", "LabelledGraph"],
    "contracts.defense": ["Defense", "GraphFilter"],
    "contracts.edge_filter": ["EdgeFilter"],
    "contracts.perturbation": ["EdgeFlips", "Injection", "NewNode", "TextEdit", "TextEdits"],
    "contracts.target": ["Target", "Task"],
    "graphs.supervision": ["Supervision"],
    "contracts.victim": ["Capability", "FitRequest", "Victim"],
    "oracle.engines.full_graph": ["FullGraphEngine"],
    "contracts.view": ["View"],
    "datasets.networkx_graph": ["from_networkx"],
    "datasets.pyg_graph": ["from_pyg"],
    "runtime.errors": ["HarnessError", "HarnessWarning"],
    "graphs.graph": ["Graph"],
    "execution.api": ["load_results", "run"],
    "oracle.oracle": ["NEW", "Oracle"],
    "nn.message_passing": ["Block", "LayeredModel"],
    "targets.torch_module": ["from_module"],
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_MODULES)
