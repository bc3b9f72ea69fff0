"""Calibration by temperature, and the confidence above which answers are right often enough to act on."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from reader.tables.table import listing

RISK = 0.01  # of each lower bound. Every threshold is tried, and new documents vary too, so it is strict
NEVER = 2.0  # a threshold that no probability reaches
MAX_NEEDED = 100_000  # answers
LOG_TEMPERATURES = (-3.0, 3.0)

# As a model stores it: the `precision` asked for, `thresholds` (one, or one for each label), the `coverage` of the
# held-out `documents`, and how many `more_labels` it would take if nothing is accepted. With a hierarchy there is a
# threshold for the labels of each depth, and `levels` has the `threshold` and `coverage` of each level.
Acceptance = dict[str, Any]


def fitted_temperature(loss: Callable[[float], float]) -> float:
    """The one with the least summed loss. A prior keeps a few documents, all right, from making a model certain."""
    from scipy.optimize import minimize_scalar  # slow to import, and prediction does not need it

    found = minimize_scalar(lambda log: loss(math.exp(log)) + 2 * log**2, bounds=LOG_TEMPERATURES, method="bounded")
    return math.exp(found.x)


def lower_bound(right: np.ndarray, count: np.ndarray) -> np.ndarray:
    """The Clopper-Pearson lower confidence bound of the share `right / count`."""
    from scipy.special import betaincinv

    return np.where(right > 0, betaincinv(np.maximum(right, 1e-9), count - right + 1, RISK), 0.0)


class Cut(NamedTuple):
    threshold: float
    accepted: int
    factor: float  # how many times as many documents would support the precision; infinite if none would


class Outcomes(NamedTuple):
    """How some answers fared."""

    confidences: np.ndarray  # [N]
    right: np.ndarray  # [N], 0 or 1
    worth: np.ndarray  # [N], in independent answers

    def at_least(self, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each threshold, the worth of the right answers that reach it, and of all that do."""
        order = np.argsort(-self.confidences, kind="stable")
        ends = np.searchsorted(-self.confidences[order], -thresholds, side="right")
        hits, counts = (np.append(0, np.cumsum(own[order]))[ends] for own in (self.right * self.worth, self.worth))
        return hits, counts


def cut_for(
    precision: float,
    confidences: np.ndarray,
    right: np.ndarray,
    worth: np.ndarray | None = None,
    as_served: Outcomes | None = None,
) -> Cut:
    """The lowest threshold whose accepted answers have that precision, by its lower bound.

    Where answers depend on each other, it must hold with each counted at its `worth`, with each counted in full, and
    for `as_served`, which are the answers to the same rows once the model has learnt those that recur.
    """
    if not len(confidences):
        return Cut(NEVER, 0, math.inf)
    rows, thresholds = Outcomes(confidences, right, np.ones(len(right))), np.unique(confidences)[::-1]
    ways = [rows if worth is None else rows._replace(worth=worth), rows, as_served or rows]
    hits, counts = np.transpose([one.at_least(thresholds) for one in ways], (1, 0, 2))  # each [ways, thresholds]
    holds = lower_bound(hits, counts).min(0) >= precision
    if holds.any():
        return Cut(float(thresholds[holds][-1]), round(counts[-1, holds][-1]), 1.0)
    sizes = np.unique(np.geomspace(1, MAX_NEEDED, 400).astype(int))
    shares, factor = (hits / np.maximum(counts, 1e-9)).min(0), math.inf
    for at in np.unique(np.linspace(0, len(thresholds) - 1, 50).astype(int)):
        if len(enough := sizes[lower_bound(shares[at] * sizes, sizes) >= precision]):
            factor = min(factor, enough[0] / counts[0, at])
    return Cut(NEVER, 0, factor)


def cut_among(precision: float, given: np.ndarray, as_served: np.ndarray, groups: np.ndarray) -> Cut:
    """`cut_for`, from [answers, 3] arrays: the probability, whether it is right, and its row of `groups`."""
    confidences, right, rows = given.T
    worth = independent_worth(right, groups[rows.astype(int)]) if len(given) else None
    served = Outcomes(as_served[:, 0], as_served[:, 1], np.ones(len(as_served)))
    return cut_for(precision, confidences, right, worth, served)


def independent_worth(right: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """[N], what each answer is worth in independent answers.

    A group of n counts as n / (1 + (n - 1) r), where r is how alike a group's answers fare: as one where they are all
    right or wrong together, and as n where the group makes no difference.
    """
    numbers = np.unique(groups, return_inverse=True)[1]
    sizes, surprises = np.bincount(numbers), right - right.mean()
    several = sizes > 1
    if not several.any():
        return np.ones(len(right))
    products = np.bincount(numbers, surprises) ** 2 - np.bincount(numbers, surprises**2)
    covariance = (products[several] / (sizes * (sizes - 1))[several]).mean()
    spread = (np.bincount(numbers, surprises**2) / sizes)[several].mean()
    correlation = np.clip(covariance / spread, 0, 1) if spread > 0 else 1.0
    return 1 / (1 + (sizes[numbers] - 1) * correlation)


def acceptance_of(precision: float, cuts: Sequence[Cut], answers: int, documents: int) -> Acceptance:
    """`answers`: the labels that were given to so many held-out documents."""
    accepted, factor = sum(cut.accepted for cut in cuts), min(cut.factor for cut in cuts)
    return {
        "precision": precision,
        "thresholds": [cut.threshold for cut in cuts],
        "coverage": accepted / max(answers, 1),
        "documents": documents,
        "more_labels": None if accepted or math.isinf(factor) else max(1, math.ceil((factor - 1) * documents)),
    }


def fewest_answers(precision: float) -> int:
    """How many answers it takes to support that precision, if all are right."""
    return math.ceil(math.log(RISK) / math.log(precision))


def describe_acceptance(acceptance: Acceptance, labels: Sequence[str]) -> str:
    precision, thresholds = acceptance["precision"], acceptance["thresholds"]
    flag, held_out = f"--target_precision {precision:g}", f"{acceptance['documents']:,} held-out documents"
    if acceptance["coverage"]:
        never = [label for label, one in zip(labels, thresholds, strict=False) if one == NEVER]
        unsupported = (
            f" Too few right answers support it for {listing(never)}, which are never accepted." if never else ""
        )
        return f"{flag}: expect {acceptance['coverage']:.0%} of the answers to be accepted, by {held_out}.{unsupported}"
    if not acceptance["documents"]:
        return f"{flag}: no document could be held out to support it, so nothing is accepted."
    if more := acceptance["more_labels"]:
        return (
            f"{flag}: {held_out} cannot support it, so nothing is accepted. It would take about {more:,} more labels."
        )
    return (
        f"{flag}: nothing is accepted, since on {held_out} even the most confident answers are right less often. It "
        f"would take a better model, and at least {fewest_answers(precision):,} more labels that it gets right."
    )
