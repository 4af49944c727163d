"""Loading the data sets of a plan, and creating their text encoders."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from graphtextack.benchmark.contracts.dataset import Dataset, LabelledGraph
from graphtextack.benchmark.contracts.target import Target
from graphtextack.benchmark.datasets.in_memory import InMemoryDataset
from graphtextack.benchmark.encoders.encoder import Encoder
from graphtextack.benchmark.encoders.model_revision import parse_revision
from graphtextack.benchmark.graphs.splits import draw_split
from graphtextack.benchmark.grid.component_isolation import isolate_components
from graphtextack.benchmark.runtime import progress
from graphtextack.benchmark.runtime.errors import DataError
from graphtextack.benchmark.runtime.hardware import ComputeResources
from graphtextack.benchmark.runtime.seeding import Stream, create_rng
from graphtextack.benchmark.runtime.tracebacks import format_exception_summary


@dataclass(frozen=True)
class PreparedDataset:
    """A data set with the target that is trained on it.

    Attributes:
        target: The target, with its parameters for this data set.
        data: The loaded graph, or None if the data set or the encoder is unavailable.
        encoder: The target's text encoder, or None if the graph has no texts.
        error_message: Why the data set or the encoder is unavailable.
    """

    dataset: Dataset
    target: Target
    data: LabelledGraph | None = None
    encoder: Encoder | None = None
    error_message: str | None = None


@dataclass(frozen=True)
class _LoadResult:
    """The outcome of loading `dataset`: either `data` or `error_message` is set."""

    dataset: Dataset
    data: LabelledGraph | None = None
    error_message: str | None = None


class DatasetPreparer:
    """Prepares data sets. Each data set is loaded once, and each encoder is created once."""

    def __init__(self, resources: ComputeResources) -> None:
        self._resources = resources
        self._load_results: list[_LoadResult] = []
        self._get_encoder = cache(self._create_encoder)

    def prepare_dataset(
        self, dataset: Dataset, target: Target, default_precision: str, revisions: Sequence[str]
    ) -> PreparedDataset:
        """Load `dataset` and create the encoder of `target`. A failure is returned as `error_message`.

        `default_precision` applies if the target has `precision=auto`. `revisions` holds `NAME@COMMIT` for
        every pinned encoder.
        """
        target = target.resolve_dataset_defaults(dataset.name)
        load_result = self._get_load_result(dataset)
        data = load_result.data
        if data is None:
            return PreparedDataset(dataset, target, error_message=load_result.error_message)
        if data.graph.texts is None:
            return PreparedDataset(_remove_graph_data(dataset), target, data)
        precision = default_precision if target.precision == "auto" else target.precision
        try:
            encoder = self._get_encoder(_pin_revision(target.encoder, revisions), target.prefix, precision)
        except DataError as error:
            return PreparedDataset(dataset, target, error_message=str(error))
        return PreparedDataset(_remove_graph_data(dataset), target, data, encoder)

    def _get_load_result(self, dataset: Dataset) -> _LoadResult:
        for load_result in self._load_results:
            if _is_same_dataset(load_result.dataset, dataset):
                return load_result
        load_result = _load_dataset(dataset)
        self._load_results.append(load_result)
        return load_result

    def _create_encoder(self, name: str, prefix: str | None, precision: str) -> Encoder:
        return Encoder(name, prefix=prefix, precision=precision, resources=self._resources)


def _is_same_dataset(first: Dataset, second: Dataset) -> bool:
    # Two in-memory data sets with equal parameters can hold different graphs.
    if isinstance(first, InMemoryDataset):
        return first is second
    return first is second or first == second


def _load_dataset(dataset: Dataset) -> _LoadResult:
    try:
        with isolate_components(dataset):
            data = dataset.load()
        if not isinstance(data, LabelledGraph):
            raise DataError(f"`load` must return a LabelledGraph, got {type(data).__name__}")
        # Drawing one split detects an impossible `split` parameter before any run starts.
        draw_split(dataset.split, data.labels, data.given_split, create_rng(0, Stream.SPLIT))
    except Exception as error:
        message = format_exception_summary(error)
        dataset_name = dataset.label.partition(":")[0]
        if dataset_name not in message:
            message = f"{dataset.label}: {message}"
        return _LoadResult(dataset, error_message=message)
    progress.report_note(f"{dataset.label}: {_format_graph_summary(data)}")
    return _LoadResult(dataset, data)


def _format_graph_summary(data: LabelledGraph) -> str:
    graph = data.graph
    summary = f"{graph.num_nodes:,} nodes, {graph.num_edges:,} edges, {len(data.class_names)} classes"
    dropped_items = [f"{count:,} {description}" for description, count in data.dropped.items() if count]
    if not dropped_items:
        return summary
    return f"{summary} ({' and '.join(dropped_items)} dropped)"


def _remove_graph_data(dataset: Dataset) -> Dataset:
    """Return `dataset` without its in-memory graph, which a worker receives as `PreparedDataset.data`."""
    if isinstance(dataset, InMemoryDataset):
        return InMemoryDataset(**dataset.parameters)
    return dataset


def _pin_revision(encoder_name: str, revisions: Sequence[str]) -> str:
    """Return the entry `NAME@COMMIT` of `revisions` for `encoder_name`, or `encoder_name` if there is none."""
    for revision in revisions:
        model_name, _ = parse_revision(revision)
        if model_name in (encoder_name, f"sentence-transformers/{encoder_name}"):
            return revision
    return encoder_name
