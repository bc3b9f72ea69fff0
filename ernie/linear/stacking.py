"""The weights that add members' scores into calibrated ones, fitted on out-of-fold scores."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from scipy.optimize import minimize

from ernie.linear.folds import covered
from ernie.tasks.whole_text import WholeTextTask

PRIOR = 0.5  # times each weight's logarithm: on a few documents, members share evenly and none turns negative
JOINING_PRIOR = 3.0  # times each share's logarithm, where a member joins the blend so far on fewer documents
BIAS_PRIOR = 2.0  # times the square of each label's own bias
MIN_SHARE, MIN_EXPENSIVE_SHARE = 0.04, 0.1  # a member with less is dropped
MIN_GAIN = 1.5  # in nats over all documents: what an expensive member must take off the loss
NO_SPREAD = 1e-4  # such scores tell no document from another
_SO_FAR = ""

Scores = Mapping[str, np.ndarray]  # by member, [N, K]


@dataclass(frozen=True)
class Stack:
    weights: dict[str, float]
    bias: np.ndarray  # [K]

    def scores(self, members: Scores) -> np.ndarray:
        return self.bias + sum(weight * members[name] for name, weight in self.weights.items())

    def shares(self, members: Scores) -> dict[str, float]:
        """How much each member moves the scores; they sum to 1."""
        spreads = {name: weight * _spread(members[name]) for name, weight in self.weights.items()}
        return {name: spread / sum(spreads.values()) for name, spread in spreads.items()}


def stack(
    task: WholeTextTask,
    targets: np.ndarray,
    out_of_fold: Scores,
    expensive: Collection[str] = (),
    weights: np.ndarray | None = None,
) -> Stack:
    """Members that scored fewer documents (NaN elsewhere) join later, beside the blend of the others.

    `weights` [N] are those of the documents' losses.
    """
    weights = np.ones(len(targets)) if weights is None else weights
    result: Stack | None = None
    varied = [name for name, scores in out_of_fold.items() if _spread(scores) > NO_SPREAD] or list(out_of_fold)[:1]
    ordered = sorted(varied, key=lambda name: -covered(out_of_fold[name]).sum())
    for _, names in groupby(ordered, key=lambda name: covered(out_of_fold[name]).tobytes()):
        members = {name: out_of_fold[name] for name in names}
        if result:
            members[_SO_FAR] = result.scores(out_of_fold)
        rows = np.all([covered(scores) for scores in members.values()], 0)
        if not rows.any():
            continue
        joined = _select(
            task, targets[rows], weights[rows], {name: own[rows] for name, own in members.items()}, expensive
        )
        if result and _SO_FAR in joined.weights:
            if len(joined.weights) == 1:
                continue
            factor = joined.weights.pop(_SO_FAR)
            earlier = {name: weight * factor for name, weight in result.weights.items()}
            joined = Stack(earlier | joined.weights, joined.bias + factor * result.bias)
        result = joined
    assert result is not None
    return result


def calibrated_loss(
    task: WholeTextTask, scores: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """The loss of scores once they are calibrated, so that their scale does not matter."""
    rows = covered(scores)
    return _fit(
        task, targets[rows], np.ones(rows.sum()) if weights is None else weights[rows], {_SO_FAR: scores[rows]}
    )[1]


def _select(
    task: WholeTextTask, targets: np.ndarray, counts: np.ndarray, members: Scores, expensive: Collection[str]
) -> Stack:
    """Leaves out, one at a time, the members that do not earn their place."""
    fitted, loss = _fit(task, targets, counts, members)
    shares = fitted.shares(members)
    for name in sorted(members, key=lambda name: shares[name]) if len(members) > 1 else ():
        others = {other: scores for other, scores in members.items() if other != name}
        if name != _SO_FAR and shares[name] < (MIN_EXPENSIVE_SHARE if name in expensive else MIN_SHARE):
            return _select(task, targets, counts, others, expensive)
        if name in expensive and _fit(task, targets, counts, others)[1] - loss < min(MIN_GAIN, counts.sum() / 100):
            return _select(task, targets, counts, others, expensive)
    return fitted


def _fit(task: WholeTextTask, targets: np.ndarray, counts: np.ndarray, members: Scores) -> tuple[Stack, float]:
    """The stack, and its summed loss. `counts` [N] says how many independent documents each row is worth."""
    count, width = counts.sum(), targets.shape[1]
    if task.label_names:  # as Platt does: a few documents, all right, must not make a model certain
        targets = targets + (targets.mean() - targets) / (count / 2 + 1)
    means = np.array([scores.mean() for scores in members.values()])
    spreads = np.array(list(map(_spread, members.values())))
    standard = np.stack([(scores.ravel() - mean) for scores, mean in zip(members.values(), means, strict=True)])
    standard = standard / spreads[:, None]  # [members, N * K]
    size = len(members)
    even = JOINING_PRIOR * (_SO_FAR in members)

    def parts(point: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        weights, bias = np.exp(point[:size]), point[size] + point[size + 1 :]
        return weights, bias, (weights @ standard).reshape(-1, width) + bias

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights, _, scores = parts(point)
        errors, own = counts[:, None] * (task.expected(scores) - targets), point[size + 1 :]
        value = counts @ task.losses(scores, targets) - PRIOR * point[:size].sum() + BIAS_PRIOR * own @ own
        shares = weights / weights.sum()
        value -= even * np.log(shares).sum()
        by_weight = weights * (standard @ errors.ravel()) - PRIOR - even * (1 - size * shares)
        slopes = [by_weight, [errors.sum()], errors.sum(0) + 2 * BIAS_PRIOR * own]
        return value / count, np.concatenate(slopes) / count

    start = np.concatenate([np.full(size, -np.log(size)), np.zeros(1 + width)])
    limits = [(-12, 3)] * size + [(None, None)] * (1 + width)
    found = minimize(
        objective, start, jac=True, method="L-BFGS-B", bounds=limits, options={"maxiter": 60, "ftol": 1e-6}
    )
    weights, bias, scores = parts(found.x)
    weights = weights / spreads
    stacked = Stack(dict(zip(members, weights.tolist(), strict=True)), bias - weights @ means)
    return stacked, float(counts @ task.losses(scores, targets))


def _spread(scores: np.ndarray) -> float:
    scores = scores[covered(scores)]
    return max(float((scores - scores.mean(0)).std()), NO_SPREAD) if len(scores) else NO_SPREAD
