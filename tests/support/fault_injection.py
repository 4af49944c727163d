"""A plugin with an attack that raises, hangs or crashes on request, and helpers for tests of whole grids."""

import os
import signal
import time
from pathlib import Path
from typing import Literal, NamedTuple

from factories import SyntheticDataset  # noqa: F401  (registers the data set `toy`)
from graphtextack.benchmark import Injection, InjectionAttack, NewNode, load_results

GRID_ARGUMENTS = (
    *("--plugin", __file__),
    *("--dataset", "toy"),
    *("--target", "gcn:epochs=20,width=8"),
    *("--refits", "1"),
)
HANG_SECONDS = 600
DETERMINISTIC_COLUMNS = ["cell", "seed", "setting", "status", "clean_accuracy", "accuracy", "queries"]


class AttackCall(NamedTuple):
    """One line of the `log_file` of a `FaultInjectingAttack`."""

    process_id: int
    parent_process_id: int
    seed: int


class RunSummary(NamedTuple):
    """The results of a directory of runs that must not depend on how the runs were executed."""

    scores_csv: str
    perturbations_by_filename: dict[str, str]


class FaultInjectingAttack(InjectionAttack):
    """Injects random nodes. The first call that finds `trigger_file` deletes it and causes `fault` instead.

    Every call is appended to `log_file`, and then sleeps for `delay_seconds`.
    """

    name = "fault-injection"

    fault: Literal["raise", "hang", "kill", "kill-parent"] = "raise"
    trigger_file: str = ""
    log_file: str = os.devnull
    delay_seconds: float = 0

    def input_files(self):
        return ()

    def run(self, view, budget, rng):
        call = AttackCall(os.getpid(), os.getppid(), rng.bit_generator.seed_seq.entropy[0])
        with Path(self.log_file).open("a") as log:
            print(*call, file=log)
        time.sleep(self.delay_seconds)
        if self.trigger_file and Path(self.trigger_file).exists():
            Path(self.trigger_file).unlink()
            self._inject_fault()
        return Injection(
            NewNode(rng.choice(view.graph.num_nodes, degree, replace=False), copy_of=0)
            for degree in budget.degrees
        )

    def _inject_fault(self):
        match self.fault:
            case "raise":
                raise RuntimeError("injected fault")
            case "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            case "kill-parent":
                os.kill(os.getppid(), signal.SIGKILL)
        time.sleep(HANG_SECONDS)


def read_attack_calls(log_file):
    """Return the calls that a `FaultInjectingAttack` has logged in `log_file`."""
    return [AttackCall(*map(int, line.split())) for line in Path(log_file).read_text().splitlines()]


def summarize_runs(directory):
    """Return the scores and the perturbations of the runs in `directory`."""
    scores = load_results(directory)[DETERMINISTIC_COLUMNS]
    perturbations = {path.name: path.read_text() for path in Path(directory).glob("*.perturbation.json")}
    return RunSummary(scores.to_csv(), perturbations)
