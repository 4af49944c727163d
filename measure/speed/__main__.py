"""Run speed benchmarks and print the results as Markdown tables. Use an idle machine."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from graphtextack.benchmark.runtime.extras import describe_missing_extra
from graphtextack.benchmark.runtime.hardware import ComputeResources, use_single_thread
from measure.speed import commands, library_comparison, queries, scaling, training_and_encoding
from measure.speed.graphs import SURVEY_DATASETS
from measure.speed.results import COMPARISON_HEADERS, SpeedComparison, Table

CaseFunction = Callable[[], Iterator[SpeedComparison | Table]]

CASES: dict[str, CaseFunction] = {
    "graphtextack": queries.measure_graphtextack_on_cora,
    "targets": queries.measure_target_queries,
    "large-graph": queries.measure_graphtextack_on_arxiv,
    "fitting": training_and_encoding.measure_fitting,
    "encoding": training_and_encoding.measure_encoding,
    "writing": training_and_encoding.measure_text_generation,
    "jobs": commands.measure_parallel_jobs,
    "start-up": commands.measure_startup,
    "nettack": library_comparison.measure_nettack,
    "bert-attack": library_comparison.measure_bert_attack,
    "overheads": commands.measure_overheads,
    "scaling": scaling.measure_scaling,
    "survey": scaling.survey_components,
    "whole-run": queries.measure_full_run,
}
# The optional library that a case requires.
REQUIRED_EXTRAS = {"nettack": "deeprobust", "bert-attack": "textattack"}


def main() -> None:
    """Run the cases named on the command line, or all cases whose libraries are installed."""
    arguments = _parse_arguments()
    case_functions = CASES | {
        "scaling": partial(scaling.measure_scaling, arguments.only),
        "survey": partial(scaling.survey_components, arguments.only, arguments.graphs),
    }
    case_names = arguments.cases or _list_available_cases()
    print(", ".join(ComputeResources().describe_hardware().values()))
    with use_single_thread():
        _run_cases([case_functions[name] for name in case_names])


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m measure.speed", description=__doc__)
    parser.add_argument(
        "cases",
        nargs="*",
        metavar="CASE",
        help=f"any of {', '.join(CASES)} (default: all whose libraries are installed)",
    )
    parser.add_argument(
        "--only",
        nargs="+",
        default=(),
        metavar="NAME",
        help="restrict scaling and survey to these attacks, defenses and targets",
    )
    graph_names = [Path(spec).name for spec in SURVEY_DATASETS.values()]
    parser.add_argument(
        "--graphs", nargs="+", default=(), choices=graph_names, help="restrict survey to these graphs"
    )
    arguments = parser.parse_args()
    for name in arguments.cases:
        if name not in CASES:
            parser.error(f"unknown case {name!r}; choose from {', '.join(CASES)}")
    return arguments


def _list_available_cases() -> list[str]:
    return [name for name in CASES if not describe_missing_extra(REQUIRED_EXTRAS.get(name))]


def _run_cases(case_functions: list[CaseFunction]) -> None:
    """Print each table as it is produced, and all comparisons in one table at the end."""
    comparison_rows = []
    for measure_case in case_functions:
        for result in measure_case():
            if isinstance(result, Table):
                _print_table(result)
            else:
                row = result.to_row()
                comparison_rows.append(row)
                print(" | ".join(row), file=sys.stderr)
    if comparison_rows:
        _print_table(Table(COMPARISON_HEADERS, comparison_rows))


def _print_table(table: Table) -> None:
    print(f"\n{table.to_markdown()}", flush=True)


if __name__ == "__main__":
    main()
