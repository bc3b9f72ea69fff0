"""The weights that turn members' scores for a document's values into calibrated probabilities."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ernie.tasks.fields.answers import ScoredValues, log_odds
from ernie.tasks.fields.field import Field
from ernie.tasks.logistic import fit_near
from ernie.tasks.numerics import sigmoid

KINDS, MEASURES = 3, 3  # a field has one value, several, or is a choice; a member's score is seen in three ways
CHOICE = 2  # that kind's number
KEPT_WEIGHT, JOINING_WEIGHT = 0.8, 0.25  # chosen on the training files of contracts and of Chinese notices
STIFFNESS, BIAS_STIFFNESS, RIGID = 10.0, 2.0, 1e4
JOINED_STIFFNESS = 4  # times as much, once the first member's weights have been fitted on every text
LOGIT_LIMIT = 12.0


def measures(fields: Sequence[Field], values: ScoredValues, scores: np.ndarray) -> np.ndarray:
    """[values, KINDS * MEASURES]: a member's `scores` against the value's rivals, alone, and against its field."""
    numbers = np.array([one.field for one in values.proposals], int)
    kinds = np.array([CHOICE if fields[number].type == "choice" else fields[number].several for number in numbers], int)
    others = (numbers[:, None] == numbers) & ~np.eye(len(numbers), dtype=bool)
    own = np.stack([log_odds(scores, values.rivals(fields)), scores, log_odds(scores, others)], 1)
    own[kinds == CHOICE] = scores[kinds == CHOICE, None]  # a choice's scores are log odds already
    by_kind = np.eye(KINDS)[kinds, :, None] * np.clip(own, -LOGIT_LIMIT, LOGIT_LIMIT)[:, None]
    return by_kind.reshape(-1, KINDS * MEASURES)


@dataclass(frozen=True)
class FieldStack:
    weights: dict[str, np.ndarray]  # by member, [KINDS * MEASURES]
    bias: np.ndarray  # [fields]

    @classmethod
    def of_one(cls, name: str, fields: int) -> "FieldStack":
        """It takes that member's log odds as they are."""
        return cls({name: np.tile(np.eye(MEASURES)[0], KINDS)}, np.zeros(fields))

    def joined_by(self, name: str, measured: Mapping[str, np.ndarray], numbers: np.ndarray) -> "FieldStack":
        """With the weight that an encoder usually earns, which a few documents could not find by themselves.

        A briefly trained encoder scores every value too low, so the biases move until as many are expected as before.
        """
        has_passage = np.repeat(np.arange(KINDS) != CHOICE, MEASURES)
        weights = {own: np.where(has_passage, KEPT_WEIGHT, 1) * one for own, one in self.weights.items()}
        joined = FieldStack(
            weights | {name: JOINING_WEIGHT * has_passage * self.of_one(name, 0).weights[name]}, self.bias
        )
        expected = sigmoid(self.logits(measured, numbers))
        return joined._moved(measured, numbers, expected, RIGID, BIAS_STIFFNESS / 8)

    def fitted(self, measured: Mapping[str, np.ndarray], numbers: np.ndarray, right: np.ndarray) -> "FieldStack":
        """Moved as far from this one as the values support. `numbers` [values] are their fields."""
        firmness = JOINED_STIFFNESS if len(self.weights) > 1 else 1
        return self._moved(measured, numbers, right, firmness * STIFFNESS, firmness * BIAS_STIFFNESS)

    def _moved(
        self, measured: Mapping[str, np.ndarray], numbers: np.ndarray, right: np.ndarray, *stiffness: float
    ) -> "FieldStack":
        """`stiffness` is that of the weights, and that of the biases."""
        fields, size, members = len(self.bias), KINDS * MEASURES, len(self.weights)
        columns = [*(measured[name] for name in self.weights), np.ones((len(right), 1)), np.eye(fields)[numbers]]
        start = np.concatenate([*self.weights.values(), [0], self.bias])
        weights = fit_near(np.hstack(columns), right, start, np.repeat(stiffness, [size * members, 1 + fields]))
        *by_member, bias = np.split(weights, size * np.arange(1, members + 1))
        return FieldStack(dict(zip(self.weights, by_member, strict=True)), bias[0] + bias[1:])

    def logits(self, measured: Mapping[str, np.ndarray], numbers: np.ndarray) -> np.ndarray:
        return self.bias[numbers] + sum(measured[name] @ own for name, own in self.weights.items())
