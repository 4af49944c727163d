"""Options that several subcommands share."""

from argparse import ArgumentParser, Namespace

from graphtextack.benchmark.grid.defaults import DEFAULT_DEVICE

_FORMATS = ("table", "markdown", "latex", "html", "csv", "json")
_SELECTORS = ("dataset", "target", "defense", "attack", "budget", "seed", "threat_model")


def add_selector_options(parser: ArgumentParser) -> None:
    """Add the options that select stored runs to `parser`. `get_selectors` reads their values."""
    for name in _SELECTORS:
        parser.add_argument("--" + name.replace("_", "-"), help="select runs by " + name.replace("_", " "))


def get_selectors(arguments: Namespace) -> dict[str, str | None]:
    """Return the value of each selector option in `arguments`, or None where it is omitted."""
    return {name: vars(arguments)[name] for name in _SELECTORS}


def add_execution_options(parser: ArgumentParser) -> None:
    """Add `--device` and `--jobs` to `parser`."""
    parser.add_argument(
        "--device",
        metavar="D",
        default=DEFAULT_DEVICE,
        help="cpu, cuda, cuda:N or auto (default: %(default)s)",
    )
    parser.add_argument(
        "--jobs",
        metavar="N",
        type=int,
        default=1,
        help="number of worker processes; 0 runs in the main process, for debugging (default: %(default)s)",
    )


def add_format_option(parser: ArgumentParser) -> None:
    """Add `--format` to `parser`."""
    parser.add_argument(
        "--format", choices=_FORMATS, default="table", help="output format (default: %(default)s)"
    )


def add_plugin_option(parser: ArgumentParser) -> None:
    """Add the repeatable `--plugin` to `parser`."""
    parser.add_argument(
        "--plugin",
        metavar="FILE.py",
        action="append",
        default=[],
        help="register the components that a Python file defines; may be repeated",
    )
