"""The weights that turn members' scores for a document's values into calibrated probabilities."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ernie.tasks.fields.answers import ScoredValues, log_odds
from ernie.tasks.fields.field import Field
from ernie.tasks.logistic import fit_near

KINDS, MEASURES = 3, 3  # a field has one value, several, or is a choice; a member's score is seen in three ways
STIFFNESS, BIAS_STIFFNESS = 10.0, 2.0
LOGIT_LIMIT = 12.0


def measures(fields: Sequence[Field], values: ScoredValues, scores: np.ndarray) -> np.ndarray:
    """[values, KINDS * MEASURES]: a member's `scores` against the value's rivals, alone, and against its field."""
    numbers = np.array([one.field for one in values.proposals], int)
    kinds = np.array([2 if fields[number].type == "choice" else fields[number].several for number in numbers], int)
    others = (numbers[:, None] == numbers) & ~np.eye(len(numbers), dtype=bool)
    own = np.stack([log_odds(scores, values.rivals(fields)), scores, log_odds(scores, others)], 1)
    own[kinds == 2] = scores[kinds == 2, None]  # a choice's scores are log odds already
    return (np.eye(KINDS)[kinds, :, None] * np.clip(own, -LOGIT_LIMIT, LOGIT_LIMIT)[:, None]).reshape(
        -1, KINDS * MEASURES
    )


@dataclass(frozen=True)
class FieldStack:
    weights: dict[str, np.ndarray]  # by member, [KINDS * MEASURES]
    bias: np.ndarray  # [fields]

    @classmethod
    def fit(
        cls, measured: Mapping[str, np.ndarray], numbers: np.ndarray, right: np.ndarray, fields: int
    ) -> tuple["FieldStack", float]:
        """The stack and its summed loss. `numbers` [values] are their fields. It starts from the first member alone."""
        features = np.hstack([*measured.values(), np.ones((len(right), 1)), np.eye(fields)[numbers]])
        start, size = np.zeros(features.shape[1]), KINDS * MEASURES
        start[:size:MEASURES] = 1
        stiffness = np.append(np.full(size * len(measured), STIFFNESS), np.full(1 + fields, BIAS_STIFFNESS))
        weights, loss = fit_near(features, right, start, stiffness)
        *by_member, bias = np.split(weights, size * np.arange(1, len(measured) + 1))
        return cls(dict(zip(measured, by_member, strict=True)), bias[0] + bias[1:]), loss

    def logits(self, measured: Mapping[str, np.ndarray], numbers: np.ndarray) -> np.ndarray:
        return self.bias[numbers] + sum(measured[name] @ own for name, own in self.weights.items())
