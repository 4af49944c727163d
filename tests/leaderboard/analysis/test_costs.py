from graphtextack.leaderboard.analysis.aggregation import RunGroup
from graphtextack.leaderboard.analysis.costs import AttackCosts, compute_costs
from record_factory import create_records


def compute_record_costs(records):
    return compute_costs(RunGroup(tuple(records), "poisoning"))


def test_costs_with_mixed_timing_ignore_concurrent_durations():
    records = create_records("a", [70]) + create_records("a", [71], first_seed=1, jobs=4)
    assert compute_record_costs(records) == AttackCosts(
        queries_per_change=50, seconds_per_change=0.2, mean_seconds=2, median_memory_mb=7, is_timed_alone=True
    )


def test_costs_with_only_concurrent_runs_use_their_durations():
    costs = compute_record_costs(create_records("a", [70, 71], jobs=4))
    assert costs.mean_seconds == 8
    assert not costs.is_timed_alone


def test_costs_per_change_without_changes_are_none():
    # The factory's records add nodes, which are not the changes of a structure attack.
    costs = compute_record_costs(create_records("a", [70], family="structure"))
    assert costs.queries_per_change is None
    assert costs.seconds_per_change is None
