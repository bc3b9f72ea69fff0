"""Self-training within a search: its cost, its out-of-fold scores, and the scale of its probabilities."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from ernie.automl.budget import rough_words
from ernie.automl.problem import Problem
from ernie.linear.folds import Fit, covered
from ernie.linear.self_training import ROUNDS, Guess, SelfTrainer, WordFeatures
from ernie.linear.word_model import WordModel
from ernie.splits import FOLDS
from ernie.tasks.multi_label import MultiLabel
from ernie.tasks.numerics import softmax
from ernie.tasks.whole_text import WholeTextTask
from reader.terms import Words

MAX_POOL, MAX_LABELLED = 6000, 3000  # documents; it holds a few matrices of their number squared
TIME_SHARE = 0.06  # of the limit, for one self-training
PRODUCTS_PER_SECOND, WORDS_PER_SECOND = 2e10, 200_000
USUAL_CONFIDENCE = 0.75  # the mean probability of its answers, until labels calibrate them
USUAL_LABELS, YES_NO_SCALE = 1.2, 6.0  # for several labels: how many a document gets, and the logit of a score of 1


class SelfTrained(NamedTuple):
    """Its scores are those of the words plus those of the head."""

    words: WordModel
    head: Fit
    out_of_fold: np.ndarray  # [texts, K]
    on_pool: np.ndarray  # [pool, K]


def learns_from_pool(problem: Problem) -> bool:
    """Or from the names alone, where the labels do not suffice."""
    return not problem.labels_suffice or (bool(problem.pool) and len(problem) <= MAX_LABELLED)


def most_documents(time_limit: float, labels: int) -> int:
    """How many of the pool's there is time for."""
    sizes = np.arange(500, MAX_POOL + 1, 100)
    return int(sizes[_solving_seconds(sizes, labels) <= TIME_SHARE * time_limit].max(initial=sizes[0]))


def self_training_seconds(problem: Problem) -> float:
    documents, labels = min(len(problem), MAX_LABELLED) + len(problem.pool), problem.targets.shape[1]
    words = sum(map(rough_words, problem.texts_and_pool.examples))
    return float(_solving_seconds(np.array(documents + labels), labels)) + words / WORDS_PER_SECOND


def _solving_seconds(documents: np.ndarray, labels: int) -> np.ndarray:
    return documents**2.0 * (documents + (FOLDS + 1) * ROUNDS * (labels + 30)) / PRODUCTS_PER_SECOND


def self_train(problem: Problem, vectors: np.ndarray | None = None) -> SelfTrained:
    """`vectors` is [texts + pool + K, H]: the documents', NaN for those that were not read, and then the names'.

    In a fold, the scored texts join the pool without their labels, so no label reaches its own score.
    """
    texts, labels = len(problem), problem.targets.shape[1]
    documents = np.flatnonzero(np.ones(len(problem.texts_and_pool)) if vectors is None else covered(vectors[:-labels]))
    labelled = documents[documents < texts]
    labelled = np.sort(np.random.default_rng(0).permutation(labelled)[:MAX_LABELLED])
    documents = np.append(labelled, documents[documents >= texts])

    def word_features() -> WordFeatures:
        return WordFeatures.of(Words.of([*problem.texts_and_pool[documents].examples, *problem.names]), labels)

    features = problem.texts.feature(("self-training", documents.tobytes()), word_features)
    own_vectors = None if vectors is None else np.concatenate([vectors[documents], vectors[-labels:]])
    trainer, supervision = SelfTrainer(features, labels, own_vectors), problem.supervision[labelled]
    guess = trainer.guess(np.arange(len(labelled)), supervision.targets)
    usual = guess.scores[len(labelled) : len(documents)] if len(documents) > len(labelled) + labels else guess.scores
    scale, shift = as_logits(problem.task, usual, supervision.targets)

    def logits(own: Guess) -> Guess:
        return (own * scale).shifted(np.float32(shift) * np.ones(labels, np.float32))

    scores = np.full((len(problem.texts_and_pool), labels), np.nan, np.float32)
    scores[documents[len(labelled) :]] = logits(guess).scores[len(labelled) : len(documents)]
    if problem.can_be_scored:
        scores[labelled] = supervision.out_of_fold(
            lambda train, scored: logits(trainer.guess(train, supervision.targets[train])).scores[scored]
        )
    return SelfTrained(*trainer.models(logits(guess)), scores[:texts], scores[texts:])


def as_logits(task: WholeTextTask, scores: np.ndarray, targets: np.ndarray) -> tuple[float, float]:
    """The factor and the shift that make plausible logits of a guess's `scores` [N, K]."""
    if isinstance(task, MultiLabel):
        usual = (targets.sum() + 5 * USUAL_LABELS) / (len(targets) + 5)  # as if five more documents had so many
        return YES_NO_SCALE, -YES_NO_SCALE * float(np.quantile(scores, 1 - min(usual / scores.shape[1], 0.5)))

    def excess(scale: float) -> float:
        return float(softmax(scale * scores).max(1).mean()) - USUAL_CONFIDENCE

    return brentq(excess, 0, 20, xtol=1e-2) if excess(20) > 0 else 20.0, 0.0
