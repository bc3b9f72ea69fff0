"""The scores to beat: a constant answer, and TF-IDF tuned on out-of-fold scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ernie.linear.folds import Supervision
from ernie.linear.word_learner import Fitted, WordFitter
from ernie.linear.word_model import WordModel
from ernie.splits import Splitter
from ernie.splits.rows import splitter_for
from ernie.tasks import Example, Prediction, Task
from ernie.tasks.decisions import common_threshold
from ernie.tasks.whole_text import WholeTextTask
from reader.corpus import CHUNK_CHARACTERS, chunks
from reader.terms import Words

MAX_LABELS = 1000
MAX_TARGETS = 1 << 24  # documents x labels
BASELINE_VIEWS = {"words": {"words": 1.0}, "words and bigrams": {"words": 0.5, "bigrams": 0.5}}


@dataclass(frozen=True)
class Baseline:
    task: WholeTextTask
    model: WordModel
    out_of_fold: np.ndarray  # [N, K], for the documents that it learnt from
    targets: np.ndarray  # [N, K], theirs

    @classmethod
    def fit(cls, task: WholeTextTask, examples: Sequence[Example], splitter: Splitter | None = None) -> "Baseline":
        splitter = splitter or splitter_for(type(task), examples)
        supervision = Supervision(task.targets(examples), splitter, np.ones(len(examples), np.float32))
        fitter, rows = WordFitter(task, Words.of(examples), supervision), np.arange(len(examples))
        return cls(task, *fitter.blend(baseline_parts(fitter, rows), rows), supervision.targets)

    def tfidf(self, examples: Sequence[Example]) -> tuple[WholeTextTask, list[Prediction]]:
        """Its answers, and the task with the threshold under which it gave them."""
        scores = [self.model.scores(Words.of(chunk)) for chunk in chunks(examples, CHUNK_CHARACTERS)]
        task = common_threshold(self.task, self.out_of_fold, self.targets)
        return task, [
            task.abridged(one, task.prediction(row)) for one, row in zip(examples, np.concatenate(scores), strict=True)
        ]


def baseline_parts(fitter: WordFitter, rows: np.ndarray) -> dict[str, Fitted]:
    return {name: fitter.tfidf(views, rows) for name, views in BASELINE_VIEWS.items()}


def constant_answer(task: WholeTextTask, targets: np.ndarray) -> tuple[WholeTextTask, Prediction]:
    """The best one for those targets: the commonest label, the common labels or the mean."""
    mean = targets.mean(0, dtype=np.float64)
    task = task.with_threshold(np.broadcast_to(mean, targets.shape), targets)
    return task, task.prediction(task.scores_for(mean))


def most_documents(task: Task) -> int:
    """How many a linear model can learn from, since its targets and scores are dense."""
    return MAX_TARGETS // max(len(task.label_names), 1)


def sample_within(costs: np.ndarray, budget: float, most: int, turns: np.ndarray | None = None) -> np.ndarray:
    """The indices, in order, of a random sample whose costs add up to no more than `budget`. Low `turns` go first."""
    order = np.random.default_rng(0).permutation(len(costs))
    order = order if turns is None else order[np.argsort(turns[order], kind="stable")]
    order = order[costs[order] <= budget][:most]
    return np.sort(order[np.cumsum(costs[order]) <= budget])
