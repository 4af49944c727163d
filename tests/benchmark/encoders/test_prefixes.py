import pytest

from graphtextack.benchmark.encoders.prefixes import is_e5_model


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("intfloat/multilingual-e5-large", True),
        ("hub/models--intfloat--e5-small-v2/snapshots/ffb93f3b", True),
        ("models/e5_base", True),
        ("all-MiniLM-L6-v2", False),
        ("x/e5-mistral-7b-instruct", False),
    ],
)
def test_is_e5_model_detects_models_with_query_prefix(name, expected):
    assert is_e5_model(name) == expected
