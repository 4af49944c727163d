import json
from pathlib import Path

import pytest

from graphtextack.benchmark.store.record import Run
from graphtextack.benchmark.store.results import ResultStore
from record_factory import create_records


class Checkout:
    """A minimal repository in the working directory, with no published results at first."""

    results_directory = Path("leaderboard/results")

    def __init__(self, cli):
        self._cli = cli
        self.results_directory.mkdir(parents=True)
        Path("README.md").write_text("before\n<!-- leaderboard -->\n<!-- /leaderboard -->\nafter\n")

    def save_records(self, directory, records):
        """Store `records` in `directory`, with a perturbation that depends on the attack's source hash."""
        for record in records:
            ResultStore(directory).save_run(Run(record, json.dumps({"nodes": [record.config.attack.source]})))

    def submit_records(self, directory, records):
        """Store `records` in `directory`, run `leaderboard --add` on it, and return the standard output."""
        self.save_records(directory, records)
        _, output, _ = self._cli("leaderboard", "--add", directory)
        return output

    def read_files(self):
        """Return the content of every file by its relative path."""
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def checkout(cli):
    return Checkout(cli)


@pytest.fixture
def repository_root():
    return Path(__file__).parents[2]


@pytest.fixture
def special_label():
    """A label with characters that are special in LaTeX, Markdown, HTML and shells."""
    return r"[x]* \input{/none} $a_b^c$ 5% & #~ <b>|`--"


@pytest.fixture
def defense_records():
    """Runs of the attacks `q` and `r` on the undefended victim and on four defenses."""
    return [
        *create_records("q", [50, 51]),
        *create_records("r", [60, 61]),
        *create_records("q", [55, 56], defense="x"),
        *create_records("q", [78, 79], defense="x", replay=True),
        *create_records("r", [79, 80], defense="x", replay=True),
        *create_records("q", [75, 76], defense="y"),
        *create_records("q", [70, 71], defense="y", replay=True),
        *create_records("r", [76, 77], defense="y", replay=True),
        *create_records("extra", [30, 31], defense="y", replay=True),
        *create_records("q", [65, 66], defense="non-local", replay=True),
        *create_records("r", [66, 67], defense="non-local", replay=True),
        *create_records("q", [80, 80], defense="incomplete"),
    ]
