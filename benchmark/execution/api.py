"""The Python entry points, `run` and `load_results`."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from graphtextack.benchmark.execution.execute import execute_grids
from graphtextack.benchmark.execution.factory import create_executor
from graphtextack.benchmark.grid.config import GridConfig
from graphtextack.benchmark.grid.defaults import DEFAULT_DEVICE, DEFAULT_OUTPUT_DIRECTORY, GRID_DEFAULTS
from graphtextack.benchmark.registry.registry import ComponentRegistries
from graphtextack.benchmark.runtime.errors import HarnessWarning
from graphtextack.benchmark.runtime.progress import display_progress
from graphtextack.benchmark.runtime.terminal import sanitize_line
from graphtextack.benchmark.store.ensemble import append_ensemble_records
from graphtextack.benchmark.store.export import COLUMNS, flatten_records
from graphtextack.benchmark.store.record import Record
from graphtextack.benchmark.store.results import load_runs


def run(
    dataset: Any = GRID_DEFAULTS["dataset"],
    *,
    target: Any = GRID_DEFAULTS["target"],
    defense: Any = GRID_DEFAULTS["defense"],
    attack: Any = None,
    budget: float | str | Sequence[float | str] = GRID_DEFAULTS["budget"],
    setting: str | Sequence[str] = GRID_DEFAULTS["setting"],
    threat_model: str | Sequence[str] = GRID_DEFAULTS["threat_model"],
    seeds: int = GRID_DEFAULTS["seeds"],
    first_seed: int = GRID_DEFAULTS["first_seed"],
    refits: int = GRID_DEFAULTS["refits"],
    precision: str = GRID_DEFAULTS["precision"],
    revision: str | Sequence[str] = GRID_DEFAULTS["revision"],
    out: str | Path = DEFAULT_OUTPUT_DIRECTORY,
    plugin: str | Path | Sequence[str | Path] = (),
    jobs: int = 0,
    scheduler: Any = None,
    time_limit: float | None = None,
    device: str = DEFAULT_DEVICE,
    progress: bool = True,
) -> pd.DataFrame:
    """Execute the runs of a grid that are not yet stored in `out`, and return the results of all its runs.

    The first seven arguments take one value or a list, and every combination is run. A component is given as
    `name:key=value,...`, as a class or as an instance.

    Args:
        dataset: A data set component, the path of a directory, or a PyG or networkx graph.
        target: A target component, a torch module, or a function that builds a torch module.
        defense: A defense component.
        attack: An attack component, or `"ensemble"`. The default is `"ensemble"` if `defense` names a defense,
            and otherwise `random`, `preferential`, `graphtextack` and `margin`.
        budget: A fraction in (0, 1] of the nodes or edges, or `"train"` or `"all"` for a text attack.
        setting: `"poisoning"`, `"evasion"`, `"labelled"` or `"mislabelled"`.
        threat_model: `"standard"`, `"vector"` or `"grb"`, optionally with `:node_count=N,degree=D`.
        seeds: The number of consecutive seeds.
        first_seed: The first of those seeds.
        refits: The number of trainings over which the scores of a setting that retrains are averaged.
        precision: The encoder precision, `"auto"`, `"fp32"` or `"bf16"`, unless the target sets one.
        revision: `NAME@COMMIT` for every encoder to pin.
        out: The output directory, which receives the records and the perturbations.
        plugin: Python files whose components are registered.
        jobs: The number of worker processes. With 0, runs execute in the calling process, unless `time_limit`
            or `scheduler` is set.
        scheduler: The address of a Dask scheduler, or a `distributed.Client`.
        time_limit: The timeout of one run in seconds. It includes training, but not encoding the data set.
        device: `"cpu"`, `"cuda"`, `"cuda:N"` or `"auto"`.
        progress: Whether to print progress to standard error.

    Returns:
        One row per run and setting. A run that has not finished has a row with its `status` and `reason`.
        `ensemble` has its members' rows, and one of its own for each seed and setting in which all have finished.

    Raises:
        HarnessError: An argument is invalid, every run fails during planning, or a result cannot be written.
    """
    plugin_files = [plugin] if isinstance(plugin, str | Path) else plugin
    with (
        create_executor(jobs, scheduler, time_limit) as executor,
        display_progress(progress, python_warnings=True),
    ):
        grid = GridConfig.from_options(
            ComponentRegistries(plugin_files),
            dataset=dataset,
            target=target,
            defense=defense,
            attack=attack,
            budget=budget,
            setting=setting,
            threat_model=threat_model,
            seeds=seeds,
            first_seed=first_seed,
            refits=refits,
            precision=precision,
            revision=revision,
        )
        records = execute_grids([grid], out, device, executor)
    return _create_data_frame(records)


def load_results(*directories: str | Path) -> pd.DataFrame:
    """Return the runs stored in `directories` (by default `runs`), with the rows and columns of `run`.

    A corrupt record is omitted with a `HarnessWarning`. Raises `HarnessError` if a directory has no records.
    """
    loaded_runs = load_runs(directories or [DEFAULT_OUTPUT_DIRECTORY])
    for message in loaded_runs.error_messages:
        warnings.warn(sanitize_line(message), HarnessWarning, stacklevel=2)
    return _create_data_frame(append_ensemble_records(loaded_runs.records))


def _create_data_frame(records: Sequence[Record]) -> pd.DataFrame:
    return pd.DataFrame(flatten_records(records), columns=list(COLUMNS))
