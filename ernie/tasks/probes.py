"""Linear probes: a classifier layer fitted to frozen vectors, for a new head to start from.

Each takes vectors [N, H], targets [N, K] and the rows' weights [N].
"""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

PENALTY = 0.25  # L2, for each dimension of unit variance; docs/results.md has the measurements
LOGISTIC_CURVATURE = 0.25  # against that of the squared error
UNSEEN = 0.5  # the rows that a label counts as, where it has none


class Layer(NamedTuple):
    weight: np.ndarray  # [H, K]
    bias: np.ndarray  # [K]


Probe = Callable[[np.ndarray, np.ndarray, np.ndarray], Layer]


def fit_standardized(probe: Probe, vectors: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Layer:
    """Fitted to centred, scaled vectors, and returned for them as they are.

    One scale serves all dimensions: some hardly vary, and scales of their own would blow up their noise.
    """
    vectors, weights = vectors.astype(np.float64), weights / weights.mean()
    centre = vectors.mean(0)
    scale = max(np.sqrt(vectors.var(0).mean()), 1e-3 * np.abs(centre).mean()) or 1.0  # texts may all be the same
    weight, bias = probe((vectors - centre) / scale, targets, weights)
    return Layer(weight / scale, bias - centre @ weight / scale)


def softmax_probe(vectors: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Layer:
    seen = np.flatnonzero(targets.any(0))
    weight = np.zeros((vectors.shape[1], targets.shape[1]))
    bias = np.full(targets.shape[1], np.log(UNSEEN * len(seen) / len(vectors)))
    if len(seen) == 1:
        bias[seen] = 0
        return Layer(weight, bias)
    found = _logistic(vectors, targets.argmax(1), weights)
    sides = np.array([-0.5, 0.5]) if len(seen) == 2 else 1.0  # two classes get one logit, their difference
    weight[:, seen], bias[seen] = found.weight * sides, found.bias * sides
    return Layer(weight, bias)


def yes_no_probe(vectors: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Layer:
    weight = np.zeros((vectors.shape[1], targets.shape[1]))
    bias = np.log((targets.sum(0) + UNSEEN) / ((1 - targets).sum(0) + UNSEEN))
    for label in np.flatnonzero(np.ptp(targets, axis=0)):
        weight[:, [label]], bias[[label]] = _logistic(vectors, targets[:, label], weights)
    return Layer(weight, bias)


def ridge_probe(vectors: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Layer:
    from sklearn.linear_model import Ridge  # slow to import, and prediction does not need it

    fitted = Ridge(PENALTY * vectors.shape[1] / LOGISTIC_CURVATURE).fit(vectors, targets[:, 0], weights)
    return Layer(fitted.coef_[:, None], np.array([fitted.intercept_]))


def _logistic(vectors: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Layer:
    from sklearn.linear_model import LogisticRegression

    with warnings.catch_warnings():  # of many classes with few rows, or a fit that training is left to finish
        warnings.simplefilter("ignore", UserWarning)
        fitted = LogisticRegression(C=1 / (PENALTY * vectors.shape[1])).fit(vectors, labels, weights)
    return Layer(fitted.coef_.T, fitted.intercept_)
