import pytest

from graphtextack.leaderboard.analysis.aggregation import aggregate_records
from graphtextack.leaderboard.analysis.paper_agreement import (
    Agreement,
    GraphTextackRanks,
    compare_with_paper,
)
from record_factory import create_records

# In the paper's Table 6, GraphTextack at 0.05 reduces the accuracy of gcn-tuned on Cora from 79.98 to 55.64.
PAPER_DROP = 79.98 - 55.64


def compare_records(records):
    return compare_with_paper(aggregate_records(records))


@pytest.mark.parametrize(("accuracy", "expected_counts"), [(57, (1, 0, 0)), (78, (0, 1, 0)), (50, (0, 0, 1))])
def test_agreement_classifies_drop_by_gap(accuracy, expected_counts):
    records = create_records("graphtextack", [accuracy] * 3, target="gcn-tuned")
    (summary,) = compare_records(records).victim_summaries
    expected_gap = pytest.approx(80 - accuracy - PAPER_DROP)
    assert summary.agreements == [Agreement("poisoning", *expected_counts, expected_gap)]


def test_graphtextack_ranks_exclude_incomparable_attacks():
    records = create_records("graphtextack", [70], target="gcn-tuned")
    records += create_records("pso", [60], target="gcn-tuned")
    records += create_records("wtgia-words", [50], target="gcn-tuned")
    (summary,) = compare_records(records).victim_summaries
    assert summary.graphtextack_ranks == [
        GraphTextackRanks("poisoning", 0.05, attack_count=2, by_paper_drop=1, by_drop=2, by_speed=1)
    ]


def test_best_text_result_matches_largest_drop():
    records = create_records("hotflip", [60], target="gcn-tuned", family="text", budget="train")
    records += create_records("viper", [70], target="gcn-tuned", family="text", budget="train")
    (summary,) = compare_records(records).victim_summaries
    labels = {
        comparison.paper_result.attack: comparison.first_run_group.attack.label
        for comparison in summary.comparisons
    }
    assert labels["best-text"] == "hotflip"


@pytest.mark.parametrize(("target", "expected_count"), [("gcn-tuned", 1), ("gcn", 0)])
def test_paper_coverage_excludes_substitute_target(target, expected_count):
    coverages = compare_records(create_records("graphtextack", [70], target=target)).coverages
    assert sum(coverage.result_count - coverage.missing_count for coverage in coverages) == expected_count
