"""All that a learner is given. The holdout is no part of it, so no learner can leak it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ernie.automl.blending import Choice, choose, score_alone
from ernie.automl.budget import Speed, rough_words
from ernie.automl.guidance import NO_GUIDANCE, Guidance
from ernie.automl.stages import BASELINE, Candidate, StageResult
from ernie.inference.members import Batch
from ernie.inference.members.words import WordMember
from ernie.linear.baseline import Baseline
from ernie.linear.folds import Supervision, covered
from ernie.linear.word_learner import name_examples
from ernie.options import TrainOptions
from ernie.tasks import Example
from ernie.tasks.decisions import Answered
from ernie.tasks.intervals import Score, main_score
from ernie.tasks.whole_text import WholeTextTask
from ernie.training.progress import EventLog


@dataclass(frozen=True, kw_only=True)
class BaseProblem(ABC):
    """What the search needs of a problem, whatever its task."""

    task: Any
    texts: Batch  # learners share their features through it
    rows: Sequence[Example]  # as the file has them, copies included
    options: TrainOptions
    can_be_scored: bool = True  # false where the folds cannot stand for new documents, as with one document a class
    labels_suffice: bool = True  # false where they are too few to weigh members by, so the names and the pool decide
    results: dict[str, StageResult] = field(default_factory=dict)  # of the learners so far, by name
    event_log: EventLog = field(default_factory=lambda: EventLog(None))  # for a training curve in the report

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def examples(self) -> Sequence[Example]:
        return self.texts.examples

    @property
    def texts_and_pool(self) -> Batch:
        """The texts, and after them any unlabelled documents."""
        return self.texts

    @property
    def is_short_of_labels(self) -> bool:
        """Whether it has more to learn from its classes' names and its pool than from its labels."""
        return False

    @property
    def candidates(self) -> dict[str, Candidate]:
        return {name: one for result in self.results.values() for name, one in result.candidates.items()}

    @property
    def lengths(self) -> np.ndarray:
        """[texts], in words, roughly."""
        return self.texts.feature("lengths", lambda: np.array(list(map(rough_words, self.examples)), int))

    @property
    def words(self) -> int:
        return int(self.lengths.sum())

    @property
    def min_speed(self) -> float | None:
        """In documents a second. Only `auto` has the flag."""
        return getattr(self.options, "min_speed", None)

    def most_asked(self, speed: Speed) -> float:
        """The share of the text that --min_speed leaves time for a member of that speed to read."""
        return 1 / (self.min_speed * float(speed.seconds(self.lengths).mean())) if self.min_speed else 1.0

    @abstractmethod
    def choose(self, candidates: Mapping[str, Candidate]) -> Choice:
        """The best blend of these."""

    @abstractmethod
    def score(self, task: Any, scores: np.ndarray) -> Score | None:
        """The main metric of a blend's out-of-fold scores, unless there are none that mean anything."""

    @abstractmethod
    def score_alone(self, candidate: Candidate) -> Score | None:
        """The same, of a blend with this one member."""

    @abstractmethod
    def scoring_every_text(self) -> "BaseProblem":
        """The same problem, with folds that leave no text without out-of-fold scores."""

    @abstractmethod
    def baseline(self) -> Any:
        """What the result is compared with; None where there are too few labels for one."""


@dataclass(frozen=True, kw_only=True)
class Problem(BaseProblem):
    """Labels or a number for a whole text. `texts` has each distinct text once, under its commonest label."""

    task: WholeTextTask
    supervision: Supervision  # the texts' targets, weights and folds
    duplicates: np.ndarray  # [texts], a number that near-duplicates share
    text_of_row: np.ndarray  # [rows]
    guidance: Guidance = NO_GUIDANCE
    scope_rate: float = 0.0
    other_label: str | None = None  # that of the documents that belong to no class
    may_cascade: bool = False
    spare_seconds: float = np.inf  # that the encoders may take for a document, on average

    @property
    def pool(self) -> Sequence[Example]:
        return self.guidance.pool

    @property
    def texts_and_pool(self) -> Batch:
        return (
            self.texts.feature("with the pool", lambda: Batch([*self.examples, *self.pool]))
            if self.pool
            else self.texts
        )

    @property
    def families(self) -> np.ndarray:
        """[texts + pool], a number that near-duplicates share."""
        return np.append(self.duplicates, len(self) + np.arange(len(self.pool)))

    @property
    def is_short_of_labels(self) -> bool:
        return not self.labels_suffice or self.guidance.outweighs(len(self), self.targets.shape[1])

    @property
    def names(self) -> list[Example]:
        """The labels' names and descriptions as texts."""
        return name_examples(self.task, self.guidance.names)

    @property
    def targets(self) -> np.ndarray:
        """[texts, K]"""
        return self.supervision.targets

    def choose(self, candidates: Mapping[str, Candidate]) -> Choice:
        return choose(self, candidates)

    def score_alone(self, candidate: Candidate) -> Score | None:
        return score_alone(self, candidate)

    def scoring_every_text(self) -> "Problem":
        splitter = replace(self.supervision.splitter, scores_every_row=True)
        return replace(self, supervision=replace(self.supervision, splitter=splitter, enough_scored=np.inf))

    def baseline(self) -> Baseline | None:
        if not (own := self.candidates.get(BASELINE)):
            return None
        assert isinstance(own.member, WordMember)
        return Baseline(self.task, own.member.model, own.out_of_fold, self.targets)

    def answered(self, task: WholeTextTask, scores: np.ndarray, strangers: Iterable[int] = ()) -> Answered:
        """The rows whose text has out-of-fold `scores` [texts, K], with the answers that those give.

        `strangers` are the texts that are out of scope.
        """
        scored = covered(scores) & self.can_be_scored
        answers = {text: task.prediction(scores[text]) for text in np.flatnonzero(scored).tolist()}
        answers |= {text: answers[text] | {"in_scope": False} for text in strangers if text in answers}
        rows = np.flatnonzero(scored[self.text_of_row])
        texts = self.text_of_row[rows]
        examples = [self.rows[row] for row in rows]
        return Answered(
            task, examples, [answers[text] for text in texts.tolist()], self.supervision.splitter.groups[texts]
        )

    def score(self, task: WholeTextTask, scores: np.ndarray) -> Score | None:
        """It counts the file's rows, each with its own label."""
        found = self.answered(task, scores)
        return main_score(task, found.examples, found.answers, found.groups) if found.examples else None
