"""`graphtextack new`: generate an attack or a defense from a template."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from graphtextack.benchmark.registry.ensemble import ENSEMBLE_NAME
from graphtextack.cli.command import Command, ExitStatus

# The options with which the suggested command compares a new component with a baseline, by kind.
_COMPARISON_OPTIONS = {
    "attack": "--attack graphtextack",
    "defense": f"--defense none --attack {ENSEMBLE_NAME}",
}


def _add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("kind", choices=tuple(_COMPARISON_OPTIONS), help="kind of component")
    parser.add_argument("name", metavar="NAME", help="registry name, such as my-idea")


def _handle_new(arguments: Namespace) -> ExitStatus:
    from graphtextack.cli.scaffold import write_scaffold

    kind = arguments.kind
    path = write_scaffold(kind, arguments.name)
    print(f"Wrote {path}. Edit it, then:")
    print(f"  graphtextack check {path}")
    print(f"  graphtextack run --plugin {path} --{kind} {arguments.name} {_COMPARISON_OPTIONS[kind]}")
    return ExitStatus.SUCCESS


COMMAND = Command(
    name="new",
    summary="generate a minimal working attack or defense from a template",
    add_arguments=_add_arguments,
    handler=_handle_new,
)
