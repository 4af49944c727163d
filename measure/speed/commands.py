"""End-to-end timings of the command line and the Python API."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

from graphtextack.benchmark import load_results, run
from graphtextack.benchmark.runtime.directories import get_cache_directory
from measure.speed import graphs
from measure.speed.results import SpeedComparison, Table, format_duration
from measure.speed.timing import measure_median_seconds, time_call
from measure.speed.workload import SEED, create_benchmark_context

_CLI_COMMAND = (sys.executable, "-m", "graphtextack.cli")


def measure_parallel_jobs() -> Iterator[SpeedComparison]:
    """Compare a grid on two cores with the same grid on one."""
    _fill_embedding_cache("cora")
    yield SpeedComparison(
        operation="20 Cora runs with `--jobs 2`",
        seconds=_time_cora_grid(job_count=2),
        baseline="the same on one core",
        baseline_seconds=_time_cora_grid(job_count=1),
    )


def measure_startup() -> Iterator[SpeedComparison]:
    """Compare `--help` and `list` with the import of torch."""
    import_torch = partial(subprocess.run, [sys.executable, "-c", "import torch"], check=True)
    import_seconds = measure_median_seconds(import_torch)
    for argument in ("--help", "list"):
        yield SpeedComparison(
            operation=f"`graphtextack {argument}`",
            seconds=measure_median_seconds(partial(_run_cli, argument)),
            baseline="`import torch`",
            baseline_seconds=import_seconds,
        )


def measure_overheads() -> Iterator[Table]:
    """Time the harness alone, with one run of `random` against a victim of one epoch, with one refit."""
    columns = [_time_overheads(dataset) for dataset in graphs.SURVEY_DATASETS.values()]
    rows = []
    for operation in columns[0]:
        rows.append([operation, *(format_duration(column[operation]) for column in columns)])
    yield Table(["what", *graphs.SURVEY_DATASETS], rows)


def _time_cora_grid(job_count: int) -> float:
    """Return the seconds of a 20-run grid with `job_count` workers, restricted to as many cores."""
    cores = sorted(os.sched_getaffinity(0))[:job_count]
    arguments = ["--dataset=cora", "--attack=graphtextack", "--attack=preferential", "--seeds=10"]
    arguments += [f"--first-seed={SEED}", f"--jobs={job_count}"]
    with _use_empty_victim_cache() as output_directory:
        return time_call(partial(_run_cli, "run", *arguments, "--out", output_directory, cores=cores)).seconds


def _time_overheads(dataset: str) -> dict[str, float]:
    """Return the seconds of each operation on `dataset`."""
    _fill_embedding_cache(dataset)
    timings = {"loading and planning": time_call(partial(create_benchmark_context, dataset)).seconds}
    options: dict[str, Any] = {
        "dataset": dataset,
        "target": "gcn:epochs=1",
        "attack": "random",
        "seeds": 1,
        "first_seed": SEED,
        "refits": 1,
        "plugin": graphs.__file__,
    }
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    timings |= _time_interface(
        "command", partial(_run_cli, "run", *flags, "--out"), partial(_run_cli, "report")
    )
    timings |= _time_interface(
        "Python", lambda directory: run(**options, out=directory, progress=False), load_results
    )
    return timings


def _time_interface(
    interface_name: str, run_grid: Callable[[str], object], read_results: Callable[[str], object]
) -> dict[str, float]:
    """Time `run_grid` uncached and cached, then `read_results`. Both take the output directory."""
    with _use_empty_victim_cache() as output_directory:
        return {
            f"a run, {interface_name}": time_call(partial(run_grid, output_directory)).seconds,
            f"the same again, {interface_name}": time_call(partial(run_grid, output_directory)).seconds,
            f"reading it back, {interface_name}": time_call(partial(read_results, output_directory)).seconds,
        }


def _run_cli(*arguments: str, cores: list[int] | None = None) -> None:
    """Run `graphtextack` with `arguments` in a subprocess, restricted to `cores` if they are given."""
    set_affinity = partial(os.sched_setaffinity, 0, cores) if cores else None
    subprocess.run([*_CLI_COMMAND, *arguments], check=True, capture_output=True, preexec_fn=set_affinity)


def _fill_embedding_cache(dataset: str) -> None:
    # The first access to `graph` encodes the texts.
    _ = create_benchmark_context(dataset).graph


@contextmanager
def _use_empty_victim_cache() -> Iterator[str]:
    """Yield a temporary output directory, which is also a cache with the existing embeddings and no victims."""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "embeddings").symlink_to(get_cache_directory() / "embeddings")
        with mock.patch.dict(os.environ, GRAPHTEXTACK_CACHE=directory):
            yield directory
