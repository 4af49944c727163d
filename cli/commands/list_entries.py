"""`graphtextack list`: print the registered components and the built-in suites."""

from __future__ import annotations

import textwrap
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from graphtextack.benchmark.registry.ensemble import ENSEMBLE_MEMBERS, ENSEMBLE_NAME, ENSEMBLE_SUMMARY
from graphtextack.cli.command import Command, ExitStatus
from graphtextack.cli.options import add_plugin_option
from graphtextack.cli.output import print_line

if TYPE_CHECKING:
    from graphtextack.benchmark.registry.entry import RegistryEntry
    from graphtextack.benchmark.registry.registry import ComponentRegistries, Registry

_KINDS = ("datasets", "targets", "attacks", "defenses", "suites")
_NAME_COLUMN_WIDTH = 21
_DESCRIPTION_COLUMN_WIDTH = 86


def _add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("kind", nargs="?", choices=_KINDS, help="kind of entry to list (default: all)")
    add_plugin_option(parser)


def _handle_list(arguments: Namespace) -> ExitStatus:
    from graphtextack.benchmark.registry.registry import ComponentRegistries

    registries = ComponentRegistries(arguments.plugin)
    kinds = (arguments.kind,) if arguments.kind else _KINDS
    for kind in kinds:
        print(kind)
        if kind == "suites":
            _print_suites()
        else:
            _print_components(registries, kind)
        print()
    return ExitStatus.SUCCESS


def _print_suites() -> None:
    from graphtextack.leaderboard.suites import BUILT_IN_SUITE_PATHS, load_suite

    for name in BUILT_IN_SUITE_PATHS:
        _print_entry(name, [load_suite(name).description])


def _print_components(registries: ComponentRegistries, kind: str) -> None:
    registries_by_kind: dict[str, Registry[Any]] = {
        "datasets": registries.datasets,
        "targets": registries.targets,
        "attacks": registries.attacks,
        "defenses": registries.defenses,
    }
    for entry in registries_by_kind[kind].entries.values():
        _print_entry(entry.name, _describe_component(entry))
    if kind == "attacks":
        _print_entry(
            ENSEMBLE_NAME, [f"[injection] {ENSEMBLE_SUMMARY}", f"Members: {' '.join(ENSEMBLE_MEMBERS)}"]
        )


def _describe_component(entry: RegistryEntry) -> list[str]:
    """Return three paragraphs: the summary, the parameters, and how to install a missing dependency."""
    from graphtextack.benchmark.runtime.extras import describe_missing_extra

    summary = entry.summary
    if entry.family:
        access = ", ".join(entry.access) or "none"
        summary = f"[{entry.family}; access: {access}] {summary}"
    parameters = " ".join(f"{name}={default}" for name, default in entry.parameters.items())
    return [summary or "-", parameters, describe_missing_extra(entry.extra) or ""]


def _print_entry(name: str, paragraphs: list[str]) -> None:
    """Print `name` in the first column and the wrapped `paragraphs` in the second. Empty ones are omitted."""
    wrapper = textwrap.TextWrapper(_DESCRIPTION_COLUMN_WIDTH, break_on_hyphens=False, break_long_words=False)
    lines = [line for paragraph in paragraphs for line in wrapper.wrap(paragraph)]
    for index, line in enumerate(lines):
        first_column = name if index == 0 else ""
        print_line(f"  {first_column:<{_NAME_COLUMN_WIDTH}} {line}")


COMMAND = Command(
    name="list",
    summary="list the components, with their access and parameters, and the suites",
    add_arguments=_add_arguments,
    handler=_handle_list,
)
