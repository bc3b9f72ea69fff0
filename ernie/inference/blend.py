"""A blend, as `ernie auto` makes it: members whose weighted scores add up to one answer."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ernie.inference.disputed import DisputedTexts
from ernie.inference.loop import Engine
from ernie.inference.members import Batch, Member
from ernie.inference.predictor import BasePredictor, Predictor
from ernie.inference.scope import Scope
from ernie.linear.stacking import Scores, Stack
from ernie.tasks import Example, Prediction, Task
from ernie.tasks.whole_text import WholeTextTask
from ernie.weights.tensor_files import Tensors

DISPUTED = ("disputed.hashes", "disputed.scores")


@dataclass(frozen=True)
class BaseBlend(BasePredictor):
    """Members, and whatever a subclass adds their scores up with."""

    own_task: Any
    own_columns: dict[str, str]
    members: dict[str, Member]

    @property
    def task(self) -> Any:
        return self.own_task

    @property
    def columns(self) -> dict[str, str]:
        return self.own_columns

    @property
    def encoders(self) -> list[Predictor]:
        return [encoder for member in self.members.values() for encoder in member.encoders]

    def with_engines(self, engine_for: Callable[[Predictor], Engine]) -> "BaseBlend":
        return replace(self, members={name: member.with_engines(engine_for) for name, member in self.members.items()})

    @abstractmethod
    def weights(self) -> tuple[dict[str, Any], Tensors]:
        """To store: each member's weight as a JSON value, and the blend's own arrays."""

    @abstractmethod
    def explain(self, examples: list[Example], answers: list[Prediction]) -> list[Prediction]:
        """The passages that speak for answers which were given earlier."""


@dataclass(frozen=True)
class Blend(BaseBlend):
    """For the tasks that give one answer for a whole text."""

    own_task: WholeTextTask
    stack: Stack
    disputed: DisputedTexts | None = None
    scope: Scope | None = None

    def weights(self) -> tuple[dict[str, Any], Tensors]:
        return self.stack.weights, {"bias": self.stack.bias} | dict(zip(DISPUTED, self.disputed or (), strict=False))

    @classmethod
    def of_weights(
        cls, task: Task, columns: dict[str, str], members: dict[str, Member], weights: dict[str, Any], tensors: Tensors
    ) -> "Blend":
        """The inverse of `weights`."""
        if not isinstance(task, WholeTextTask) or len(tensors["bias"]) != (len(set(task.label_names)) or 1):
            raise ValueError("its labels do not fit the weights")
        disputed = DisputedTexts(*map(tensors.__getitem__, DISPUTED)) if DISPUTED[0] in tensors else None
        stack = Stack({name: float(own) for name, own in weights.items()}, np.asarray(tensors["bias"], float))
        return cls(task, columns, members, stack, disputed)

    def decision_function(self, batch: Batch) -> np.ndarray:
        """[documents, K], calibrated."""
        return self._stacked(batch, self._member_scores(batch))

    def _member_scores(self, batch: Batch) -> Scores:
        return {name: member.decision_function(batch) for name, member in self.members.items()}

    def _stacked(self, batch: Batch, by_member: Scores) -> np.ndarray:
        scores = self.stack.scores(by_member)
        return self.disputed.corrected(batch.examples, scores) if self.disputed else scores

    def _answers(self, chunks: Iterator[list[Example]], explain: bool) -> Iterator[Prediction]:
        for chunk in chunks:
            batch = Batch(chunk, explain)
            by_member = self._member_scores(batch)
            rows = zip(chunk, self._stacked(batch, by_member), strict=True)
            answers = [{"id": example.id, **self.task.prediction(row)} for example, row in rows]
            answers = list(self._explained(batch, answers)) if explain else answers
            if self.scope:
                marks = zip(answers, self.scope.marks(batch, self.members, by_member), strict=True)
                answers = [self.task.restated(answer | own) for answer, own in marks]
            yield from answers

    def explain(self, examples: list[Example], answers: list[Prediction]) -> list[Prediction]:
        return list(self._explained(Batch(examples, explained=True), answers)) if examples else []

    def _explained(self, batch: Batch, answers: list[Prediction]) -> Iterator[Prediction]:
        """Members that learnt to score passages find them best. Without any, each passage is scored as a document."""
        guides = {name: member for name, member in self.members.items() if member.by_passage}
        found = {name: member.passage_scores(batch) for name, member in (guides or self.members).items()}
        by_member = {name: own for name, own in found.items() if own is not None}
        weights, bias = {name: self.stack.weights[name] for name in by_member}, self.stack.bias
        if guides:
            weights, bias = {name: weight / sum(weights.values()) for name, weight in weights.items()}, 0 * bias
        for index, (example, answer) in enumerate(zip(batch.examples, answers, strict=True)):
            ranges = [{"start": start, "end": end} for start, end in batch.passages[index].tolist()]
            scores = Stack(weights, bias).scores({name: own[index] for name, own in by_member.items()})
            scores = np.broadcast_to(scores, (len(ranges), len(bias)))
            segments = [one | self.task.explain_scores(answer, row) for one, row in zip(ranges, scores, strict=True)]
            yield answer | self.task.evidence_from(example, answer, ranges, scores) | {"segments": segments}
