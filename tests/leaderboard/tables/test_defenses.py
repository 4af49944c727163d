import sys
from pathlib import Path

import pytest

from graphtextack.leaderboard.analysis.aggregation import aggregate_records
from graphtextack.leaderboard.tables.defenses import build_defense_tables
from plugins import run_grid
from record_factory import create_records

PLUGIN_SOURCE = """
import numpy as np
from graphtextack.benchmark import Defense, EdgeFilter

class DegreeFilter(EdgeFilter):
    def summarise(self, rows, sources, targets, twins):
        return np.bincount(targets, minlength=len(rows))[:, None]

    def weigh(self, rows, summaries, us, vs):
        return np.minimum(summaries[us, 0], summaries[vs, 0]) > 1

class MinDegree(Defense):
    name = "min-degree"

    def fit(self, graph, supervision, rng):
        return DegreeFilter()
"""


def build_poisoning_table(records):
    (table,) = build_defense_tables(
        group for group in aggregate_records(records) if group.setting == "poisoning"
    )
    return table


def get_column(table, header):
    return [row[table.headers.index(header)] for row in table.rows]


def get_column_texts(table, header):
    return list(map(str, get_column(table, header)))


def create_margin_records(defense, accuracy, **fields):
    return create_records("margin", [accuracy] * 2, defense=defense, access=("queries",), **fields)


def mark_unfinished(record, status):
    return record.model_copy(update={"status": status, "scores": {}, "cost": None})


DIRECT_RECORDS = create_margin_records("custom", 50)


def test_defense_table_ranks_by_worst_shared_attack(defense_records):
    table = build_poisoning_table(defense_records)
    assert get_column_texts(table, "defense") == ["y", "non-local (replays only)", "x", "none", "incomplete"]
    assert get_column_texts(table, "worst attack") == ["q (replay)", "q (replay)", "q", "q", "q"]
    assert [cell.sort_value for cell in get_column(table, "worst case")] == [70.5, 65.5, 55.5, 50.5, 80]
    assert get_column_texts(table, "place") == ["1", "2", "3", "4", "-"]


def test_gain_cell_shows_confidence_interval(defense_records):
    assert get_column_texts(build_poisoning_table(defense_records), "gain")[0] == "20.00 [20.00, 20.00]"


def test_caption_reports_stronger_unshared_attack(defense_records):
    assert "y falls to 30.50 ± 0.71 under extra (replay)" in build_poisoning_table(defense_records).caption


@pytest.mark.parametrize(
    ("defense", "direct_records"),
    [
        ("custom", [mark_unfinished(record, "failed") for record in DIRECT_RECORDS]),
        ("custom", [DIRECT_RECORDS[0], mark_unfinished(DIRECT_RECORDS[1], "timeout")]),
        ("custom", create_margin_records("custom", 50, setting="evasion")),
        ("sentinel", []),
    ],
    ids=["failed", "one timeout", "other setting only", "omitted from the submission"],
)
def test_defense_without_adaptive_runs_has_no_worst_case(defense, direct_records):
    records = create_margin_records("none", 60) + create_margin_records(defense, 79, replay=True)
    table = build_poisoning_table(records + direct_records)
    assert [list(map(str, row)) for row in table.rows] == [
        ["none", "margin", "1", "80.00 ± 0.00", "60.00 ± 0.00", "-", "1"],
        [defense, "-", "-", "80.00 ± 0.00", "-", "-", "-"],
    ]
    assert f"{defense} has no worst case: margin did not finish." in table.caption


def test_non_local_defense_is_ranked_by_replays():
    records = create_margin_records("none", 60) + create_margin_records("svd", 79, replay=True)
    table = build_poisoning_table(records)
    assert get_column_texts(table, "defense") == ["svd", "none"]
    assert get_column_texts(table, "place") == ["1", "2"]


def test_edge_filter_that_summarises_every_node_finishes_adaptive_run(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("plugin.py").write_text(PLUGIN_SOURCE)
    assert run_grid(defense="min-degree", attack="margin").status.tolist() == ["ok", "ok"]
    status, _, error_output = cli("check", "plugin.py")
    assert (status, error_output) == (0, "")
