"""Creation of a threat model from its spec."""

from __future__ import annotations

from graphtextack.benchmark.contracts.threat_model import THREAT_MODELS, ThreatModel
from graphtextack.benchmark.registry.spec_parser import parse_spec
from graphtextack.benchmark.runtime.errors import ConfigError
from graphtextack.benchmark.runtime.suggestions import format_unknown_name_error


def parse_threat_model(spec: str) -> ThreatModel:
    """Return the threat model for `spec`, which is `name[:key=value,...]`. Raises `ConfigError` if it is invalid."""
    name, parameters = parse_spec(spec)
    if name not in THREAT_MODELS:
        raise ConfigError(format_unknown_name_error("threat model", name, THREAT_MODELS))
    return THREAT_MODELS[name](**parameters)
