"""The threat model `grb` on `grb-cora` leaves the accuracy that independent implementations measure."""

import os
from pathlib import Path

import numpy as np
import pytest

from graphtextack.benchmark import run
from graphtextack.benchmark.datasets.grb_cora import GRBCora

MIN_STORED_ACCURACY = 28
MAX_STORED_ACCURACY = 52
MAX_BUILTIN_ACCURACY = 45


def run_grb_attacks(attacks, seed_count):
    rows = run(
        "grb-cora",
        target="gcn:depth=3,width=64",
        attack=attacks,
        threat_model="grb",
        setting="evasion",
        seeds=seed_count,
        first_seed=100,
        jobs=0,
        progress=False,
    )
    assert rows.status.tolist() == ["ok"] * len(attacks) * seed_count
    assert rows.clean_accuracy.min() > 80
    return rows


@pytest.fixture
def injection_directory(real_data):
    directory = Path(os.environ["GRAPHTEXTACK_DATA"]).parent / "attacks" / "grb-cora"
    if not directory.is_dir():
        pytest.skip(f"{directory} does not have the injections that GIA-HAO released")
    return directory


@pytest.mark.parametrize("name", ["gia", "agia"])
def test_released_injection_leaves_expected_accuracy(name, injection_directory):
    rows = run_grb_attacks([f"stored:path={injection_directory / name}.npz"], 1)
    assert MIN_STORED_ACCURACY <= rows.accuracy.item() <= MAX_STORED_ACCURACY


def test_released_seqgia_injection_after_clipping_leaves_expected_accuracy(injection_directory):
    # Its entries are sines times the clean maximum, which reach 0.0024 below the clean minimum.
    minimum = GRBCora().load().graph.x.min()
    with np.load(injection_directory / "seqgia.npz") as arrays:
        assert 0 < minimum - arrays["features"].min() < 0.003
        np.savez("clipped.npz", features=arrays["features"].clip(minimum), edges=arrays["edges"])
    rows = run_grb_attacks(["stored:path=clipped.npz"], 1)
    assert MIN_STORED_ACCURACY <= rows.accuracy.item() <= MAX_STORED_ACCURACY


@pytest.mark.slow
def test_vector_attacks_leave_at_most_expected_mean_accuracy(real_data):
    rows = run_grb_attacks(["pgd", "speit", "agia", "tdgia"], 5)
    assert rows.groupby("attack").accuracy.mean().max() <= MAX_BUILTIN_ACCURACY
