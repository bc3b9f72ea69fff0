"""Fits word models to some of a set of documents, counting each view of them once."""

import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ernie.linear.folds import ENOUGH_HELD_OUT, cross_validate
from ernie.linear.ridge import ridge, tuned_ridge
from ernie.linear.smooth_max import fit_smooth_max, passages_of, smooth_max
from ernie.linear.stacking import calibrated_loss, stack
from ernie.linear.terms import Words
from ernie.linear.tfidf import Vocabulary
from ernie.linear.word_model import Part, WordModel
from ernie.tasks import Example
from ernie.tasks.whole_text import WholeTextTask

CONTRAST_STRENGTH = 0.3
NAME_WEIGHT = 20.0  # of the words of a label's name, in its starting weights
PASSAGE_STEP, PASSAGE_FOLDS, LEAST_PASSAGES = 10.0, 4, 8  # a term must be in so many passages


class Learnt(NamedTuple):
    model: WordModel
    held_out: np.ndarray  # [rows, K]
    refit: Callable[[np.ndarray], WordModel]  # on other rows, with the same settings


class WordLearner:
    """`rows` are the documents to learn from."""

    def __init__(self, task: WholeTextTask, words: Words, targets: np.ndarray, enough: float = ENOUGH_HELD_OUT) -> None:
        self.task, self.words, self.targets, self.enough = task, words, targets, enough
        self._counts = cache(lambda view: words.count(view, words.documents))

    def tfidf(self, views: Mapping[str, float], rows: np.ndarray) -> Learnt:
        """`views` gives each one's share of the similarity of two documents."""

        def learn(rows: np.ndarray, strength: float | None) -> tuple[WordModel, np.ndarray, float]:
            vocabularies, blocks = {}, []
            for view, share in views.items():
                counts = self._counts(view).rows(rows)
                vocabularies[view] = Vocabulary.by_rarity(counts, self.targets.shape[1])
                blocks.append(vocabularies[view].features(counts) * share**0.5)
            features, targets = sparse.hstack(blocks, format="csr"), self.targets[rows]
            if strength is None:
                strength, fit, held_out = tuned_ridge(
                    features, targets, partial(calibrated_loss, self.task), self.enough
                )
            else:
                fit, held_out = ridge(features, targets, strength), targets[:0]
            pieces = np.split(fit.weights, np.cumsum([block.shape[1] for block in blocks])[:-1])
            parts = {
                view: Part(vocabularies[view], piece * views[view] ** 0.5)
                for view, piece in zip(views, pieces, strict=True)
            }
            return WordModel(parts, fit.bias), held_out, strength

        model, held_out, strength = learn(rows, None)
        return Learnt(model, held_out, lambda others: learn(others, strength)[0])

    def contrast(self, rows: np.ndarray) -> Learnt:
        """For two classes. Terms weigh by how well they tell them apart, so each fold needs its own weights."""
        counts = self._counts("presence")

        def learn(rows: np.ndarray) -> WordModel:
            vocabulary = Vocabulary.by_contrast(counts.rows(rows), self.targets[rows, 1] > 0)
            weights, bias = ridge(vocabulary.features(counts.rows(rows)), self.targets[rows], CONTRAST_STRENGTH)
            return WordModel({"presence": Part(vocabulary, weights)}, bias)

        def score(known: np.ndarray, held: np.ndarray) -> np.ndarray:
            model = learn(rows[known])
            vocabulary, weights = model.parts["presence"]
            return vocabulary.features(counts.rows(rows[held])) @ weights + model.bias

        return Learnt(learn(rows), cross_validate(self.targets[rows], score, self.enough), learn)

    def passages(self, rows: np.ndarray) -> Learnt:
        """It starts from the words of the labels' names, which point to the passages that matter."""
        bounds, counts = self.words.passages.bounds, self.words.count("stems", self.words.passages)
        vocabulary = Vocabulary.by_rarity(
            counts.rows(passages_of(bounds, rows)[0]), self.targets.shape[1], LEAST_PASSAGES
        )
        features, start = vocabulary.features(counts), NAME_WEIGHT * self._names("stems", vocabulary)

        def learn(rows: np.ndarray) -> WordModel:
            own, own_bounds = passages_of(bounds, rows)
            weights, bias = fit_smooth_max(
                self.task, features[own], own_bounds, self.targets[rows], start, PASSAGE_STEP
            )
            return WordModel({"stems": Part(vocabulary, weights)}, bias, by_passage=True)

        def score(known: np.ndarray, held: np.ndarray) -> np.ndarray:
            model, (own, own_bounds) = learn(rows[known]), passages_of(bounds, rows[held])
            return smooth_max(features[own] @ model.parts["stems"].weights + model.bias, own_bounds)[0]

        return Learnt(learn(rows), cross_validate(self.targets[rows], score, self.enough, PASSAGE_FOLDS), learn)

    def label_names(self, rows: np.ndarray) -> Learnt:
        """How much a document is like each label's name. It learns from no label, so it suits small files."""

        def learn(rows: np.ndarray) -> tuple[WordModel, np.ndarray]:
            counts = self._counts("stems").rows(rows)
            vocabulary = Vocabulary.by_rarity(counts, self.targets.shape[1], least=2)
            weights = self._names("stems", vocabulary)
            scores = vocabulary.features(counts) @ weights
            return WordModel({"stems": Part(vocabulary, weights)}, -scores.mean(0)), scores - scores.mean(0)

        return Learnt(*learn(rows), lambda others: learn(others)[0])

    def blend(self, members: Mapping[str, Learnt], rows: np.ndarray) -> Learnt:
        """Models of whole documents add up to one, whose scores are calibrated."""
        held_out = {name: member.held_out for name, member in members.items()}
        stacked = stack(self.task, self.targets[rows], held_out)

        def added(model_of: Callable[[Learnt], WordModel]) -> WordModel:
            models = [(weight, model_of(members[name])) for name, weight in stacked.weights.items()]
            return WordModel.weighted_sum(models, stacked.bias)

        return Learnt(
            added(lambda one: one.model), stacked.scores(held_out), lambda others: added(lambda one: one.refit(others))
        )

    def _names(self, view: str, vocabulary: Vocabulary) -> np.ndarray:
        """[V, K], each column of unit length or zero."""
        names = Words.of(name_examples(self.task))
        columns = vocabulary.features(names.count(view, names.documents)).T.toarray()
        return np.ascontiguousarray(columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-12))


def name_examples(task: WholeTextTask) -> list[Example]:
    """The labels' names as texts: `audit_rights` and `AuditRights` are two words, and a number is none."""
    spaced = (re.sub(r"[\W\d_]+|(?<=[a-z])(?=[A-Z])", " ", name).strip() for name in task.label_names)
    return [Example(index, name, None, None, "") for index, name in enumerate(spaced)]
