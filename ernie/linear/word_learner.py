"""Fits word models to some of a set of documents, counting each view of them once."""

from collections.abc import Mapping
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ernie.linear.folds import Supervision
from ernie.linear.ridge import ridge, tuned_ridge
from ernie.linear.stacking import calibrated_loss, stack
from ernie.linear.tfidf import Vocabulary
from ernie.linear.word_model import Part, WordModel
from ernie.tasks import Example
from ernie.tasks.whole_text import WholeTextTask
from reader.label_names import name_as_words
from reader.terms import Words

CONTRAST_STRENGTH = 0.3


class Fitted(NamedTuple):
    model: WordModel
    out_of_fold: np.ndarray  # [rows, K]


class WordFitter:
    """Each method fits one kind of word model. `rows` are the documents to learn from."""

    def __init__(self, task: WholeTextTask, words: Words, supervision: Supervision) -> None:
        self.task, self.supervision, self._width = task, supervision, supervision.targets.shape[1]
        self._counts = cache(lambda view: words.count(view, words.documents))

    def tfidf(self, views: Mapping[str, float], rows: np.ndarray) -> Fitted:
        """`views` gives each one's share of the similarity of two documents."""
        vocabularies, blocks = {}, []
        for view, share in views.items():
            counts = self._counts(view).rows(rows)
            vocabularies[view] = Vocabulary.by_rarity(counts, self._width)
            blocks.append(vocabularies[view].features(counts) * share**0.5)
        _, fit, out_of_fold = tuned_ridge(
            sparse.hstack(blocks, format="csr"),
            self.supervision[rows],
            lambda scores, own: calibrated_loss(self.task, scores, own.targets, own.weights),
        )
        pieces = np.split(fit.weights, np.cumsum([block.shape[1] for block in blocks])[:-1])
        parts = {
            view: Part(vocabularies[view], piece * views[view] ** 0.5)
            for view, piece in zip(views, pieces, strict=True)
        }
        return Fitted(WordModel(parts, fit.bias), out_of_fold)

    def contrast(self, rows: np.ndarray) -> Fitted:
        """For two classes. Terms weigh by how well they tell them apart, so each fold needs its own vocabulary."""
        counts = self._counts("presence")

        def fit(rows: np.ndarray) -> WordModel:
            own, targets = counts.rows(rows), self.supervision.targets[rows]
            vocabulary = Vocabulary.by_contrast(own, targets[:, 1] > targets[:, 0])
            weights, bias = ridge(vocabulary.features(own), targets, CONTRAST_STRENGTH, self.supervision.weights[rows])
            return WordModel({"presence": Part(vocabulary, weights)}, bias)

        def score(rows: np.ndarray, train: np.ndarray, scored: np.ndarray) -> np.ndarray:
            model = fit(rows[train])
            vocabulary, weights = model.parts["presence"]
            return vocabulary.features(counts.rows(rows[scored])) @ weights + model.bias

        return Fitted(fit(rows), self.supervision[rows].out_of_fold(partial(score, rows)))

    def label_names(self, rows: np.ndarray) -> Fitted:
        """How much a document is like each label's name. It learns from no label, so it suits small files."""
        counts = self._counts("stems").rows(rows)
        vocabulary = Vocabulary.by_rarity(counts, self._width, least=2)
        weights = name_weights(self.task, "stems", vocabulary)
        scores = vocabulary.features(counts) @ weights
        return Fitted(WordModel({"stems": Part(vocabulary, weights)}, -scores.mean(0)), scores - scores.mean(0))

    def blend(self, parts: Mapping[str, Fitted], rows: np.ndarray) -> Fitted:
        """Models of whole documents add up to one, whose scores are calibrated."""
        own, out_of_fold = self.supervision[rows], {name: part.out_of_fold for name, part in parts.items()}
        stacked = stack(self.task, own.targets, on_common_rows(out_of_fold), weights=own.weights)
        models = [(weight, parts[name].model) for name, weight in stacked.weights.items()]
        return Fitted(WordModel.weighted_sum(models, stacked.bias), stacked.scores(out_of_fold))


def on_common_rows(scores: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """NaN wherever one of them has it, so that a stack weighs them all at once, on the same documents."""
    missing = np.any([np.isnan(own[:, :1]) for own in scores.values()], 0)
    return {name: np.where(missing, np.nan, own) for name, own in scores.items()}


def name_weights(task: WholeTextTask, view: str, vocabulary: Vocabulary) -> np.ndarray:
    """[V, K], the terms of each label's name. A column has unit length, or is zero."""
    names = Words.of(name_examples(task))
    columns = vocabulary.features(names.count(view, names.documents)).T.toarray()
    return np.ascontiguousarray(columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-12))


def name_examples(task: WholeTextTask, descriptions: Mapping[str, str] | None = None) -> list[Example]:
    """The labels' names as texts, each followed by its description if it has one."""
    texts = (f"{name_as_words(name)} {(descriptions or {}).get(name, '')}".strip() for name in task.label_names)
    return [Example(index, text, None, None, "") for index, text in enumerate(texts)]
