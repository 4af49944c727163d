"""The stored result of one run. docs/records.md describes the format."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Final, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from graphtextack.benchmark.contracts.defense import NO_DEFENSE
from graphtextack.benchmark.contracts.setting import SettingName
from graphtextack.benchmark.contracts.threat_model import STANDARD_LABEL, THREAT_MODELS
from graphtextack.benchmark.contracts.victim import Capability
from graphtextack.benchmark.registry.ensemble import ENSEMBLE_NAME
from graphtextack.benchmark.runtime.arithmetic import select_arithmetic
from graphtextack.benchmark.runtime.hashing import compute_hash

if TYPE_CHECKING:
    from graphtextack.benchmark.contracts.defense import Defense
    from graphtextack.benchmark.contracts.target import Target

# The version of the evaluation protocol, and that of the file format.
PROTOCOL_VERSION = 1
FORMAT_VERSION: Final = 1

# The fields of `RunConfig` that hold a `ComponentConfig`.
COMPONENT_KINDS = ("dataset", "target", "defense", "attack")

# The entry of `Cost.access_used` for an attack whose gradients treat the filter's output graph as a constant.
STRAIGHT_THROUGH = "straight-through"

Status = Literal["ok", "skipped", "failed", "timeout"]


class _StoredModel(BaseModel):
    """A part of a record. Its field names are part of the file format and enter the checksum."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class ComponentConfig(_StoredModel):
    """A data set, target, defense or attack. `label` is its name in tables and commands, `source` its code's hash."""

    name: str
    label: str
    parameters: dict[str, Any]
    source: str


class RunConfig(_StoredModel):
    """Everything that affects a run. A stored run is reused only if its config is equal."""

    protocol: int = PROTOCOL_VERSION
    dataset: ComponentConfig
    target: ComponentConfig
    defense: ComponentConfig
    attack: ComponentConfig
    family: Literal["injection", "structure", "text"]
    access: tuple[str, ...]
    surrogate: bool
    replay: bool
    budget: float | Literal["train", "all"]
    seed: int
    refits: int
    data: str
    encoder: dict[str, str] | None
    device: str
    # The default is omitted, so that records without this field keep their keys and checksums.
    threat_model: str = Field(STANDARD_LABEL, exclude_if=lambda label: label == STANDARD_LABEL)
    # The label of the attack that was executed, if `attack` names another variant for the run's settings.
    variant: str | None = Field(None, exclude_if=lambda label: label is None)

    @property
    def storage_key(self) -> str:
        """A hash that is equal for runs that differ only in their code. A directory holds one run per key."""
        code_fields: dict[str, Any] = {kind: {"source"} for kind in COMPONENT_KINDS}
        # The attack's class determines these.
        code_fields |= dict.fromkeys(["family", "access", "surrogate"], True)
        return compute_hash(self.model_dump(mode="json", exclude=code_fields))

    @property
    def cell_key(self) -> str:
        """A hash that is equal for runs that differ only in their seed. Only such runs may be averaged."""
        return compute_hash(self.model_dump(mode="json", exclude={"seed"}))

    @property
    def scenario_key(self) -> str:
        """A hash that is equal for runs that differ only in their attack and seed."""
        attack_fields = {"attack", "variant", "family", "access", "surrogate", "replay"}
        return compute_hash(self.model_dump(mode="json", exclude=attack_fields | {"seed"}))

    @property
    def series_key(self) -> str:
        """A hash that is equal for runs that differ only in their budget and seed."""
        return compute_hash(self.model_dump(mode="json", exclude={"budget", "seed"}))

    @property
    def victim_key(self) -> str:
        """A hash that is equal for runs that have the same clean victims."""
        victim_fields = {"protocol", "dataset", "target", "defense", "seed", "data", "encoder", "device"}
        if self.is_inductive:
            victim_fields.add("threat_model")
        return compute_hash(self.model_dump(mode="json", include=victim_fields))

    @property
    def is_inductive(self) -> bool:
        """Whether the victims are trained without the test nodes."""
        model_class = THREAT_MODELS.get(self.threat_model.partition(":")[0])
        return model_class is not None and model_class.is_inductive

    @property
    def is_defended(self) -> bool:
        return self.defense.name != NO_DEFENSE

    @property
    def is_ensemble(self) -> bool:
        return self.attack.name == ENSEMBLE_NAME

    @property
    def executed_label(self) -> str:
        """The label of the attack that made the perturbation."""
        return self.variant or self.attack.label

    @property
    def precision(self) -> str:
        """The encoder's precision, or `auto` for a run without an encoder, which no precision affects."""
        return self.encoder["precision"] if self.encoder else "auto"

    @property
    def cell_name(self) -> str:
        """The components and the budget, for messages."""
        words = [self.dataset.label, self.target.label]
        if self.is_defended:
            words.append(self.defense.label)
        words.append(self.attack.label)
        if self.variant:
            words.append(f"(as {self.variant})")
        if self.replay:
            words.append("(replay)")
        words.append(str(self.budget))
        if self.threat_model != STANDARD_LABEL:
            words.append(self.threat_model)
        return " ".join(words)

    @property
    def base_cell_name(self) -> str:
        """`cell_name` without the variant."""
        return self.model_copy(update={"variant": None}).cell_name

    def __str__(self) -> str:
        return f"{self.cell_name} seed {self.seed}"


class Score(_StoredModel):
    """Percentages on the original test nodes, averaged over the refits."""

    clean_accuracy: float = Field(ge=0, le=100)
    accuracy: float = Field(ge=0, le=100)
    clean_macro_f1: float = Field(ge=0, le=100)
    macro_f1: float = Field(ge=0, le=100)


class Cost(_StoredModel):
    """The queries, time and memory that the attack used, and the kinds of access."""

    queries: int
    predictions: int
    attack_seconds: float
    seconds_per_node: float | None
    peak_memory_mb: int
    attack_memory_mb: int
    access_used: tuple[str, ...]


class Stealth(_StoredModel):
    """Measures of how detectable a perturbation is, defined in docs/protocol.md."""

    similarity_shift: float
    duplicate_share: float
    degree_distance: float
    detector_auc: float


class VictimTraits(_StoredModel):
    """What a victim offers to attacks. It determines the runs that its worst case needs."""

    has_embeddings: bool
    has_gradients: bool
    is_local: bool

    @classmethod
    def from_components(cls, target: Target, defense: Defense) -> Self:
        """Return the traits of the victims of `target` with `defense`."""
        return cls(
            has_embeddings=Capability.EMBEDDINGS in target.capabilities,
            has_gradients=Capability.GRADIENTS in target.capabilities and defense.is_differentiable,
            is_local=defense.local,
        )


class Probes(_StoredModel):
    """The measurements of the clean victim that the diagnostics use, defined in `scoring/probes.py`."""

    edge_sensitivity: float
    # None unless the run is a white-box attack.
    zero_gradient_share: float | None


class Record(_StoredModel):
    """The configuration and outcome of one run, without its perturbation."""

    format: Literal[1] = FORMAT_VERSION
    config: RunConfig
    status: Status
    reason: str | None = None
    traceback: str | None = None
    scores: dict[SettingName, Score] = {}
    cost: Cost | None = None
    changes: dict[str, int | float] = {}
    stealth: Stealth | None = None
    mlp_accuracy: float | None = None
    versions: dict[str, str] = {}
    hardware: dict[str, str] = {}
    # Finished injections have these. The defaults are omitted, so that records without them keep their checksums.
    victim: VictimTraits | None = Field(None, exclude_if=lambda traits: traits is None)
    probes: Probes | None = Field(None, exclude_if=lambda probes: probes is None)
    is_adaptive: bool = Field(False, exclude_if=lambda is_adaptive: not is_adaptive)

    @model_validator(mode="after")
    def _check_status(self) -> Self:
        has_results = bool(self.scores and self.cost)
        if (self.status == "ok") != has_results:
            raise ValueError(
                f"a run must have scores and a cost if and only if its status is ok, got {self.status!r}"
            )
        return self

    @property
    def ran_alone(self) -> bool:
        """Whether no other run was concurrent with the attack. Only then are its timings comparable."""
        return "jobs" not in self.hardware

    @property
    def is_white_box(self) -> bool:
        """Whether an adaptive attack has used the gradient of this run's victim."""
        uses_gradients = self.cost is not None and "gradients" in self.cost.access_used
        return self.is_adaptive and uses_gradients and not self.config.replay

    def has_direct_run(self, *, is_local: bool) -> bool:
        """Return whether the planner executes this run's attack against a defense that `is_local`, or is not."""
        return self.is_adaptive or (is_local and "queries" in self.config.access)

    def has_same_arithmetic(self, hardware: Mapping[str, str]) -> bool:
        """Return whether the record was scored on hardware that rounds as `hardware` does."""
        return select_arithmetic(self.hardware) == select_arithmetic(hardware)

    def select_settings(self, settings: tuple[SettingName, ...]) -> Record:
        """Return a copy with only the scores in `settings`."""
        scores = {setting: self.scores[setting] for setting in settings if setting in self.scores}
        return self.model_copy(update={"scores": scores})

    def merge_scores(self, other: Record) -> Record:
        """Return a copy with the scores of `other` in the settings that it lacks. The perturbations must be equal."""
        return self.model_copy(update={"scores": other.scores | self.scores})


class Run(NamedTuple):
    """A record and, if its status is ok, its perturbation as JSON."""

    record: Record
    perturbation: str | None = None

    def replace_source_hash(self, kind: str, source: str) -> Run:
        """Return a copy in which the component `kind` (target, defense or attack) has the source hash `source`."""
        component = getattr(self.record.config, kind).model_copy(update={"source": source})
        config = self.record.config.model_copy(update={kind: component})
        return self._replace(record=self.record.model_copy(update={"config": config}))
