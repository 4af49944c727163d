"""Grids on a Dask cluster of two workers on the loopback interface."""

from pathlib import Path

import pytest

import fault_injection
from fault_injection import read_attack_calls, summarize_runs
from graphtextack.benchmark import load_results, run
from graphtextack.benchmark.execution import dask as dask_executor
from graphtextack.benchmark.runtime.hardware import ComputeResources
from graphtextack.benchmark.store.results import load_runs

distributed = pytest.importorskip("distributed")

LOOPBACK_HOST = "127.0.0.1"
SINGLE_SEED_OPTIONS = {"dataset": "toy:text=true", "setting": "evasion", "seeds": 1, "progress": False}
COUNTING_TARGET_SOURCE = """
from graphtextack.benchmark.targets.gcn import GCN
from training_log import log_training

class CountingGCN(GCN):
    name = "counting-gcn"

    def train(self, *arguments):
        log_training()
        super().train(*arguments)
"""
TRAINING_LOG_TEMPLATE = """
def log_training():
    with open({log_file!r}, "a") as log:
        log.write("x")
"""


@pytest.fixture
def cluster(tmp_path):
    """A cluster of two single-threaded workers with separate cache directories."""
    worker_specs = {
        name: {
            "cls": distributed.Nanny,
            "options": {
                "nthreads": 1,
                "host": LOOPBACK_HOST,
                "env": {"GRAPHTEXTACK_CACHE": str(tmp_path / name)},
            },
        }
        for name in ("first", "second")
    }
    scheduler_spec = {
        "cls": distributed.Scheduler,
        "options": {
            "host": LOOPBACK_HOST,
            "port": 0,
            "dashboard": False,
            "dashboard_address": f"{LOOPBACK_HOST}:0",
        },
    }
    with distributed.SpecCluster(worker_specs, scheduler_spec) as running_cluster:
        yield running_cluster


def count_dask_workers(log_path):
    """Return the number of Dask workers whose processes have logged a call in `log_path`."""
    return len({call.parent_process_id for call in read_attack_calls(log_path)})


def test_cluster_with_killed_worker_equals_serial_results(cli, cluster, tmp_path, tiny_encoder):
    trigger_path = tmp_path / "trigger"
    log_path = tmp_path / "attack.log"
    command = (
        *("run", "--plugin", fault_injection.__file__),
        *("--dataset", "toy", "--dataset", "toy:text=true"),
        *("--target", f"gcn:epochs=20,width=8,encoder={tiny_encoder}"),
        *("--attack", f"fault-injection:fault=kill-parent,trigger_file={trigger_path},log_file={log_path}"),
        *("--attack", "graphtextack:generations=3"),
        *("--defense", "none", "--defense", "cosine-prune"),
        *("--seeds", 3, "--refits", 1),
    )
    assert cli(*command, "--out", "serial").status == 0
    log_path.unlink()
    trigger_path.touch()
    assert cli(*command, "--out", "cluster", "--scheduler", cluster.scheduler_address).status == 0
    assert not trigger_path.exists()
    assert count_dask_workers(log_path) >= 2
    assert summarize_runs("cluster") == summarize_runs("serial")
    assert "¶" in cli("report", "cluster").stdout


def test_cluster_with_several_attacks_computes_artifacts_once(cluster, tmp_path, tiny_encoder):
    training_log_path = tmp_path / "training.log"
    attack_log_path = tmp_path / "attack.log"
    Path("counting_target.py").write_text(COUNTING_TARGET_SOURCE)
    Path("training_log.py").write_text(TRAINING_LOG_TEMPLATE.format(log_file=str(training_log_path)))
    # The delays make the attacks distinct, and slow enough for the scheduler to use both workers.
    attacks = [
        f"fault-injection:delay_seconds={0.5 + index / 100},log_file={attack_log_path}" for index in range(8)
    ]
    for fault in ("hang", "kill"):
        Path(fault).touch()
        attacks.append(f"fault-injection:fault={fault},trigger_file={tmp_path / fault}")

    with distributed.Client(cluster) as client:
        client.wait_for_workers(2)
        initial_worker_addresses = set(client.nthreads())
        run(
            target=f"counting-gcn:epochs=5,encoder={tiny_encoder}",
            attack=attacks,
            plugin=[fault_injection.__file__, "counting_target.py"],
            scheduler=client,
            time_limit=10,
            **SINGLE_SEED_OPTIONS,
        )
        # Neither the hang nor the crash has terminated a Dask worker.
        assert set(client.nthreads()) == initial_worker_addresses

    assert load_results("runs").status.value_counts().to_dict() == {"ok": 8, "timeout": 1, "failed": 1}
    assert count_dask_workers(attack_log_path) == 2
    assert training_log_path.read_text() == "x"
    embedding_caches = list(tmp_path.rglob("*.sqlite"))
    assert len(embedding_caches) == 1


def test_cluster_resolves_resources_on_worker(cluster, tiny_encoder, monkeypatch):
    options = SINGLE_SEED_OPTIONS | {
        "plugin": fault_injection.__file__,
        "target": f"gcn:epochs=20,encoder={tiny_encoder}",
        "attack": "random",
    }
    run(**options, out="serial")
    expected_precision = "bf16" if ComputeResources().has_bf16 else "fp32"

    # The client can resolve no device, and its default precision differs from the workers'.
    monkeypatch.setattr(ComputeResources, "from_device", None)
    monkeypatch.setattr("torch.cpu.get_capabilities", lambda: {"amx_bf16": expected_precision == "fp32"})
    monkeypatch.setattr(dask_executor, "_TEXTS_PER_TASK", 40)
    run(**options, scheduler=cluster.scheduler_address, out="cluster")

    (serial_record,) = load_runs(["serial"]).records
    (cluster_record,) = load_runs(["cluster"]).records
    assert cluster_record.config.precision == expected_precision
    assert cluster_record.scores == serial_record.scores
