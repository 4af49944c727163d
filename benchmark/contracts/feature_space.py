"""The sets of feature vectors that a new node may have under a threat model with free vectors."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from graphtextack.benchmark.graphs.arrays import Floats
from graphtextack.benchmark.runtime.errors import BudgetError

if TYPE_CHECKING:
    import torch

# These allow for float32 rounding, also between machines.
_NORM_TOLERANCE = 1e-4
_BOUND_TOLERANCE = 1e-6


@dataclass(frozen=True)
class FeatureSpace(ABC):
    """The permitted vectors, each with `feature_count` entries."""

    feature_count: int

    @abstractmethod
    def project_vectors(self, vectors: torch.Tensor) -> torch.Tensor:
        """Return the nearest permitted vector for each row of `vectors`, of shape (row_count, feature_count).

        Call it after a gradient step, and not inside the objective: its gradient is zero at a bound.
        """

    def validate_vector(self, vector: Floats) -> None:
        """Raise `BudgetError`, naming the offending value, unless `vector` is permitted."""
        if len(vector) != self.feature_count:
            raise BudgetError(
                f"`features` has {len(vector)} entries, but the graph's have {self.feature_count}"
            )
        _reject_entries(vector, ~np.isfinite(vector), "it must be finite")
        self._validate_finite_vector(vector)

    @abstractmethod
    def _validate_finite_vector(self, vector: Floats) -> None: ...


@dataclass(frozen=True)
class UnitSphere(FeatureSpace):
    """The vectors of unit length, which is what an encoder produces."""

    def project_vectors(self, vectors: torch.Tensor) -> torch.Tensor:
        return vectors / vectors.norm(dim=1, keepdim=True)

    def _validate_finite_vector(self, vector: Floats) -> None:
        norm = np.linalg.norm(vector.astype(np.float64))
        if abs(norm - 1) > _NORM_TOLERANCE:
            raise BudgetError(f"`features` has the length {norm:.6g}; it must have unit length")


@dataclass(frozen=True)
class Box(FeatureSpace):
    """The vectors whose entries all lie between `minimum` and `maximum`."""

    minimum: float
    maximum: float

    @classmethod
    def from_features(cls, features: Floats) -> Box:
        """Return the box between the smallest and the largest entry of the whole matrix `features`."""
        return cls(features.shape[1], float(features.min()), float(features.max()))

    def project_vectors(self, vectors: torch.Tensor) -> torch.Tensor:
        return vectors.clamp(self.minimum, self.maximum)

    def _validate_finite_vector(self, vector: Floats) -> None:
        tolerance = _BOUND_TOLERANCE * (self.maximum - self.minimum)
        is_outside = (vector < self.minimum - tolerance) | (vector > self.maximum + tolerance)
        _reject_entries(vector, is_outside, f"it must lie between {self.minimum:.6g} and {self.maximum:.6g}")


def _reject_entries(vector: Floats, is_invalid: np.ndarray, requirement: str) -> None:
    if is_invalid.any():
        index = is_invalid.argmax()
        raise BudgetError(f"`features[{index}]` is {vector[index]:.6g}; {requirement}")
