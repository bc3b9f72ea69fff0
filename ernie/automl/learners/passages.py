"""A word model for labels that one passage of a long document decides, such as a clause in a contract."""

import numpy as np
from scipy import sparse

from ernie.automl.budget import Budget
from ernie.automl.learners.base import CrossValidatedLearner
from ernie.automl.problem import Problem
from ernie.inference.members.words import WordMember
from ernie.linear.smooth_max import fit_smooth_max, passages_of
from ernie.linear.tfidf import Vocabulary
from ernie.linear.word_learner import name_weights
from ernie.linear.word_model import Part, WordModel
from ernie.tasks.multi_label import MultiLabel
from reader.terms import PASSAGE_WORDS

MIN_PASSAGES = 4  # in a document, on average
MIN_OCCURRENCES = 8  # a term must be in so many passages
NAME_WEIGHT = 20.0  # of the words of a label's name in its starting weights; they point to the passages that matter
STEP_SIZE = 10.0
SECONDS = 3e-7  # for each word and label, as measured


class StrongestPassages(CrossValidatedLearner):
    name = "passages"
    title = "Words of the strongest passages"
    folds = 4

    def applies(self, problem: Problem) -> bool:
        if problem.is_short_of_labels:
            return False
        return may_take_maximum(problem, len(problem.texts.words.codes) / (PASSAGE_WORDS // 2))

    def estimate_seconds(self, problem: Problem) -> float:
        return SECONDS * len(problem.texts.words.codes) * (len(problem.task.label_names) + 12)

    def time_share(self, problem: Problem) -> float:
        return 0.7 if _is_promising(problem) else 0.08

    def note_if_skipped(self, problem: Problem, budget: Budget) -> str | None:
        if not _is_promising(problem):
            return None
        seconds = self.estimate_seconds(problem)
        return f"There was no time to look for labels that one passage decides: it needs about {seconds:.0f} s more."

    def fit(self, problem: Problem, rows: np.ndarray) -> WordMember:
        vocabulary, features = problem.texts.feature("stems of passages", lambda: _features(problem))
        passages, bounds = passages_of(problem.texts.words.passages.bounds, rows)
        start, own = NAME_WEIGHT * name_weights(problem.task, "stems", vocabulary), problem.supervision[rows]
        fit = fit_smooth_max(problem.task, features[passages], bounds, own.targets, start, STEP_SIZE, own.weights)
        return WordMember(WordModel({"stems": Part(vocabulary, fit.weights)}, fit.bias, by_passage=True))


def may_take_maximum(problem: Problem, passages: float) -> bool:
    """Whether to try scoring a document as its strongest passages, where the texts have so many in all."""
    task, combine = problem.task, problem.options.combine
    if not (task.label_names and task.labels_one_text) or combine not in (None, "max"):
        return False
    return combine == "max" or passages >= MIN_PASSAGES * len(problem)


def _is_promising(problem: Problem) -> bool:
    """Where a document has one label, a single passage seldom decides it."""
    return isinstance(problem.task, MultiLabel) or problem.options.combine == "max"


def _features(problem: Problem) -> tuple[Vocabulary, sparse.csr_matrix]:
    words = problem.texts.words
    counts = words.count("stems", words.passages)
    vocabulary = Vocabulary.by_rarity(counts, problem.targets.shape[1], MIN_OCCURRENCES)
    return vocabulary, vocabulary.features(counts)
