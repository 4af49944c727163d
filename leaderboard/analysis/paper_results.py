"""The accuracies that the GraphTextack paper reports in its Tables 2, 4, 6 and 7."""

from __future__ import annotations

import csv
from dataclasses import dataclass
from importlib.resources import files

_CLEAN_LABEL = "clean"
# Table 7 (ablations) has no clean accuracies; it uses the victims of Table 2.
_VICTIM_TABLES = {"7": "2"}


@dataclass(frozen=True)
class PaperResult:
    """One accuracy in the paper, in percent, and its `drop` in points from the table's clean accuracy.

    `budget` is None for a clean accuracy and for a text attack.
    """

    table: str
    target: str
    dataset: str
    attack: str
    budget: float | None
    accuracy: float
    drop: float

    @property
    def is_clean(self) -> bool:
        return self.attack == _CLEAN_LABEL


def load_paper_results() -> list[PaperResult]:
    """Return the rows of `leaderboard/paper-results.csv`."""
    text = files("graphtextack.leaderboard").joinpath("paper-results.csv").read_text("utf-8")
    rows = list(csv.DictReader(text.splitlines()))
    clean_accuracies = {
        (row["table"], row["target"], row["dataset"]): float(row["accuracy"])
        for row in rows
        if row["attack"] == _CLEAN_LABEL
    }
    results = []
    for row in rows:
        victim_table = _VICTIM_TABLES.get(row["table"], row["table"])
        clean_accuracy = clean_accuracies[victim_table, row["target"], row["dataset"]]
        accuracy = float(row["accuracy"])
        results.append(
            PaperResult(
                table=row["table"],
                target=row["target"],
                dataset=row["dataset"],
                attack=row["attack"],
                budget=float(row["budget"]) if row["budget"] else None,
                accuracy=accuracy,
                drop=clean_accuracy - accuracy,
            )
        )
    return results
