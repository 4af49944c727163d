from record_factory import create_records


def test_submission_reports_runs_missing_for_rank(checkout):
    complete_records = []
    for attack in ("random", "pso"):
        complete_records += create_records(attack, [70] * 4) + create_records(attack, [75] * 4, budget=0.01)
    output = checkout.submit_records("complete", complete_records)
    assert output.count('"Attacks: cora, gcn, poisoning": ranked') == 4

    partial_records = create_records("gani", [60] * 3)
    partial_records += create_records(
        "margin", [60] * 3, defense="sentinel", replay=True, access=("queries",)
    )
    output = checkout.submit_records("partial", partial_records)
    assert "for a rank it lacks budget 0.01 with seeds 0, 1, 2, 3; budget 0.05 with seeds 3" in output
    assert 'injection at 0.05, poisoning": for a rank it lacks margin with seeds 0, 1, 2' in output
