"""All that a learner is given. The holdout is no part of it, so no learner can leak it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ernie.automl.budget import rough_words
from ernie.automl.stages import Candidate, StageResult
from ernie.inference.members import Batch
from ernie.linear.folds import Supervision, covered
from ernie.options import TrainOptions
from ernie.tasks import Example
from ernie.tasks.decisions import Answered
from ernie.tasks.intervals import Score, main_score
from ernie.tasks.whole_text import WholeTextTask
from ernie.training.progress import EventLog


@dataclass(frozen=True)
class Problem:
    """Learners see each distinct text once. Scores count the file's rows, each with its own label."""

    task: WholeTextTask
    texts: Batch  # the distinct texts, each under its commonest label; learners share their features through it
    supervision: Supervision  # the texts' targets, weights and folds
    duplicates: np.ndarray  # [texts], a number that near-duplicates share
    rows: Sequence[Example]  # as the file has them, copies included
    text_of_row: np.ndarray  # [rows]
    options: TrainOptions
    can_be_scored: bool = True  # false where the folds cannot stand for new documents, as with one document a class
    results: dict[str, StageResult] = field(default_factory=dict)  # of the learners so far, by name
    event_log: EventLog = field(default_factory=lambda: EventLog(None))  # for a training curve in the report

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def examples(self) -> Sequence[Example]:
        return self.texts.examples

    @property
    def targets(self) -> np.ndarray:
        """[texts, K]"""
        return self.supervision.targets

    @property
    def candidates(self) -> dict[str, Candidate]:
        return {name: one for result in self.results.values() for name, one in result.candidates.items()}

    @cached_property
    def words(self) -> int:
        """About how many the texts have in all."""
        return sum(map(rough_words, self.examples))

    def answered(self, task: WholeTextTask, scores: np.ndarray) -> Answered:
        """The rows whose text has out-of-fold `scores` [texts, K], with the answers that those give."""
        scored = covered(scores) & self.can_be_scored
        answers = {text: task.prediction(scores[text]) for text in np.flatnonzero(scored).tolist()}
        rows = np.flatnonzero(scored[self.text_of_row])
        texts = self.text_of_row[rows]
        examples = [self.rows[row] for row in rows]
        return Answered(
            task, examples, [answers[text] for text in texts.tolist()], self.supervision.splitter.groups[texts]
        )

    def score(self, task: WholeTextTask, scores: np.ndarray) -> Score | None:
        """The main metric of out-of-fold scores, unless there are none that mean anything."""
        found = self.answered(task, scores)
        return main_score(task, found.examples, found.answers, found.groups) if found.examples else None
