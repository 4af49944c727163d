"""Synthetic records, for tests of the code that stores and reports results."""

from graphtextack.benchmark.store.record import ComponentConfig, Cost, Record, RunConfig, Score, Stealth

DEFAULT_LABELS = {"dataset": "cora", "target": "gcn", "defense": "none"}
DEFAULT_CONFIG_FIELDS = {
    "family": "injection",
    "access": (),
    "surrogate": False,
    "replay": False,
    "budget": 0.05,
    "refits": 3,
    "data": "",
    "encoder": None,
    "device": "cpu",
}


def create_component_config(label, source=""):
    """Return a component's config with the label `label` and the source hash `source`."""
    name = label.partition(":")[0]
    return ComponentConfig(name=name, label=label, parameters={"label": label}, source=source)


def create_records(
    attack,
    accuracies,
    *,
    first_seed=0,
    clean=80.0,
    cpu="a CPU",
    instructions="AVX2",
    jobs=1,
    setting="poisoning",
    source="",
    **config_overrides,
):
    """Return one finished record per entry of `accuracies`, with consecutive seeds from `first_seed`.

    Args:
        attack: The attack's label.
        accuracies: The accuracies after the attack, in percent.
        first_seed: The seed of the first record.
        clean: The clean accuracy, in percent.
        cpu: The recorded CPU name.
        instructions: The recorded instruction set.
        jobs: The number of concurrent jobs. The attack's seconds are proportional to it.
        setting: The setting of the scores.
        source: The attack's source hash.
        config_overrides: Fields of `RunConfig`. `dataset`, `target` and `defense` are given as labels.
    """
    config_fields = DEFAULT_CONFIG_FIELDS | DEFAULT_LABELS | config_overrides
    for kind in DEFAULT_LABELS:
        config_fields[kind] = create_component_config(config_fields[kind])
    config_fields["attack"] = create_component_config(attack, source)
    hardware = {"cpu": cpu, "instructions": instructions}
    if jobs > 1:
        hardware["jobs"] = str(jobs)
    cost = Cost(
        queries=500,
        predictions=0,
        attack_seconds=2 * jobs,
        seconds_per_node=0.2,
        peak_memory_mb=900,
        attack_memory_mb=7,
        access_used=(),
    )
    return [
        Record(
            config=RunConfig(**config_fields, seed=seed),
            status="ok",
            scores={setting: Score(clean_accuracy=clean, accuracy=accuracy, clean_macro_f1=0, macro_f1=0)},
            cost=cost,
            changes={"nodes_added": 10},
            stealth=Stealth(similarity_shift=0, duplicate_share=0, degree_distance=0, detector_auc=0.7),
            hardware=hardware,
        )
        for seed, accuracy in enumerate(accuracies, first_seed)
    ]
