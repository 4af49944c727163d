"""Records as flat rows: one per run and setting."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphtextack.benchmark.contracts.setting import SETTING_NAMES
from graphtextack.benchmark.contracts.threat_model import STANDARD_LABEL
from graphtextack.benchmark.store.diagnostics import Diagnoses, diagnose_records
from graphtextack.benchmark.store.ensemble import EnsembleRecord
from graphtextack.benchmark.store.record import COMPONENT_KINDS, Record

COLUMNS = (
    *("dataset", "target", "defense", "attack", "budget", "seed", "setting", "status"),
    *("clean_accuracy", "accuracy", "drop", "clean_macro_f1", "macro_f1"),
    *("queries", "predictions", "attack_seconds", "seconds_per_node", "peak_memory_mb", "attack_memory_mb"),
    *("nodes_added", "edges_added", "edges_removed", "texts_changed", "share_of_texts", "share_of_words"),
    *("similarity_shift", "duplicate_share", "degree_distance", "detector_auc", "mlp_accuracy"),
    *("replay", "family", "access", "refits", "cell", "reason", "threat_model"),
    *("variant", "worst_attack", "suspect"),
)
_CELL_KEY_LENGTH = 8


def get_sort_key(record: Record) -> tuple[Any, ...]:
    """Return the key that orders `record` in reports: undefended before defended, numeric budgets before named."""
    config = record.config
    return (
        config.dataset.label,
        config.target.label,
        config.threat_model != STANDARD_LABEL,
        config.threat_model,
        config.is_defended,
        config.defense.label,
        config.family,
        config.attack.label,
        isinstance(config.budget, str),
        config.budget,
        config.replay,
        config.variant or "",
        config.cell_key,
        config.seed,
    )


def flatten_records(records: Sequence[Record]) -> list[dict[str, Any]]:
    """Return `records` as sorted rows with the keys `COLUMNS`, one per run and setting.

    A run without scores has one row, whose setting is None.
    """
    diagnoses = diagnose_records(records)
    rows = []
    for record in sorted(records, key=get_sort_key):
        run_values = _get_run_values(record)
        for score_values in _list_score_values(record, diagnoses) or [{}]:
            values = run_values | score_values
            rows.append({column: values.get(column) for column in COLUMNS})
    return rows


def _get_run_values(record: Record) -> dict[str, Any]:
    """Return the values that are equal in all rows of `record`."""
    config = record.config
    return {
        **{kind: getattr(config, kind).label for kind in COMPONENT_KINDS},
        **config.model_dump(include={"budget", "seed", "family", "refits", "replay", "variant"}),
        **record.model_dump(include={"status", "reason", "mlp_accuracy"}),
        **(record.cost.model_dump() if record.cost else {}),
        **record.changes,
        **(record.stealth.model_dump() if record.stealth else {}),
        "access": "+".join(config.access) or "none",
        "threat_model": config.threat_model,
        "worst_attack": record.worst_attack if isinstance(record, EnsembleRecord) else None,
        "cell": config.cell_key[:_CELL_KEY_LENGTH],
    }


def _list_score_values(record: Record, diagnoses: Diagnoses) -> list[dict[str, Any]]:
    cell_key = record.config.cell_key
    return [
        {
            "setting": setting,
            "drop": score.clean_accuracy - score.accuracy,
            "suspect": "+".join(diagnoses.get((cell_key, setting), ())) or None,
            **score.model_dump(),
        }
        for setting in SETTING_NAMES
        if (score := record.scores.get(setting))
    ]
