"""A data set for a graph that is already in memory."""

from __future__ import annotations

from typing import ClassVar

from pydantic import PrivateAttr

from graphtextack.benchmark.contracts.component import format_component_spec
from graphtextack.benchmark.contracts.dataset import Dataset, LabelledGraph


class InMemoryDataset(Dataset):
    """A loaded graph as a data set. `title` is its name in tables and messages."""

    name = "graph"
    # A name cannot supply the graph, so the registry does not list this class.
    is_registered: ClassVar[bool] = False

    title: str
    _data: LabelledGraph = PrivateAttr()

    @classmethod
    def from_graph(cls, data: LabelledGraph, title: str, split: str = "auto") -> InMemoryDataset:
        """Return a data set named `title` that loads `data` and has the split rule `split`."""
        dataset = cls(title=title, split=split)
        dataset._data = data
        return dataset

    @property
    def label(self) -> str:
        parameters = self.model_dump(mode="json", exclude_defaults=True, exclude={"title"})
        return format_component_spec(self.title, parameters)

    def load(self) -> LabelledGraph:
        return self._data
