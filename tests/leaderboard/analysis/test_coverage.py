import pytest

from graphtextack.leaderboard.analysis.coverage import compute_coverage
from graphtextack.leaderboard.tables.coverage import build_coverage_table
from record_factory import create_records


def create_text_records(settings):
    return [
        record
        for attack in ("bert-attack", "viper")
        for setting in settings
        for record in create_records(attack, [1] * 3, budget="train", setting=setting)
    ]


def compute_text_coverage(records):
    (coverage,) = (coverage for coverage in compute_coverage(records) if coverage.suite == "text")
    return coverage


def test_coverage_with_missing_attacks_lists_only_that_axis():
    coverage = compute_text_coverage(create_text_records(["poisoning", "evasion"]))
    assert coverage.run_count == 12
    assert coverage.incomplete_run_count == 6
    assert coverage.missing_values == {"attack": ["hotflip", "wtgia"]}


def test_run_without_every_setting_is_incomplete():
    coverage = compute_text_coverage(create_text_records(["poisoning"]))
    assert coverage.incomplete_run_count == 12
    assert coverage.has_scores


@pytest.mark.parametrize(
    ("settings", "expected_texts"),
    [
        (["poisoning", "evasion"], ["attack hotflip, wtgia", "6 of 12"]),
        (["poisoning"], ["some", "0 of 12"]),
        ([], ["all", "0 of 12"]),
    ],
)
def test_coverage_table_describes_missing_runs(settings, expected_texts):
    table = build_coverage_table(create_text_records(settings))
    (row,) = (row for row in table.rows if row[0].text == "text")
    assert [cell.text for cell in row[2:]] == expected_texts
