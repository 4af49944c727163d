from pathlib import Path

import pytest

from graphtextack.benchmark.store.results import load_runs
from graphtextack.leaderboard.analysis.coverage import LEADERBOARD_SUITES
from graphtextack.leaderboard.suites import load_suite


@pytest.fixture
def published_configs(repository_root):
    return [record.config for record in load_runs([repository_root / "leaderboard/results"]).records]


def list_leaderboard_grids():
    return [grid for suite in LEADERBOARD_SUITES for grid in load_suite(suite).grids]


@pytest.mark.parametrize("suite", [*LEADERBOARD_SUITES, "paper"])
def test_suite_dry_run_without_data_writes_nothing(cli, monkeypatch, suite):
    monkeypatch.setenv("GRAPHTEXTACK_DATA", "missing")
    status, output, _ = cli("run", suite, "--dry-run")
    assert status == 0
    assert "will be downloaded" in output
    assert not [path for path in Path().rglob("*") if path.is_file()]


def test_suites_pin_published_encoder_revisions(published_configs):
    pinned_revisions = set()
    for grid in list_leaderboard_grids():
        revisions = grid["revision"]
        pinned_revisions.update([revisions] if isinstance(revisions, str) else revisions)
    encoders = [config.encoder for config in published_configs]
    assert pinned_revisions == {f"{encoder['name']}@{encoder['revision']}" for encoder in encoders}


def test_suites_pin_published_precision(published_configs):
    pinned_precisions = {grid.get("precision") for grid in list_leaderboard_grids()}
    assert pinned_precisions == {config.precision for config in published_configs}
