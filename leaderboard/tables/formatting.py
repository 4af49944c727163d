"""Text forms of statistics, counts and the descriptions of groups."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev

from graphtextack.benchmark.contracts.threat_model import STANDARD_LABEL
from graphtextack.benchmark.grid.defaults import GRID_DEFAULTS
from graphtextack.benchmark.registry.threat_models import parse_threat_model
from graphtextack.benchmark.store.record import RunConfig
from graphtextack.leaderboard.analysis.aggregation import (
    Budget,
    ComparisonGroup,
    Hardware,
    RunGroup,
    compute_comparison_key,
)
from graphtextack.leaderboard.analysis.statistics import compute_confidence_interval
from graphtextack.leaderboard.analysis.threats import Threat
from graphtextack.leaderboard.tables.table import Mark

_VERSION_HASH_LENGTH = 6
# A reproduction command omits these flags if they have these values.
_OMITTED_FLAG_VALUES = {
    "defense": GRID_DEFAULTS["defense"],
    "refits": GRID_DEFAULTS["refits"],
    "first-seed": GRID_DEFAULTS["first_seed"],
    "precision": GRID_DEFAULTS["precision"],
    "device": "cpu",
    "threat-model": GRID_DEFAULTS["threat_model"],
}


def format_mean_and_deviation(values: Sequence[float]) -> str:
    """Return the mean of `values` and, if there are several, their sample standard deviation."""
    mean = f"{fmean(values):z.2f}"
    if len(values) == 1:
        return mean
    return f"{mean} ± {stdev(values):.2f}"


def format_mean_and_interval(values: Sequence[float]) -> str:
    """Return the mean of `values` and, if there are several, its 95% confidence interval."""
    mean = f"{fmean(values):z.2f}"
    if len(values) == 1:
        return mean
    interval = compute_confidence_interval(values)
    return f"{mean} [{interval.lower:z.2f}, {interval.upper:z.2f}]"


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, in the plural unless `count` is 1."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def format_budget(budget: Budget, config: RunConfig) -> str:
    """Return `budget`, or the number of new nodes if the threat model of `config` fixes it."""
    node_count = parse_threat_model(config.threat_model).node_count
    return str(budget) if node_count is None else format_count(node_count, "node")


def format_values(values: Iterable[object]) -> str:
    """Return `values` separated by commas."""
    return ", ".join(map(str, values))


def format_version(version_hash: str) -> str:
    """Return the mark that abbreviates `version_hash`."""
    return Mark.VERSION + version_hash[:_VERSION_HASH_LENGTH]


def format_threat_attack(threat: Threat) -> str:
    """Return the attack label of `threat`, marked if it is a replay."""
    return f"{threat.attack_label} {Mark.REPLAY}" if threat.is_replay else threat.attack_label


def format_worst_attacks(run_group: RunGroup) -> str:
    """Return the worst members of the ensemble `run_group`, with their numbers of seeds if there are several."""
    seed_counts = run_group.worst_attacks
    if len(seed_counts) == 1:
        return format_values(seed_counts)
    return format_values(f"{label} x{seed_count}" for label, seed_count in seed_counts.most_common())


def format_hardware(hardware: Hardware) -> str:
    """Return the CPU and GPU names in `hardware`."""
    return format_values(filter(None, (hardware.cpu, hardware.gpu))) or "unknown hardware"


def format_group_name(comparison_group: ComparisonGroup) -> str:
    """Return the victim of `comparison_group`, followed by what distinguishes it from peers with that victim.

    That is the refit count, precision or device where they differ, and a hash if these are not sufficient.
    """
    config = comparison_group.config
    victim_name = _format_victim(config)
    traits = _list_traits(config)
    peer_traits = [
        _list_traits(peer_config)
        for peer_config in comparison_group.peer_configs
        if _format_victim(peer_config) == victim_name
    ]
    name_parts = [victim_name]
    for index, trait in enumerate(traits):
        if any(other_traits[index] != trait for other_traits in peer_traits):
            name_parts.append(trait)
    if peer_traits.count(traits) > 1:
        name_parts.append(format_version(compute_comparison_key(config)))
    return format_values(name_parts)


def format_group_title(comparison_group: ComparisonGroup) -> str:
    """Return the name and the setting of `comparison_group`."""
    return f"{format_group_name(comparison_group)}, {comparison_group.setting}"


def format_facets(comparison_group: ComparisonGroup) -> dict[str, str]:
    """Return the facets of `comparison_group` by the names of the web page's filters."""
    facets = comparison_group.facets
    return {"data set": facets.dataset, "target": facets.target, "setting": facets.setting}


def describe_measurement(comparison_group: ComparisonGroup, seeds: Sequence[int]) -> str:
    """Return the caption sentence on how the accuracies of `comparison_group` over `seeds` were measured."""
    config = comparison_group.config
    repetitions = format_count(len(seeds), "seed")
    if comparison_group.setting != "evasion":
        repetitions += f", {format_count(config.refits, 'refit')} each"
    clauses = [f"Accuracy in %, mean ± standard deviation over {repetitions}"]
    if config.encoder:
        clauses.append(f"{config.encoder['name']} in {config.encoder['precision']}")
    clauses.append(format_hardware(comparison_group.main_hardware))
    return "; ".join(clauses) + "."


def format_run_command(run_group: RunGroup) -> str:
    """Return the shell command that reproduces `run_group`, with every seed from its first to its last."""
    config = run_group.config
    seeds = run_group.seeds
    flags = {
        "dataset": config.dataset.label,
        "target": config.target.label,
        "defense": config.defense.label,
        "attack": config.attack.label,
        "budget": config.budget,
        "setting": run_group.setting,
        "threat-model": config.threat_model,
        "refits": config.refits,
        "seeds": seeds[-1] - seeds[0] + 1,
        "first-seed": seeds[0],
        "device": config.device,
        "precision": config.precision,
    }
    arguments = [
        f"--{flag}={value}" for flag, value in flags.items() if _OMITTED_FLAG_VALUES.get(flag) != value
    ]
    return shlex.join(["graphtextack", "run", *arguments])


def _format_victim(config: RunConfig) -> str:
    name = f"{config.dataset.label}, {config.target.label}"
    parameters = config.target.parameters
    if "depth" in parameters and "width" in parameters:
        name += f" ({parameters['depth']} x {parameters['width']})"
    if config.threat_model != STANDARD_LABEL:
        name += f", threat model {config.threat_model}"
    return name


def _list_traits(config: RunConfig) -> list[str]:
    return [format_count(config.refits, "refit"), config.precision, config.device]
