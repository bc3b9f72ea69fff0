"""A blend, as `ernie auto` makes it: members whose weighted scores add up to one answer."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ernie.inference.cascade import Shortcut
from ernie.inference.disputed import DisputedTexts
from ernie.inference.loop import Engine
from ernie.inference.members import Batch, Member
from ernie.inference.predictor import BasePredictor, Predictor
from ernie.inference.scope import Scope
from ernie.linear.stacking import Stack
from ernie.tasks import Example, Prediction, Task
from ernie.tasks.labelling import LabellingTask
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


class _Part(NamedTuple):
    """The documents of a batch that reached one of a blend's stacks."""

    rows: np.ndarray  # [N], in the whole batch
    batch: Batch
    stack: Stack
    scores: np.ndarray  # [N, K]
    marks: list[Prediction]  # of scope
    answered: np.ndarray  # those of the N that go no further


@dataclass(frozen=True)
class Blend(BaseBlend):
    """For the tasks that give one answer for a whole text."""

    own_task: WholeTextTask
    stack: Stack
    disputed: DisputedTexts | None = None
    scope: Scope | None = None
    shortcuts: Sequence[Shortcut] = ()  # the cheapest first; `stack` answers what none of them is sure of

    def weights(self) -> tuple[dict[str, Any], Tensors]:
        weights = dict.fromkeys(self.members, 0.0) | self.stack.weights
        return weights, {"bias": self.stack.bias} | dict(zip(DISPUTED, self.disputed or (), strict=False))

    @classmethod
    def of_weights(
        cls, task: Task, columns: dict[str, str], members: dict[str, Member], weights: dict[str, Any], tensors: Tensors
    ) -> "Blend":
        """The inverse of `weights`."""
        if not isinstance(task, WholeTextTask) or len(tensors["bias"]) != (len(set(task.label_names)) or 1):
            raise ValueError("its labels do not fit the weights")
        disputed = DisputedTexts(*map(tensors.__getitem__, DISPUTED)) if DISPUTED[0] in tensors else None
        stack = Stack({name: float(own) for name, own in weights.items() if own}, np.asarray(tensors["bias"], float))
        return cls(task, columns, members, stack, disputed)

    def decision_function(self, batch: Batch) -> np.ndarray:
        """[documents, K], calibrated."""
        scores = np.zeros((len(batch), len(self.stack.bias)))
        for part in self._parts(batch):
            scores[part.rows[part.answered]] = part.scores[part.answered]
        return scores

    def _parts(self, batch: Batch) -> Iterator[_Part]:
        """Each shortcut gets the documents that no earlier one was sure of. No member reads a document twice."""
        rows, by_member = np.arange(len(batch)), dict[str, np.ndarray]()
        marks: list[Prediction] | None = None  # by the blend's own scope, from the first stack that can give them
        for shortcut in (*self.shortcuts, Shortcut(self.stack, -np.inf)):
            scope = shortcut.scope or self.scope
            for name in {**shortcut.stack.weights, **(scope.stack.weights if scope else {})}.keys() - by_member.keys():
                by_member[name] = self.members[name].decision_function(batch)
            scores = shortcut.stack.scores(by_member)
            if marks is None or shortcut.scope:
                own_marks = scope.marks(batch, self.members, by_member) if scope else [{}] * len(rows)
                marks = None if shortcut.scope else own_marks
            else:
                own_marks = marks
            sure = np.ones(len(rows), bool)
            if isinstance(self.task, LabellingTask):
                sure = shortcut.is_sure(
                    self.task.margins(scores), np.array([one.get("scope_score", 1) for one in own_marks])
                )
            scores = self.disputed.corrected(batch.examples, scores) if self.disputed else scores
            yield _Part(rows, batch, shortcut.stack, scores, own_marks, np.flatnonzero(sure))
            if not len(rest := np.flatnonzero(~sure)):
                return
            rows, batch, by_member = rows[rest], batch.part(rest), {name: own[rest] for name, own in by_member.items()}
            marks = marks and [marks[row] for row in rest]

    def _answers(self, chunks: Iterator[list[Example]], explain: bool) -> Iterator[Prediction]:
        for chunk in chunks:
            answers: dict[int, Prediction] = {}
            for part in self._parts(Batch(chunk, explain)):
                own = {
                    row: {"id": part.batch.examples[row].id, **self.task.prediction(part.scores[row])}
                    for row in part.answered
                }
                for row, answer in (self._explained(part, own) if explain else own).items():
                    marks = part.marks[row]
                    answers[part.rows[row]] = self.task.restated(answer | marks) if marks else answer
            yield from map(answers.__getitem__, range(len(chunk)))

    def explain(self, examples: list[Example], answers: list[Prediction]) -> list[Prediction]:
        explained = list(answers)
        for part in self._parts(Batch(examples, explained=True)) if examples else ():
            for row, answer in self._explained(part, {row: answers[part.rows[row]] for row in part.answered}).items():
                explained[part.rows[row]] = answer
        return explained

    def _explained(self, part: _Part, answers: dict[int, Prediction]) -> dict[int, Prediction]:
        """Members that learnt to score passages find them best. Without any, each passage is scored as a document."""
        batch, members = part.batch, {name: self.members[name] for name in part.stack.weights}
        guides = {name: member for name, member in members.items() if member.by_passage}
        found = {name: member.passage_scores(batch) for name, member in (guides or members).items() if answers}
        by_member = {name: own for name, own in found.items() if own is not None}
        weights, bias, explained = {name: part.stack.weights[name] for name in by_member}, part.stack.bias, {}
        if guides:
            weights, bias = {name: weight / sum(weights.values()) for name, weight in weights.items()}, 0 * bias
        for row, answer in answers.items():
            ranges = [{"start": start, "end": end} for start, end in batch.passages[row].tolist()]
            scores = Stack(weights, bias).scores({name: own[row] for name, own in by_member.items()})
            scores = np.broadcast_to(scores, (len(ranges), len(bias)))
            segments = [one | self.task.explain_scores(answer, own) for one, own in zip(ranges, scores, strict=True)]
            evidence = self.task.evidence_from(batch.examples[row], answer, ranges, scores)
            explained[row] = answer | evidence | {"segments": segments}
        return explained
