import sys

import pytest

import factories


@pytest.fixture(autouse=True)
def isolated_import_path(monkeypatch):
    """Undoes the additions that loading a plugin makes to `sys.path`."""
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def plugin_arguments():
    """The arguments that register the synthetic data set `toy`."""
    return ("--plugin", factories.__file__)


@pytest.fixture
def run_toy_grid(cli, plugin_arguments):
    """A function that calls `run` with one refit, by default on `toy` without text and with a small GCN."""

    def run_grid(*arguments, dataset="toy", target="gcn:epochs=20,width=8"):
        return cli(
            "run", *plugin_arguments, "--dataset", dataset, "--target", target, "--refits", 1, *arguments
        )

    return run_grid
