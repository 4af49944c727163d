import pytest

from graphtextack.benchmark.store.record import Run, VictimTraits
from graphtextack.leaderboard.comparison import compare_runs
from record_factory import create_records


def compare_with_rescored_run(accuracy, cpu, tolerance=None, **fields):
    """Return the outcome for a record of `accuracy` on `cpu` that is rescored as 50 on "a CPU"."""
    (stored_record,) = create_records("a", [accuracy], cpu=cpu, **fields)
    (rescored_record,) = create_records("a", [50], **fields)
    return compare_runs(stored_record, Run(rescored_record), None, tolerance).outcome


@pytest.mark.parametrize(
    ("precision", "cpu", "accuracy", "tolerance", "expected_outcome"),
    [
        ("bf16", "a CPU", 50.4, None, "verified"),
        ("bf16", "a CPU", 51, None, "FAILED"),
        ("bf16", "another", 50, None, "approximate"),
        ("bf16", "another", 53.9, None, "approximate"),
        ("bf16", "another", 54.1, None, "FAILED"),
        ("bf16", "another", 52, 2.5, "verified"),
        ("fp32", "another", 50.4, None, "verified"),
        ("fp32", "another", 51, None, "FAILED"),
    ],
)
def test_bf16_on_other_hardware_is_never_verified_by_default(
    precision, cpu, accuracy, tolerance, expected_outcome
):
    outcome = compare_with_rescored_run(accuracy, cpu, tolerance, encoder={"precision": precision})
    assert outcome == expected_outcome


@pytest.mark.parametrize("fields", [{"target": "ofa"}, {"defense": "gnnguard"}])
@pytest.mark.parametrize(
    ("cpu", "accuracy", "expected_outcome"),
    [
        ("another", 50.4, "verified"),
        ("another", 55, "approximate"),
        ("another", 57, "FAILED"),
        ("a CPU", 51, "FAILED"),
    ],
)
def test_sensitive_victim_is_verified_only_within_default_tolerance(fields, cpu, accuracy, expected_outcome):
    assert compare_with_rescored_run(accuracy, cpu, **fields) == expected_outcome


@pytest.mark.parametrize(("has_gradients", "expected_outcome"), [(True, "verified"), (False, "FAILED")])
def test_record_that_denies_gradients_of_its_victim_fails(has_gradients, expected_outcome):
    (record,) = create_records("a", [50])
    traits = VictimTraits(has_embeddings=True, has_gradients=True, is_local=True)
    rescored_record = record.model_copy(update={"victim": traits})
    stored_traits = traits.model_copy(update={"has_gradients": has_gradients})
    stored_record = record.model_copy(update={"victim": stored_traits})
    assert compare_runs(stored_record, Run(rescored_record), None, None).outcome == expected_outcome
