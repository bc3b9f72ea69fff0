"""Linear heads on an encoder's frozen vectors. Fine-tuning starts from one, and `auto` blends one."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from ernie.linear.folds import Fit, Supervision
from ernie.linear.smooth_max import fit_smooth_max, passages_of, smooth_max
from ernie.linear.stacking import Stack, calibrated_loss, stack
from ernie.linear.word_learner import on_common_rows
from ernie.tasks.whole_text import WholeTextTask

STRENGTHS = (1.0, 0.2, 0.04, 0.008)  # for centred vectors of about unit length
MIN_SPREAD = 0.03  # of the common part; scaling up less would scale up rounding errors
PROBE_STRENGTH = 0.25
UNSEEN = 0.5  # the documents that a label starts from where it has none
NAME_WEIGHT, SEGMENT_STEP, SEGMENT_FOLDS = 15.0, 1.0, 4


class FittedHead(NamedTuple):
    fit: Fit  # for the vectors as the encoder gives them
    out_of_fold: np.ndarray  # [rows, K]


class FixedLabels(NamedTuple):
    """Labels whose scores are given, and not fitted."""

    scores: np.ndarray  # [rows, K]
    free: np.ndarray  # [K], true of the other labels


class HeadFitter:
    """`vectors` [rows, H] are documents' or segments'. They share a large common part, which is taken off."""

    def __init__(self, task: WholeTextTask, vectors: np.ndarray, supervision: Supervision) -> None:
        self.task, self.supervision = task, supervision
        self._centre = vectors.mean(0)
        self._scale = max(float(np.sqrt(vectors.var(0).sum())), MIN_SPREAD * float(np.linalg.norm(self._centre)), 1e-6)
        self._features = ((vectors - self._centre) / self._scale).astype(np.float32)

    def probe(self, rows: np.ndarray, fixed: FixedLabels | None = None) -> Fit:
        """A head for fine-tuning to start from."""
        return self._unscaled(self._regression(PROBE_STRENGTH, rows, fixed))

    def regression(self, rows: np.ndarray) -> FittedHead:
        """Logistic or linear, as the task is. The penalty weakens for as long as the out-of-fold loss falls."""
        own = self.supervision[rows]

        def score(strength: float, train: np.ndarray, scored: np.ndarray) -> np.ndarray:
            weights, bias = self._regression(strength, rows[train])
            return self._features[rows[scored]] @ weights + bias

        best = np.inf, STRENGTHS[0], np.full_like(own.targets, np.nan)
        for strength in STRENGTHS:
            out_of_fold = own.out_of_fold(partial(score, strength))
            if (loss := calibrated_loss(self.task, out_of_fold, own.targets, own.weights)) >= best[0]:
                break
            best = loss, strength, out_of_fold
        return FittedHead(self._unscaled(self._regression(best[1], rows)), best[2])

    def label_names(self, rows: np.ndarray, names: np.ndarray) -> FittedHead:
        """How much a document is like each label's name, whose vectors are `names` [K, H]."""
        fit = Fit(_directions(names), np.zeros(len(names), np.float32))
        return FittedHead(self._unscaled(fit), self._features[rows] @ fit.weights)

    def blend(self, heads: Mapping[str, FittedHead], rows: np.ndarray) -> tuple[FittedHead, Stack]:
        """Heads are linear, so their calibrated sum is one head."""
        own = self.supervision[rows]
        out_of_fold = on_common_rows({name: one.out_of_fold for name, one in heads.items()})
        stacked = stack(self.task, own.targets, out_of_fold, weights=own.weights)
        weights = sum(weight * heads[name].fit.weights for name, weight in stacked.weights.items())
        bias = stacked.scores({name: head.fit.bias for name, head in heads.items()})
        return FittedHead(Fit(np.asarray(weights), bias), stacked.scores(out_of_fold)), stacked

    def segments(self, rows: np.ndarray, bounds: np.ndarray, names: np.ndarray) -> FittedHead:
        """On segments' vectors: a document scores as its strongest segments."""

        def score(train: np.ndarray, scored: np.ndarray) -> np.ndarray:
            weights, bias = self._smooth_max(bounds, names, rows[train])
            own, own_bounds = passages_of(bounds, rows[scored])
            return smooth_max(self._features[own] @ weights + bias, own_bounds)[0]

        out_of_fold = self.supervision[rows].out_of_fold(score, SEGMENT_FOLDS)
        return FittedHead(self.segment_probe(rows, bounds, names), out_of_fold)

    def segment_probe(self, rows: np.ndarray, bounds: np.ndarray, names: np.ndarray) -> Fit:
        return self._unscaled(self._smooth_max(bounds, names, rows))

    def _regression(self, strength: float, rows: np.ndarray, fixed: FixedLabels | None = None) -> Fit:
        targets, weights = self.supervision.targets[rows], self.supervision.weights[rows]
        return _penalized(self.task, self._features[rows], targets, strength, weights, fixed)

    def _smooth_max(self, bounds: np.ndarray, names: np.ndarray, rows: np.ndarray) -> Fit:
        (own, own_bounds), start = passages_of(bounds, rows), NAME_WEIGHT * _directions(names)
        targets, weights = self.supervision.targets[rows], self.supervision.weights[rows]
        return fit_smooth_max(self.task, self._features[own], own_bounds, targets, start, SEGMENT_STEP, weights)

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
    counts: np.ndarray,
    fixed: FixedLabels | None,
) -> Fit:
    """One solver for every task's loss, where scikit-learn would fit one label of several at a time.

    `counts` [N] float32 are the weights of the documents' losses.
    """
    shape = features.shape[1] + 1, targets.shape[1]
    bias_scale = 0.25  # so that the bias curves no more sharply than the weights

    def unpacked(point: np.ndarray) -> Fit:
        values = point.reshape(shape).astype(np.float32)
        return Fit(values[:-1], bias_scale * values[-1])

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        matrix, bias = unpacked(point)
        scores = features @ matrix + bias
        if fixed:
            scores = np.where(fixed.free, scores, fixed.scores)
        errors = (task.expected(scores) - targets).astype(np.float32) * counts[:, None]
        if fixed:
            errors *= fixed.free
        slopes = np.vstack([features.T @ errors + strength * matrix, bias_scale * errors.sum(0)])
        loss = counts @ task.losses(scores, targets) + strength / 2 * np.square(matrix).sum()
        return loss, slopes.ravel().astype(float)

    start = np.zeros(shape)
    if task.label_names:
        least = UNSEEN / max(len(targets), 2)
        start[-1] = task.scores_for(np.clip(np.average(targets, 0, counts), least, 1 - least)) / bias_scale
    settings = {"maxiter": 60, "ftol": 1e-5, "maxcor": 5}
    return unpacked(minimize(objective, start.ravel(), jac=True, method="L-BFGS-B", options=settings).x)
