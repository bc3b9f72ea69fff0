"""What one label for a document and several have in common: unseen labels, calibration and acceptance."""

import logging
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from heapq import nlargest
from typing import Any

import numpy as np

from ernie.tasks.base import Example, Prediction
from ernie.tasks.calibration import Acceptance, acceptance_of, cut_among, describe_acceptance, fitted_temperature
from ernie.tasks.whole_text import WholeTextTask
from reader.labels import LabelSet, spelling
from reader.tables.table import listing

log = logging.getLogger(__name__)

MAX_WHOLE_LABELS, KEPT_LABELS = 500, 20  # with more, scoring keeps only the likeliest of each answer
MAX_LOGIT = 100.0  # a probability that has been rounded to 0 or 1 gives far more


def in_scope(answer: Prediction) -> bool:
    """False if a blend has marked the document as unlike those it learnt from. Nothing of it is then accepted."""
    return answer.get("in_scope", True)


@dataclass(frozen=True, kw_only=True)
class LabellingTask(WholeTextTask):
    """A task whose answers are labels with probabilities."""

    temperature: float = 1.0  # divides the head's logits
    acceptance: Acceptance | None = None
    outputs_vectors: bool = False  # the head also gives each segment's vector, by which a blend judges its scope

    @cached_property
    def label_set(self) -> LabelSet:
        return LabelSet(self.label_names)

    def shown_settings(self) -> dict[str, Any]:
        return {name: value for name, value in self.settings().items() if name != "outputs_vectors"}

    @property
    def untuned(self) -> "LabellingTask":
        return replace(self, temperature=1.0, acceptance=None)

    def check(self, example: Example) -> None:
        super().check(example)
        if example.label is not None:
            for name in self.labels_in(example):
                self.label_set.index(name, example.place)

    def check_scored(self, name: str, examples: Sequence[Example]) -> None:
        """A label that the model lacks counts as a miss, unless it lacks them all or only spells it otherwise."""
        unseen: dict[str, Example] = {}
        for example in examples:
            super().check(example)
            for label in [] if example.label is None else self.labels_in(example):
                if self.label_set.find(label) is None:
                    unseen.setdefault(label, example)
        spellings = set(map(spelling, self.label_names)) if unseen else set()
        for label, example in unseen.items():
            if spelling(label) in spellings or not any(map(self.known_labels, examples)):
                self.label_set.index(label, example.place)
        if unseen:
            log.warning(
                "%s: the model has never seen the label(s) %s, which count as misses. The first is at %s.",
                name, listing(list(unseen)), next(iter(unseen.values())).place,
            )  # fmt: skip

    def abridged(self, example: Example, answer: Prediction) -> Prediction:
        if len(self.label_names) <= MAX_WHOLE_LABELS:
            return answer
        chances = answer["probabilities"]
        kept = [*nlargest(KEPT_LABELS, chances, key=chances.get), *self.predicted(answer), *self.known_labels(example)]
        return answer | {"probabilities": {name: chances[name] for name in kept}}

    def accepting(
        self,
        precision: float,
        examples: Sequence[Example],
        answers: Sequence[Prediction],
        groups: np.ndarray | None = None,
        as_served: Sequence[Prediction] | None = None,
    ) -> "LabellingTask":
        """This task marking as `accepted` what was right at least that often among these held-out answers.

        `groups` [N] numbers the documents that depend on each other. `as_served` are other answers for the same
        documents, for which the precision must hold too. An answer that is out of scope only lowers the coverage.
        """
        groups = np.arange(len(examples)) if groups is None else groups
        both = zip(
            self._by_threshold(examples, answers), self._by_threshold(examples, as_served or answers), strict=True
        )
        cuts = [cut_among(precision, own, served, groups) for own, served in both]
        given = sum(len(self.predicted(answer)) for answer in as_served or answers)
        return replace(self, acceptance=acceptance_of(precision, cuts, given, len(answers)))

    @cached_property
    def _threshold_of(self) -> dict[str, int]:
        """For each label, which threshold of acceptance is its own."""
        return {name: index for index, name in enumerate(self.label_names)}

    def _by_threshold(self, examples: Sequence[Example], answers: Sequence[Prediction]) -> list[np.ndarray]:
        """For each threshold of acceptance [labels given, 3]: the probability, whether it is right, and the row."""
        given: list[list[tuple[float, bool, int]]] = [[] for _ in range(max(self._threshold_of.values()) + 1)]
        for row, (example, answer) in enumerate(zip(examples, answers, strict=True)):
            if not in_scope(answer):
                continue
            for name, decision in zip(self.predicted(answer), self.decisions(example, answer), strict=True):
                given[self._threshold_of[name]].append((*decision, row))
        return [np.reshape(own, (-1, 3)) for own in given]

    @abstractmethod
    def given(self, scores: np.ndarray) -> np.ndarray:
        """[N, K] -> [N, K] bool, the labels that answers with those scores give."""

    @abstractmethod
    def margins(self, scores: np.ndarray) -> np.ndarray:
        """[N, K] -> [N], how far the scores would have to move for the answer to change."""

    @abstractmethod
    def restated(self, answer: Prediction) -> Prediction:
        """An earlier answer, under this task's thresholds."""

    def announce_acceptance(self) -> None:
        if self.acceptance:
            level = logging.INFO if self.acceptance["coverage"] else logging.WARNING
            log.log(level, "%s", describe_acceptance(self.acceptance, self.label_names))

    def known_labels(self, example: Example) -> list[str]:
        """Those of its labels that this task has, under their names."""
        return [self.label_names[index] for index in self._ids(example)]

    def targets(self, examples: Sequence[Example]) -> np.ndarray:
        targets = np.zeros((len(examples), len(self.label_names)), np.float32)
        for row, example in zip(targets, examples, strict=True):
            row[self._ids(example)] = 1
        return targets

    def decisions(self, example: Example, answer: Prediction) -> list[tuple[float, bool]]:
        """For each label that an answer gives, its probability and whether it is right."""
        known = self.known_labels(example)
        return [(answer["probabilities"][name], name in known) for name in self.predicted(answer)]

    def calibrated(
        self, examples: Sequence[Example], answers: list[Prediction]
    ) -> tuple["LabellingTask", list[Prediction]]:
        """This task with the temperature that suits held-out answers, and those answers under it."""
        if len(self.label_names) > MAX_WHOLE_LABELS:  # the answers are abridged
            log.warning("With over %d labels, the probabilities are not calibrated.", MAX_WHOLE_LABELS)
            return self, answers
        scores = self.scores_for(
            np.array([[one["probabilities"][name] for name in self.label_names] for one in answers])
        )
        scores, targets = np.clip(scores, -MAX_LOGIT, MAX_LOGIT), self.targets(examples)
        temperature = fitted_temperature(lambda one: float(self.losses(scores / one, targets).sum()))
        task = replace(self, temperature=self.temperature * temperature)
        return task, [one | task.prediction(row / temperature) for one, row in zip(answers, scores, strict=True)]

    def _scope_metrics(self, answers: Sequence[Prediction]) -> dict[str, float]:
        marks = [not answer["in_scope"] for answer in answers if "in_scope" in answer]
        return {"out_of_scope": float(np.mean(marks))} if marks else {}

    def _acceptance_metrics(self, examples: Sequence[Example], answers: Sequence[Prediction]) -> dict[str, float]:
        if not self.acceptance:
            return {}
        given, right = 0, []
        for example, answer in zip(examples, answers, strict=True):
            marks, known = answer["accepted"], self.known_labels(example)
            labels = self.predicted(answer)
            given += len(labels)
            right += [name in known for name in labels if (marks[name] if isinstance(marks, dict) else marks)]
        return {"coverage": len(right) / max(given, 1)} | (
            {"accepted_precision": float(np.mean(right))} if right else {}
        )

    def _ids(self, example: Example) -> list[int]:
        found = map(self.label_set.find, [] if example.label is None else self.labels_in(example))
        return [index for index in found if index is not None]
