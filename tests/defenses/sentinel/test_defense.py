from graphtextack.benchmark import run


def test_sentinel_on_cora_neutralizes_injection_at_similar_clean_accuracy(real_data):
    runs = run(
        "cora",
        defense=["none", "sentinel"],
        attack="margin:text=copied",
        setting="poisoning",
        seeds=1,
        first_seed=100,
        refits=1,
        progress=False,
    )
    undefended_runs = runs[runs.defense == "none"]
    defended_runs = runs[runs.defense == "sentinel"]

    assert undefended_runs["drop"].item() > 12
    assert defended_runs["drop"].max() < 4
    assert defended_runs.clean_accuracy.min() > undefended_runs.clean_accuracy.item() - 3
