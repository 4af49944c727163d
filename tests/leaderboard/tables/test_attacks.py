import re
import shlex

import pytest

from graphtextack.cli.arguments import build_parser
from graphtextack.leaderboard.analysis.aggregation import aggregate_records
from graphtextack.leaderboard.tables.attacks import build_attack_tables
from record_factory import create_records


def build_rows(records):
    """Return the cells of the only attack table of `records`, by row name and then by column header."""
    (table,) = build_attack_tables(aggregate_records(records))
    rows = {}
    for row in table.rows:
        column_cells = [cell for cell in row for _ in range(cell.column_span)]
        rows[str(row[0])] = dict(zip(table.headers, column_cells, strict=True))
    return rows


@pytest.fixture
def paired_rows():
    """`b` is consistently a little above `a`. `c` is far above both, but inconsistently."""
    return build_rows(
        [
            *create_records("a", [60, 70, 50]),
            *create_records("b", [60.5, 70.6, 50.4]),
            *create_records("c", [75, 65, 55]),
        ]
    )


@pytest.fixture
def mixed_rows():
    return build_rows(
        [
            *create_records("a", [70, 70]),
            *create_records("a", [75, 75], budget=0.01),
            *create_records("b", [71, 71, 0]),
            *create_records("b", [74, 74], budget=0.01),
            *create_records("c", [72, 72]),
            *create_records("c", [76, 76], budget=0.01),
            *create_records("partial", [10, 10]),
            *create_records("flips", [5, 5], family="structure"),
            *create_records("t1", [78, 78], family="text", budget="train"),
            *create_records("t2", [77], family="text", budget="train"),
        ]
    )


def test_accuracy_cell_with_insignificant_difference_is_marked_as_tie(paired_rows):
    cells = [paired_rows[name]["0.05"] for name in "abc"]
    assert list(map(str, cells)) == ["60.00 ± 10.00", "60.50 ± 10.10", "65.00 ± 10.00 ≈"]
    assert [cell.style for cell in cells] == ["best", "second", None]


def test_rank_interval_cell_with_ties_is_range(paired_rows):
    assert [paired_rows[name]["place"].text for name in "abc"] == ["1-2", "2-3", "1-3"]


def test_drop_cell_shows_confidence_interval(paired_rows):
    assert paired_rows["a"]["drop"].text == "20.00 [-4.84, 44.84]"


def test_cost_cells_show_values_per_node(paired_rows):
    texts = [paired_rows["a"][header].text for header in ("queries/node", "s/node", "MB")]
    assert texts == ["50", "0.20000", "7"]


def test_equal_means_share_first_position():
    records = create_records("a", [60, 62]) + create_records("b", [62, 60]) + create_records("c", [70, 70])
    rows = build_rows(records)
    assert [rows[name]["0.05"].style for name in "abc"] == ["best", "best", None]
    assert [rows[name]["rank"].text for name in "abc"] == ["1.5", "1.5", "3.0"]


def test_rank_cells_cover_only_complete_injections(mixed_rows):
    assert {name: row["rank"].text for name, row in mixed_rows.items()} == {
        "(clean)": "",
        "a": "1.5",
        "b": "1.5",
        "c": "3.0",
        "partial": "-",
        "flips †": "-",
        "best text: t2 on train †": "-",
        "t1 on train †": "-",
    }


def test_unranked_attack_is_not_highlighted(mixed_rows):
    assert mixed_rows["a"]["0.05"].style == "best"
    assert mixed_rows["partial"]["0.05"].style is None


def test_accuracy_cell_without_runs_is_dash(mixed_rows):
    assert mixed_rows["partial"]["0.01"].text == "-"


def test_accuracy_cell_with_different_seeds_shows_seed_count(mixed_rows):
    assert mixed_rows["b"]["0.05"].text.endswith("(3 seeds)")


def test_titles_of_groups_with_different_data_are_distinct():
    records = create_records("a", [70, 71]) + create_records("a", [1], data="other")
    assert len({table.title for table in build_attack_tables(aggregate_records(records))}) == 2


def test_name_cell_with_different_clean_accuracy_is_marked():
    records = create_records("a", [70]) + create_records("b", [70]) + create_records("c", [70], clean=81)
    assert set(build_rows(records)) == {"(clean)", "a", "b", "c §"}


def test_name_cells_of_two_code_versions_have_hashes():
    rows = build_rows(create_records("a", [70, 71]) + create_records("a", [5, 5], source="edited"))
    assert len([name for name in rows if re.fullmatch("a @[0-9a-f]{6}", name)]) == 2


@pytest.mark.parametrize("hardware", [{"cpu": "another"}, {"instructions": "AVX512"}], ids=str)
@pytest.mark.parametrize("header", ["s/node", "seconds"])
def test_timing_cell_on_different_hardware_is_marked(hardware, header):
    records = create_records("a", [70, 71]) + create_records("b", [70, 71])
    rows = build_rows(records + create_records("c", [70, 71], **hardware))
    assert [rows[name][header].marks for name in "abc"] == [(), (), ("‡",)]


def test_timing_cells_prefer_runs_without_concurrent_jobs():
    records = create_records("mixed", [70]) + create_records("mixed", [71], first_seed=1, jobs=4)
    rows = build_rows(records + create_records("concurrent", [70, 71], jobs=4))
    assert [str(rows[name]["s/node"]) for name in ("mixed", "concurrent")] == ["0.20000", "0.80000 ¶"]
    assert [str(rows[name]["seconds"]) for name in ("mixed", "concurrent")] == ["2.00", "8.00 ¶"]


def test_accuracy_cell_command_reproduces_its_config(special_label):
    encoder = {"name": "e", "precision": "bf16"}
    records = create_records(
        special_label, [1, 2], first_seed=7, refits=1, defense="svd:rank=5", budget=0.02, encoder=encoder
    )
    command = build_rows(records)[special_label]["0.02"].command
    arguments = build_parser().parse_args(shlex.split(command)[1:])
    expected_arguments = {
        "attack": [special_label],
        "defense": ["svd:rank=5"],
        "budget": ["0.02"],
        "setting": ["poisoning"],
        "seeds": 2,
        "first_seed": 7,
        "refits": 1,
        "precision": "bf16",
    }
    assert {name: getattr(arguments, name) for name in expected_arguments} == expected_arguments
