"""A blend, as `ernie auto` makes it: members whose weighted scores add up to one answer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ernie.inference.disputed import DisputedTexts
from ernie.inference.loop import Engine
from ernie.inference.members import Batch, Member
from ernie.inference.predictor import BasePredictor, Predictor
from ernie.linear.stacking import Stack
from ernie.tasks import Example, Prediction
from ernie.tasks.whole_text import WholeTextTask


@dataclass(frozen=True)
class Blend(BasePredictor):
    own_task: WholeTextTask
    own_columns: dict[str, str]
    members: dict[str, Member]
    stack: Stack
    disputed: DisputedTexts | None = None

    @property
    def task(self) -> WholeTextTask:
        return self.own_task

    @property
    def columns(self) -> dict[str, str]:
        return self.own_columns

    @property
    def encoders(self) -> list[Predictor]:
        return [encoder for member in self.members.values() for encoder in member.encoders]

    def with_engines(self, engine_for: Callable[[Predictor], Engine]) -> "Blend":
        return replace(self, members={name: member.with_engines(engine_for) for name, member in self.members.items()})

    def decision_function(self, batch: Batch) -> np.ndarray:
        """[documents, K], calibrated."""
        scores = self.stack.scores({name: member.decision_function(batch) for name, member in self.members.items()})
        return self.disputed.corrected(batch.examples, scores) if self.disputed else scores

    def _answers(self, chunks: Iterator[list[Example]], explain: bool) -> Iterator[Prediction]:
        for chunk in chunks:
            batch = Batch(chunk, explain)
            rows = zip(chunk, self.decision_function(batch), strict=True)
            answers = [{"id": example.id, **self.task.prediction(row)} for example, row in rows]
            yield from self._explained(batch, answers) if explain else answers

    def explain(self, examples: list[Example], answers: list[Prediction]) -> list[Prediction]:
        """The passages that speak for answers which were given earlier."""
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
