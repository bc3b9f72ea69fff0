"""Linear heads on an encoder's frozen vectors."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from ernie.linear.folds import ENOUGH_HELD_OUT, Fit, cross_validate
from ernie.linear.smooth_max import fit_smooth_max, passages_of, smooth_max
from ernie.linear.stacking import calibrated_loss
from ernie.tasks.whole_text import WholeTextTask

STRENGTHS = (1.0, 0.2, 0.04, 0.008)  # for centred vectors of about unit length
LEAST_SPREAD = 0.03  # of the common part; scaling up less would scale up rounding errors
PROBE_STRENGTH = 0.25
UNSEEN = 0.5  # the documents that a label starts from where it has none
NAME_WEIGHT, SEGMENT_STEP, SEGMENT_FOLDS = 15.0, 1.0, 4


class Head(NamedTuple):
    fit: Fit  # for the vectors as the encoder gives them
    held_out: np.ndarray  # [rows, K]
    refit: Callable[[np.ndarray], Fit]  # on other rows, with the same settings


class Held(NamedTuple):
    """Labels whose scores are given, and not fitted."""

    scores: np.ndarray  # [rows, K]
    free: np.ndarray  # [K], true of the other labels


class HeadLearner:
    """`vectors` [rows, H] are documents' or segments'. They share a large common part, which is taken off."""

    def __init__(
        self, task: WholeTextTask, vectors: np.ndarray, targets: np.ndarray, enough: float = ENOUGH_HELD_OUT
    ) -> None:
        self.task, self.targets, self.enough = task, targets, enough
        self._centre = vectors.mean(0)
        self._scale = max(
            float(np.sqrt(vectors.var(0).sum())), LEAST_SPREAD * float(np.linalg.norm(self._centre)), 1e-6
        )
        self._features = ((vectors - self._centre) / self._scale).astype(np.float32)

    def probe(self, rows: np.ndarray, weights: np.ndarray | None = None, held: Held | None = None) -> Fit:
        """A head for fine-tuning to start from. `weights` [rows] are those of the documents' losses."""
        return self._unscaled(
            _penalized(self.task, self._features[rows], self.targets[rows], PROBE_STRENGTH, weights, held)
        )

    def regression(self, rows: np.ndarray) -> Head:
        """Logistic or linear, as the task is. The penalty weakens for as long as the held-out loss falls."""

        def learn(strength: float, rows: np.ndarray) -> Fit:
            return _penalized(self.task, self._features[rows], self.targets[rows], strength)

        def score(strength: float, known: np.ndarray, held: np.ndarray) -> np.ndarray:
            weights, bias = learn(strength, rows[known])
            return self._features[rows[held]] @ weights + bias

        best = np.inf, STRENGTHS[0], self.targets[rows]
        for strength in STRENGTHS:
            held_out = cross_validate(self.targets[rows], partial(score, strength), self.enough)
            if (loss := calibrated_loss(self.task, held_out, self.targets[rows])) >= best[0]:
                break
            best = loss, strength, held_out
        return self._head(partial(learn, best[1]), rows, best[2])

    def label_names(self, rows: np.ndarray, names: np.ndarray) -> Head:
        """How much a document is like each label's name, whose vectors are `names` [K, H]."""
        fit = Fit(_directions(names), np.zeros(len(names), np.float32))
        return self._head(lambda _: fit, rows, self._features[rows] @ fit.weights)

    def segments(self, rows: np.ndarray, bounds: np.ndarray, names: np.ndarray) -> Head:
        """On segments' vectors: a document scores as its strongest segments."""
        learn = partial(self._smooth_max, bounds, names)

        def score(known: np.ndarray, held: np.ndarray) -> np.ndarray:
            (weights, bias), (own, own_bounds) = learn(rows[known]), passages_of(bounds, rows[held])
            return smooth_max(self._features[own] @ weights + bias, own_bounds)[0]

        return self._head(learn, rows, cross_validate(self.targets[rows], score, self.enough, SEGMENT_FOLDS))

    def segment_probe(self, rows: np.ndarray, bounds: np.ndarray, names: np.ndarray) -> Fit:
        return self._unscaled(self._smooth_max(bounds, names, rows))

    def _smooth_max(self, bounds: np.ndarray, names: np.ndarray, rows: np.ndarray) -> Fit:
        (own, own_bounds), start = passages_of(bounds, rows), NAME_WEIGHT * _directions(names)
        return fit_smooth_max(self.task, self._features[own], own_bounds, self.targets[rows], start, SEGMENT_STEP)

    def _head(self, learn: Callable[[np.ndarray], Fit], rows: np.ndarray, held_out: np.ndarray) -> Head:
        return Head(self._unscaled(learn(rows)), held_out, lambda others: self._unscaled(learn(others)))

    def _unscaled(self, fit: Fit) -> Fit:
        return Fit(fit.weights / self._scale, fit.bias - self._centre @ fit.weights / self._scale)


def _directions(names: np.ndarray) -> np.ndarray:
    """[K, H] -> [H, K]: what sets each name apart from the others, at unit length."""
    apart = (names - names.mean(0)).T
    return (apart / np.maximum(np.linalg.norm(apart, axis=0), 1e-3)).astype(np.float32)


def _penalized(
    task: WholeTextTask,
    features: np.ndarray,
    targets: np.ndarray,
    strength: float,
    weights: np.ndarray | None = None,
    held: Held | None = None,
) -> Fit:
    """One solver for every task's loss, where scikit-learn would fit one label of several at a time."""
    shape = features.shape[1] + 1, targets.shape[1]
    counts = np.ones(len(targets), np.float32) if weights is None else (weights / weights.mean()).astype(np.float32)
    bias_scale = 0.25  # so that the bias curves no more sharply than the weights

    def unpacked(point: np.ndarray) -> Fit:
        values = point.reshape(shape).astype(np.float32)
        return Fit(values[:-1], bias_scale * values[-1])

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        matrix, bias = unpacked(point)
        scores = features @ matrix + bias
        if held:
            scores = np.where(held.free, scores, held.scores)
        errors = (task.expected(scores) - targets).astype(np.float32) * counts[:, None]
        if held:
            errors *= held.free
        slopes = np.vstack([features.T @ errors + strength * matrix, bias_scale * errors.sum(0)])
        loss = counts @ task.losses(scores, targets) + strength / 2 * np.square(matrix).sum()
        return loss, slopes.ravel().astype(float)

    start = np.zeros(shape)
    if task.label_names:
        least = UNSEEN / max(len(targets), 2)
        start[-1] = task.scores_for(np.clip(np.average(targets, 0, counts), least, 1 - least)) / bias_scale
    settings = {"maxiter": 60, "ftol": 1e-5, "maxcor": 5}
    return unpacked(minimize(objective, start.ravel(), jac=True, method="L-BFGS-B", options=settings).x)
