"""A linear model of passages, learnt from their documents' labels: a document scores as its strongest passages."""

from typing import Any

import numpy as np

from ernie.linear.folds import Fit
from ernie.tasks.whole_text import WholeTextTask
from reader.corpus import bounds_of
from reader.terms import ranges

STEPS = 40
DECAY = 0.02  # towards the starting weights


def smooth_max(scores: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[passages, K] -> each document's log-sum-exp [N, K], and each passage's share of it."""
    starts, sizes = bounds[:-1], np.diff(bounds)
    highest = np.maximum.reduceat(scores, starts)
    powers = np.exp(scores - np.repeat(highest, sizes, 0))
    totals = np.add.reduceat(powers, starts)
    return highest + np.log(totals), powers / np.repeat(totals, sizes, 0)


def passages_of(bounds: np.ndarray, documents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of those documents' passages, and their bounds among themselves."""
    sizes = np.diff(bounds)[documents]
    return ranges(bounds[documents], sizes), bounds_of([sizes])


def fit_smooth_max(
    task: WholeTextTask,
    features: Any,
    bounds: np.ndarray,
    targets: np.ndarray,
    start: np.ndarray,
    step_size: float,
    document_weights: np.ndarray | None = None,
) -> Fit:
    """`features` [passages, F] are sparse or dense. The loss is not convex, so `start` [F, K] decides much.

    Each label's step has one length, however rare the label. A step for each weight, as in Adam, overfits rare terms.
    """
    weights, sizes = start.copy(), np.diff(bounds)
    bias = (np.log(targets.mean(0) + 1e-3) - np.log(sizes.mean())).astype(np.float32)
    counts = np.float32(1) if document_weights is None else document_weights[:, None]
    momentum, square = np.zeros_like(weights), np.zeros_like(bias)
    for step in range(1, STEPS + 1):
        scores, shares = smooth_max(features @ weights + bias, bounds)
        chances = task.expected(scores).astype(np.float32)
        errors = counts * (chances - targets)
        gradient = features.T @ (shares * np.repeat(errors, sizes, 0)) + DECAY * (weights - start)
        momentum += 0.1 * (gradient - momentum)
        square += 0.01 * (np.einsum("ij,ij->j", gradient, gradient) - square)
        weights -= momentum * (step_size / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-8))
        bias -= 0.5 * errors.sum(0) / (counts * (chances * (1 - chances) + 0.01)).sum(0)  # half a Newton step
    return Fit(weights, bias)
