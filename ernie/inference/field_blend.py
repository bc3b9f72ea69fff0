"""A blend for fields: its first member proposes values, and all its members' scores give each one a probability."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ernie.inference.blend import BaseBlend
from ernie.inference.members import Batch, Member
from ernie.inference.members.field_words import field_texts, proposed_values
from ernie.linear.fields.stacking import FieldStack, measures
from ernie.tasks import Example, Prediction
from ernie.tasks.fields import Fields
from ernie.tasks.numerics import sigmoid
from ernie.weights.tensor_files import Tensors


@dataclass(frozen=True)
class FieldBlend(BaseBlend):
    own_task: Fields
    stack: FieldStack

    def weights(self) -> tuple[dict[str, Any], Tensors]:
        return {name: own.tolist() for name, own in self.stack.weights.items()}, {"bias": self.stack.bias}

    @classmethod
    def of_weights(
        cls,
        task: Fields,
        columns: dict[str, str],
        members: dict[str, Member],
        weights: dict[str, Any],
        tensors: Tensors,
    ) -> "FieldBlend":
        if len(tensors["bias"]) != len(task.schema):
            raise ValueError("its fields do not fit the weights")
        stack = FieldStack({name: np.array(own, float) for name, own in weights.items()}, tensors["bias"])
        return cls(task, columns, members, stack)

    def _answers(self, chunks: Iterator[list[Example]], explain: bool) -> Iterator[Prediction]:
        for chunk in chunks:
            batch, start = Batch(chunk), 0
            scores = {name: member.decision_function(batch)[:, 0] for name, member in self.members.items()}
            for example, text, values in zip(chunk, field_texts(batch), proposed_values(batch), strict=True):
                own, start = slice(start, start + len(values.scores)), start + len(values.scores)
                measured = {name: measures(self.task.schema, values, scores[name][own]) for name in scores}
                logits = self.stack.logits(measured, np.array([one.field for one in values.proposals], int))
                answer = {"id": example.id, **self.task.answer(text, values, sigmoid(logits))}
                yield self.explain([example], [answer])[0] if explain else answer

    def explain(self, examples: list[Example], answers: list[Prediction]) -> list[Prediction]:
        """Its `segments` are the places of the values that it gives."""
        return [answer | {"segments": _places(answer)} for answer in answers]


def _places(answer: Prediction) -> list[Prediction]:
    given = ((name, one) for name, own in answer["fields"].items() for one in own if "start" in one)
    places = [
        {"start": one["start"], "end": one["end"], "field": name, "score": one["probability"]} for name, one in given
    ]
    return sorted(places, key=lambda one: one["start"])
