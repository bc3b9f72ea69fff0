"""The scores to beat: a constant answer, and TF-IDF tuned on held-out documents."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ernie.linear.folds import covered
from ernie.linear.terms import Words
from ernie.linear.word_learner import Learnt, WordLearner
from ernie.linear.word_model import WordModel
from ernie.tasks import Example, Prediction
from ernie.tasks.whole_text import WholeTextTask
from reader.corpus import CHUNK_CHARACTERS, chunks

MOST_LABELS = 1000
MOST_TARGETS = 1 << 24  # documents x labels
MEMBERS = {"words": {"words": 1.0}, "words and bigrams": {"words": 0.5, "bigrams": 0.5}}


@dataclass(frozen=True)
class Baseline:
    task: WholeTextTask
    model: WordModel
    held_out: np.ndarray  # [N, K], the scores of the documents that it learnt from
    targets: np.ndarray  # [N, K], theirs

    @classmethod
    def fit(cls, task: WholeTextTask, examples: Sequence[Example]) -> "Baseline":
        """The examples should hold no copies, or one would give another's held-out score away."""
        learner, rows = WordLearner(task, Words.of(examples), task.targets(examples)), np.arange(len(examples))
        learnt = learner.blend(members_of_baseline(learner, rows), rows)
        return cls(task, learnt.model, learnt.held_out, learner.targets)

    def tfidf(self, examples: Sequence[Example]) -> tuple[WholeTextTask, list[Prediction]]:
        """Its answers, and the task with the threshold under which it gave them."""
        scores = [self.model.scores(Words.of(chunk)) for chunk in chunks(examples, CHUNK_CHARACTERS)]
        task = thresholded(self.task, self.held_out, self.targets)
        return task, [
            task.abridged(one, task.prediction(row)) for one, row in zip(examples, np.concatenate(scores), strict=True)
        ]


def members_of_baseline(learner: WordLearner, rows: np.ndarray) -> dict[str, Learnt]:
    return {name: learner.tfidf(views, rows) for name, views in MEMBERS.items()}


def constant_answer(task: WholeTextTask, targets: np.ndarray) -> tuple[WholeTextTask, Prediction]:
    """The best one for those targets: the commonest label, the common labels or the mean."""
    mean = targets.mean(0, dtype=np.float64)
    task = task.with_threshold(np.broadcast_to(mean, targets.shape), targets)
    return task, task.prediction(task.scores_for(mean))


def most_documents(task: WholeTextTask) -> int:
    """Of a linear model, whose targets and scores are dense."""
    return MOST_TARGETS // max(len(task.label_names), 1)


def sample_within(costs: np.ndarray, budget: float, most: int, turns: np.ndarray | None = None) -> np.ndarray:
    """The indices, in order, of a random sample whose costs add up to no more than `budget`. Low `turns` go first."""
    order = np.random.default_rng(0).permutation(len(costs))
    order = order if turns is None else order[np.argsort(turns[order], kind="stable")]
    order = order[costs[order] <= budget][:most]
    return np.sort(order[np.cumsum(costs[order]) <= budget])


def thresholded(task: WholeTextTask, held_out: np.ndarray, targets: np.ndarray) -> WholeTextTask:
    rows = covered(held_out)
    return task.with_threshold(task.expected(held_out[rows]), targets[rows])
