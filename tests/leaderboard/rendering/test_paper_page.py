import re

import pytest

from graphtextack.leaderboard.analysis.aggregation import aggregate_records
from graphtextack.leaderboard.analysis.paper_agreement import compare_with_paper
from graphtextack.leaderboard.rendering.paper_page import render_paper_page
from record_factory import create_records


@pytest.fixture
def page():
    """The page without its column padding. The paper's drop for GraphTextack is 24.34 points."""
    records = [
        *create_records("graphtextack", [78] * 3, target="gcn-tuned"),
        *create_records("graphtextack", [57] * 3, target="gcn-tuned", setting="mislabelled"),
        *create_records("wtgia-words", [60] * 3, target="gcn-tuned"),
        *create_records("viper", [79] * 3, target="gcn-tuned", family="text", budget="train"),
    ]
    return re.sub(" +", " ", render_paper_page(compare_with_paper(aggregate_records(records))))


def test_paper_page_counts_agreement_by_setting(page):
    assert "| cora, gcn-tuned | gcn-tuned | poisoning | 0 | 1 | 0 | -22.3 |" in page
    assert "| cora, gcn-tuned | gcn-tuned | mislabelled | 1 | 0 | 0 | -1.3 |" in page


def test_paper_page_shows_agreeing_drop_in_bold(page):
    assert r"| 24.34 | 2.00 \[2.00, 2.00\] | **23.00 \[23.00, 23.00\]** |" in page


def test_paper_page_labels_incomparable_attacks(page):
    assert "wtgia (not comparable: ours is wtgia-words)" in page
    assert "viper (not comparable: ours is viper on train)" in page
