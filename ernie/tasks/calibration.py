"""Calibration by temperature, and the confidence above which answers are right often enough to act on."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from reader.tables.table import listing

RISK = 0.01  # of each lower bound. Every threshold is tried, and new documents vary too, so it is strict
NEVER = 2.0  # a threshold that no probability reaches
MOST_NEEDED = 100_000  # answers
LOG_TEMPERATURES = (-3.0, 3.0)

# As a model stores it: the `precision` asked for, `thresholds` (one, or one for each label), the `coverage` of the
# held-out `documents`, and how many `more_labels` it would take if nothing is accepted.
Acceptance = dict[str, Any]


def fitted_temperature(loss: Callable[[float], float]) -> float:
    """The one with the least summed loss. A prior keeps a few documents, all right, from making a model certain."""
    from scipy.optimize import minimize_scalar  # slow to import, and prediction does not need it

    found = minimize_scalar(lambda log: loss(math.exp(log)) + 2 * log**2, bounds=LOG_TEMPERATURES, method="bounded")
    return math.exp(found.x)


def lower_bound(right: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Of a share, by Clopper and Pearson."""
    from scipy.special import betaincinv

    return np.where(right > 0, betaincinv(np.maximum(right, 1e-9), count - right + 1, RISK), 0.0)


class Cut(NamedTuple):
    threshold: float
    accepted: int
    factor: float  # how many times as many documents would support the precision; infinite if none would


def cut_for(precision: float, confidences: np.ndarray, right: np.ndarray) -> Cut:
    """The lowest threshold whose accepted answers have that precision, by its lower bound."""
    if not len(confidences):
        return Cut(NEVER, 0, math.inf)
    order = np.argsort(-confidences, kind="stable")
    ranked, hits = confidences[order], np.cumsum(right[order])
    ends = np.flatnonzero(np.append(ranked[1:] < ranked[:-1], True))  # never between equal confidences
    if len(passing := ends[lower_bound(hits[ends], ends + 1) >= precision]):
        return Cut(float(ranked[passing[-1]]), int(passing[-1]) + 1, 1.0)
    sizes = np.unique(np.geomspace(1, MOST_NEEDED, 400).astype(int))
    factor = math.inf
    for end in ends[np.unique(np.linspace(0, len(ends) - 1, 50).astype(int))]:
        if len(enough := sizes[lower_bound(hits[end] / (end + 1) * sizes, sizes) >= precision]):
            factor = min(factor, enough[0] / (end + 1))
    return Cut(NEVER, 0, factor)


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
    """That can support it, if all are right."""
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
    if more := acceptance["more_labels"]:
        return (
            f"{flag}: {held_out} cannot support it, so nothing is accepted. It would take about {more:,} more labels."
        )
    return (
        f"{flag}: nothing is accepted, since on {held_out} even the most confident answers are right less often. It "
        f"would take a better model, and at least {fewest_answers(precision):,} more labels that it gets right."
    )
