"""The baseline: scikit-learn's TF-IDF and linear SVM, tuned on the job's folds. It uses none of the product's code."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC
from suite_job import Answer, Job

LONGEST_NGRAMS = (1, 2, 3)
STRENGTHS = (1, 0.3, 3, 30)  # the first wins a tie
THRESHOLDS = np.linspace(-0.8, 0.4, 25)  # on the margin


class Setting(NamedTuple):
    longest_ngram: int
    strength: float = 1
    balanced: bool = False


job = Job()
truth = job.truth  # [rows, labels]


@cache
def vectorized(longest_ngram: int) -> tuple[TfidfVectorizer, Any]:
    chinese = job.settings["chinese"]
    vectorizer = TfidfVectorizer(
        analyzer="char" if chinese else "word",
        preprocessor=(lambda text: "".join(text.lower().split())) if chinese else None,  # line breaks split words
        ngram_range=(1, longest_ngram),
        min_df=min(longest_ngram, 2),
        sublinear_tf=True,
    )
    return vectorizer, vectorizer.fit_transform(job.texts)


def fit(setting: Setting, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One label against the rest: weights [features, labels] and biases [labels]."""
    features = vectorized(setting.longest_ngram)[1][rows]
    svm = LinearSVC(
        C=setting.strength, class_weight="balanced" if setting.balanced else None, dual=True, tol=1e-2, random_state=0
    )
    weights, biases = np.zeros((features.shape[1], truth.shape[1])), 2.0 * truth[rows[0]] - 1
    for label, column in enumerate(truth[rows].T):
        if column.min() < column.max():  # a fold can lack a rare label, which then keeps a margin of -1
            svm.fit(features, column)
            weights[:, label], biases[label] = svm.coef_[0], svm.intercept_[0]
    return weights, biases


@cache
def cross_validated(setting: Setting) -> tuple[float, float]:
    """Micro F1, which for one label is accuracy, and the threshold that gives it."""
    margins = np.zeros(truth.shape)
    for seen, held_out in job.splits():
        weights, biases = fit(setting, seen)
        margins[held_out] = vectorized(setting.longest_ngram)[1][held_out] @ weights + biases
    return job.best_threshold(margins, np.arange(len(truth)), THRESHOLDS)


def best(settings: list[Setting]) -> Setting:
    return max(settings, key=lambda setting: cross_validated(setting)[0])


def predict(texts: list[str]) -> list[Answer]:
    margins = vectorized(chosen.longest_ngram)[0].transform(texts) @ weights + biases
    return job.answers(margins, threshold, expit(margins) if job.multi_label else None)  # they only rank


# One setting at a time, and the n-grams again at the end: longer ones want a larger C.
chosen = best([Setting(longest) for longest in LONGEST_NGRAMS])
chosen = best([chosen._replace(strength=c, balanced=balanced) for balanced in (False, True) for c in STRENGTHS])
chosen = best([chosen._replace(longest_ngram=longest) for longest in LONGEST_NGRAMS])
held_out_score, threshold = cross_validated(chosen)
weights, biases = fit(chosen, np.arange(len(truth)))
job.finish(predict, **chosen._asdict(), threshold=threshold, cross_validated=held_out_score)
