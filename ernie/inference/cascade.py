"""A blend's shortcuts: its cheaper members answer the documents that they are sure of, and an encoder only the rest."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from ernie.inference.members import tensors_under
from ernie.inference.scope import Scope
from ernie.linear.stacking import Stack
from ernie.weights.tensor_files import Tensors


@dataclass(frozen=True)
class Shortcut:
    stack: Stack  # of the members that have answered by then
    min_margin: float  # in logits: how far its answer must be from changing
    scope: Scope | None = None  # its own, where the blend's needs an encoder that has not run yet
    min_scope_score: float = 0.0  # a document that looks stranger by that scope goes on to the encoder

    def is_sure(self, margins: np.ndarray, scope_scores: np.ndarray) -> np.ndarray:
        """[N]. `scope_scores` count only where it has a scope of its own."""
        return (margins >= self.min_margin) & (scope_scores >= self.min_scope_score if self.scope else True)

    def save(self, prefix: str) -> tuple[dict[str, Any], Tensors]:
        """Its settings as JSON values, and its arrays under that prefix."""
        settings = {"members": self.stack.weights, "min_margin": self.min_margin}
        tensors = {"bias": self.stack.bias}
        if self.scope:
            own, arrays = self.scope.save()
            settings, tensors = settings | {"scope": own, "min_scope_score": self.min_scope_score}, tensors | arrays
        return settings, {f"{prefix}/{name}": one for name, one in tensors.items()}

    @classmethod
    def load(
        cls, prefix: str, settings: dict[str, Any], tensors: Tensors, labels: int, members: Collection[str]
    ) -> "Shortcut":
        """The inverse of `save`."""
        arrays, weights = (
            tensors_under(prefix, tensors),
            {name: float(own) for name, own in settings["members"].items()},
        )
        if not weights.keys() <= set(members):
            raise ValueError("its cascade does not fit the blend")
        scope = Scope.load(settings["scope"], arrays, labels, members) if "scope" in settings else None
        return cls(
            Stack(weights, arrays["bias"]),
            float(settings["min_margin"]),
            scope,
            float(settings.get("min_scope_score", 0)),
        )
