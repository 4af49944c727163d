import pytest

from graphtextack.leaderboard.analysis.aggregation import aggregate_records
from record_factory import create_records


def test_aggregation_separates_different_data_or_devices():
    records = create_records("a", [70, 71]) + create_records("b", [70, 71])
    records += create_records("a", [1], data="other")
    records += create_records("a", [1], device="cuda")
    assert sorted(len(group.run_groups) for group in aggregate_records(records)) == [1, 1, 2]


def test_run_group_of_one_cell_averages_its_seeds():
    (comparison_group,) = aggregate_records(create_records("a", [70, 74], first_seed=3))
    (run_group,) = comparison_group.run_groups
    assert run_group.seeds == [3, 4]
    assert run_group.mean_accuracy == 72
    assert run_group.drops == [10, 6]


def test_attack_version_is_set_only_for_ambiguous_labels():
    records = (
        create_records("a", [70]) + create_records("a", [5], source="edited") + create_records("b", [70])
    )
    (comparison_group,) = aggregate_records(records)
    attacks = {run_group.attack for run_group in comparison_group.run_groups}
    assert len(attacks) == 3
    assert [attack.label for attack in attacks if attack.version is None] == ["b"]


@pytest.mark.parametrize(("is_replay", "expected"), [(False, True), (True, False)])
def test_surrogate_attack_is_surrogate_transfer_unless_replayed(is_replay, expected):
    (comparison_group,) = aggregate_records(create_records("a", [70], surrogate=True, replay=is_replay))
    assert comparison_group.run_groups[0].attack.is_surrogate_transfer == expected


@pytest.mark.parametrize(
    ("access_used", "expected"), [(("embeddings", "gradients"), False), (("embeddings",), True)]
)
def test_adaptive_attack_is_transfer_only_without_gradients(access_used, expected):
    (record,) = create_records("a", [70])
    cost = record.cost.model_copy(update={"access_used": access_used})
    (comparison_group,) = aggregate_records([record.model_copy(update={"cost": cost, "is_adaptive": True})])
    assert comparison_group.run_groups[0].attack.is_surrogate_transfer == expected
