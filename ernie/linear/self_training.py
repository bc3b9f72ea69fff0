"""Learns from the classes' names, a pool of unlabelled documents, and whatever labels there are.

A first guess comes from each document's likeness to the names and to the labelled documents. Ridge regression is then
fitted to the guesses, and its leave-one-out scores make the next ones, so a document is judged by the others like it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from ernie.linear.folds import Fit
from ernie.linear.ridge import INTERCEPT, gram
from ernie.linear.tfidf import Vocabulary
from ernie.linear.word_model import Part, WordModel
from ernie.tasks.numerics import softmax
from reader.terms import Words

VIEWS = {"words": 0.5, "bigrams": 0.2, "characters": 0.3}  # each one's share of the likeness of two texts
STRENGTH, LABEL_STRENGTH = 1.0, 0.3  # the penalties of the fit to the guesses, and of that to the labels
ROUNDS = 10
TEMPERATURE = 0.06  # of scores whose highest is 1, on average
MIN_EVENNESS = 0.3  # with 1, the guesses would give every class the same total; with 0, any
# The first guess's mistakes alone make its classes' sizes vary by about this, times the logarithm of their number.
CHANCE_VARIATION, CLEAR_VARIATION = 0.1, 0.25  # with so much more, the sizes clearly differ
SMALL_CLASS_BOOST = 0.3  # with 1, the shrinkage of a small class's scores would be undone wholly
USEFUL_NAMES = 0.25  # the mean score that names give labelled documents' own classes, at which they count in full
MIN_POOL_PER_LABEL = 3  # with fewer unlabelled documents, the first guess stands
MESSAGE_WORDS, ARTICLE_WORDS = 15, 120


class Shares(NamedTuple):
    """A line has too few words to share with the others of its class, so it leans on its vector and on the names."""

    vectors: float  # of the likeness of two texts
    name_words: float  # the weight of having a name's words, beside that of having a vector like the name's
    first_guess: float  # stays in every later one
    evenness: float  # where the classes look alike in size

    @classmethod
    def for_texts_of(cls, words: float) -> "Shares":
        place, ends = np.log(max(words, 1)), np.log([MESSAGE_WORDS, ARTICLE_WORDS])
        return cls(*(float(np.interp(place, ends, own)) for own in zip(MESSAGES, ARTICLES, strict=True)))


MESSAGES, ARTICLES = Shares(0.7, 0.25, 0.45, 0.9), Shares(0.25, 0.6, 0.15, 0.6)


class WordFeatures(NamedTuple):
    """Of the documents, and below them of the names."""

    vocabularies: dict[str, Vocabulary]
    matrix: sparse.csr_matrix  # [N + K, V]
    likeness: np.ndarray  # [N + K, N + K], the products of its rows
    median_words: float

    @classmethod
    def of(cls, words: Words, labels: int) -> "WordFeatures":
        counts = {view: words.count(view, words.documents) for view in VIEWS}
        vocabularies = {view: Vocabulary.by_rarity(own, labels) for view, own in counts.items()}
        blocks = [vocabularies[view].features(own) * VIEWS[view] ** 0.5 for view, own in counts.items()]
        matrix = sparse.hstack(blocks, format="csr")
        return cls(vocabularies, matrix, gram(matrix), float(np.median(np.diff(words.bounds))))


@dataclass(frozen=True)
class Guess:
    """A linear model in its dual form: a text scores by its likeness to each document and name."""

    by_words: np.ndarray  # [N + K, K]
    by_vectors: np.ndarray  # [N + K, K]
    bias: np.ndarray  # [K]
    scores: np.ndarray  # [N + K, K], each unlabelled document's without its own part in the fit

    def __add__(self, other: "Guess") -> "Guess":
        return Guess(*(ours + theirs for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))

    def __mul__(self, factor: float | np.ndarray) -> "Guess":
        return Guess(*(np.float32(factor) * own for own in vars(self).values()))

    def shifted(self, bias: np.ndarray) -> "Guess":
        return Guess(self.by_words, self.by_vectors, self.bias + bias, self.scores + bias)

    def standardized(self, rows: np.ndarray) -> "Guess":
        """Among those rows, each label's scores have a mean of 0, and a row's highest is 1 on average."""
        centred = self.shifted(-self.scores[rows].mean(0))
        highest = float(centred.scores[rows].max(1).mean())
        return centred * (1 / highest if highest > 1e-6 else 0.0)


class SelfTrainer:
    """The costly part depends on no label, so it is done once for all folds and all rounds."""

    def __init__(self, words: WordFeatures, labels: int, vectors: np.ndarray | None = None) -> None:
        """`vectors` is [N + K, H], of the documents and then of the names."""
        self._words, self._labels, self._documents = words, labels, len(words.likeness) - labels
        self._shares = Shares.for_texts_of(words.median_words)
        self._share = 0.0 if vectors is None else self._shares.vectors
        vectors = np.zeros((len(words.likeness), 1), np.float32) if vectors is None else vectors
        documents, names = np.split(vectors, [self._documents])
        sample = documents if len(documents) > 1 else names
        self._centre, self._scale = sample.mean(0), max(float(np.sqrt(sample.var(0).sum())), 1e-6)
        apart = names - names.mean(0)
        lengths = np.linalg.norm(apart, axis=1, keepdims=True)
        apart = np.where(lengths > 1e-3, apart / np.maximum(lengths, 1e-3), 0)  # names such as 1 and 2 read alike
        self._vectors = np.concatenate([(documents - self._centre) / self._scale, apart]).astype(np.float32)
        self._inverse: np.ndarray | None = None

    def guess(self, rows: np.ndarray, targets: np.ndarray) -> Guess:
        """The model that the `targets` [rows, K] of those documents lead to. All the others count as unlabelled."""
        pool = np.setdiff1d(np.arange(self._documents), rows)
        has_pool = len(pool) >= MIN_POOL_PER_LABEL * self._labels
        targets = targets / np.maximum(targets.sum(1, keepdims=True), 1)
        guess = first = self._first_guess(rows, targets, pool if has_pool else np.arange(len(self._vectors)))
        if not has_pool:
            return first
        evenness = self._evenness(first.scores[pool])
        for _ in range(ROUNDS):
            guesses = softmax(_evened(guess, pool, evenness).scores / TEMPERATURE).astype(np.float32)
            guesses[guesses < 1e-6] = 0  # or products slow down on subnormal numbers
            guesses[rows], guesses[self._documents :] = targets, np.eye(self._labels)
            fitted = self._fitted(guesses)
            own = (guesses * fitted.scores)[pool].sum(0) / np.maximum(guesses[pool].sum(0), 1e-6)
            fitted *= np.maximum(own, max(0.3 * own.mean(), 1e-6)) ** -SMALL_CLASS_BOOST
            kept = self._shares.first_guess
            guess = (fitted.standardized(pool) * (1 - kept) + first * kept).standardized(pool)
        return _evened(guess, pool, evenness)

    def _evenness(self, scores: np.ndarray) -> float:
        """Evening out the classes mends many mistakes if they are alike in size, and makes more if they are not."""
        sizes = np.bincount(scores.argmax(1), minlength=self._labels)
        excess = sizes.std() / sizes.mean() - CHANCE_VARIATION * np.log(self._labels)
        return float(np.interp(excess, [0, CLEAR_VARIATION], [self._shares.evenness, MIN_EVENNESS]))

    def _first_guess(self, rows: np.ndarray, targets: np.ndarray, usual: np.ndarray) -> Guess:
        """Names count as far as the labels bear them out. A class without an example has only its name to go by."""
        by_names = self._by_names(usual)
        if not targets.any():
            return by_names
        support = ((by_names.scores[rows] * targets).sum() + 1) / (targets.sum() + 1)  # as if one more bore them out
        weight = np.clip(support / USEFUL_NAMES, 0, 1)
        by_labels = self._by_labels(rows, targets).standardized(usual)
        return (by_names * np.where(targets.any(0), weight, 1 + weight) + by_labels).standardized(usual)

    def _by_names(self, usual: np.ndarray) -> Guess:
        """How much each text is like each name, standardized among the `usual` rows."""
        own = np.zeros((len(self._vectors), self._labels), np.float32)
        own[self._documents :] = np.eye(self._labels)
        no_bias = np.zeros(self._labels, np.float32)
        by_words = Guess(own, 0 * own, no_bias, self._words.likeness[:, self._documents :] - INTERCEPT)
        by_vectors = Guess(0 * own, own, no_bias, self._vectors @ self._vectors[self._documents :].T)
        both = by_words.standardized(usual) * self._shares.name_words + by_vectors.standardized(usual)
        return both.standardized(usual)

    def models(self, guess: Guess) -> tuple[WordModel, Fit]:
        """A word model and a head for the vectors. Their sum gives the guess's scores for new documents."""
        vocabularies = self._words.vocabularies
        ends = np.cumsum([len(one.terms) for one in vocabularies.values()])
        pieces = np.split(self._words.matrix.T @ guess.by_words, ends[:-1])
        parts = {
            view: Part(vocabularies[view], (piece * VIEWS[view] ** 0.5).astype(np.float32))
            for view, piece in zip(vocabularies, pieces, strict=True)
        }
        head = self._vectors.T @ guess.by_vectors / self._scale
        return WordModel(parts, guess.bias.astype(np.float32)), Fit(head, -self._centre @ head)

    def _likeness(self, rows: np.ndarray | slice) -> np.ndarray:
        """[N + K, rows]"""
        likeness = self._vectors @ (self._share * self._vectors[rows].T)
        likeness += (1 - self._share) * self._words.likeness[:, rows]
        return likeness

    def _of_dual(self, dual: np.ndarray, scores: np.ndarray) -> Guess:
        bias = (1 - self._share) * INTERCEPT * dual.sum(0)
        return Guess((1 - self._share) * dual, self._share * dual, bias, scores)

    def _by_labels(self, rows: np.ndarray, targets: np.ndarray) -> Guess:
        likeness, dual = self._likeness(rows), np.zeros((len(self._vectors), self._labels), np.float32)
        penalized = likeness[rows] + LABEL_STRENGTH * np.eye(len(rows), dtype=np.float32)
        dual[rows] = linalg.cho_solve(linalg.cho_factor(penalized), targets - targets.mean(0))
        return self._of_dual(dual, likeness @ dual[rows])

    def _fitted(self, guesses: np.ndarray) -> Guess:
        if self._inverse is None:
            penalized = self._likeness(slice(None))
            penalized[np.diag_indices_from(penalized)] += STRENGTH
            factor = linalg.cholesky(penalized.T, lower=True, overwrite_a=True)
            inverse = linalg.lapack.spotri(factor, lower=True, overwrite_c=True)[0]
            self._inverse = inverse + np.tril(inverse, -1).T
        guesses = guesses - guesses.mean(0)
        dual = self._inverse @ guesses
        return self._of_dual(dual, guesses - dual / self._inverse.diagonal()[:, None])


def _evened(guess: Guess, pool: np.ndarray, evenness: float) -> Guess:
    """With a bias that brings the classes' totals closer to each other. Without it, a few classes swallow the rest."""
    chances, factors = softmax(guess.scores[pool].astype(float) / TEMPERATURE), np.ones(len(guess.bias))
    for _ in range(10):
        totals = factors * ((1 / (chances @ factors)) @ chances)
        factors = (factors * totals.mean() / np.maximum(totals, 0.1)) ** evenness
    return guess.shifted(TEMPERATURE * np.log(factors, dtype=np.float32))
