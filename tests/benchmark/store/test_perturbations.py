import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphtextack.benchmark import EdgeFlips, Injection, LabelledGraph, NewNode, TextEdit, TextEdits
from graphtextack.benchmark.conformance.synthetic_graph import create_synthetic_columns
from graphtextack.benchmark.scoring.data_split import PermutedSplit
from graphtextack.benchmark.store.passages import redact_passages
from graphtextack.benchmark.store.perturbations import PerturbationCodec

TEXT_COLUMNS = create_synthetic_columns(text=True)
SPLIT = PermutedSplit.from_dataset(LabelledGraph.assemble(**TEXT_COLUMNS), "auto", 0)
CODEC = PerturbationCodec(SPLIT.ids, SPLIT.graph.texts)
NODE = 4
TEXT = SPLIT.graph.texts[NODE]

# None of these has five words that are separated by spaces.
UNSPACED_TEXTS = [
    "图神经网络在文本属性图上的对抗鲁棒性研究与基准测试",
    "การวิเคราะห์ความทนทานของโครงข่ายประสาทเทียม",
    "https://example.org/a/very/long/path/without/any/spaces",
    "Short title",
    "短い題",
    "words\tthat\tare\tseparated\tby\ttabs\tand\tnot\tby\tspaces",
]
UNSPACED_SPLIT = PermutedSplit.from_dataset(
    LabelledGraph.assemble(**TEXT_COLUMNS | {"texts": UNSPACED_TEXTS * 25}), "auto", 0
)
UNSPACED_CODEC = PerturbationCodec(UNSPACED_SPLIT.ids, UNSPACED_SPLIT.graph.texts)


def assert_round_trip(codec, perturbation):
    assert codec.deserialize_perturbation(codec.serialize_perturbation(perturbation)) == perturbation


@given(st.text(), st.integers(0, 30), st.integers(0, 9))
def test_codec_with_any_perturbation_kind_round_trips(text, start, length):
    edited_text = TEXT[:start] + text + TEXT[start + length : -3]
    assert_round_trip(CODEC, Injection([NewNode([3, 1], copy_of=0), NewNode([], text=text)]))
    assert_round_trip(CODEC, EdgeFlips([(5, 2), (0, 1)]))
    assert_round_trip(CODEC, TextEdits([TextEdit(NODE, edited_text), TextEdit(5, text)]))


@given(st.lists(st.sampled_from([TEXT, TEXT[9:60], SPLIT.graph.texts[7], " ", "", "\n", "new words"])))
def test_codec_with_word_passages_round_trips(parts):
    assert_round_trip(CODEC, Injection([NewNode([1], text=" ".join(parts))]))


@given(st.lists(st.sampled_from([*UNSPACED_TEXTS, UNSPACED_TEXTS[0][5:], "图神", " ", "x"])))
def test_codec_with_unspaced_passages_round_trips(parts):
    assert_round_trip(UNSPACED_CODEC, Injection([NewNode([1], text="".join(parts))]))


def test_serialize_text_edit_stores_only_changed_span():
    content = json.loads(CODEC.serialize_perturbation(TextEdits([TextEdit(NODE, "X" + TEXT[1:])])))
    assert content == {"edits": [{"node": SPLIT.ids[NODE], "spans": [[0, 1, "X"]]}]}


def test_serialize_word_passage_stores_reference():
    quoting_text = f"so they say: {' '.join(TEXT.split()[1:9])} or not"
    content = json.loads(
        CODEC.serialize_perturbation(Injection([NewNode([], text=quoting_text), NewNode([], text=TEXT)]))
    )
    assert [node["text"] for node in content["nodes"]] == [
        ["so they say:", [SPLIT.ids[NODE], 1, 9], "or not"],
        [[SPLIT.ids[NODE], 0, len(TEXT.split())]],
    ]


@pytest.mark.parametrize("passage", [*UNSPACED_TEXTS, UNSPACED_TEXTS[0][3:12], UNSPACED_TEXTS[2][5:40]])
def test_serialize_unspaced_passage_stores_reference(passage):
    edited_node = UNSPACED_SPLIT.graph.texts.index("Short title")
    escaped_passage = json.dumps(passage)[1:-1]
    for perturbation in (
        Injection([NewNode([], text=passage), NewNode([], text=f"new ({passage}) words")]),
        TextEdits([TextEdit(edited_node, f"Short title: {passage}")]),
    ):
        assert escaped_passage not in UNSPACED_CODEC.serialize_perturbation(perturbation)
        assert_round_trip(UNSPACED_CODEC, perturbation)


def test_redact_passages_replaces_all_but_single_words():
    message = f"KeyError: {UNSPACED_TEXTS[0]!r} in line 3"
    redacted_message = redact_passages(message, ["a", "b"], [UNSPACED_TEXTS[0], "line"])
    assert redacted_message == "KeyError: '[text of node a]' in line 3"
