"""How far probabilities can be trusted: calibration, and precision against coverage."""

from typing import NamedTuple

import numpy as np

from ernie.report.history import Point

BINS = 10
LEAST_ANSWERS = 5  # fewer make a point that is only noise
CURVE_POINTS = 100


class Decisions(NamedTuple):
    """One for each label that was given."""

    confidences: np.ndarray
    right: np.ndarray

    def _bins(self) -> list[np.ndarray]:
        bins = np.minimum(self.confidences * BINS, BINS - 1).astype(int)
        return [bins == one for one in np.unique(bins)]

    def calibration(self) -> list[Point]:
        """(mean confidence, share right) in bins of equal width."""
        full = [own for own in self._bins() if own.sum() >= LEAST_ANSWERS] or self._bins()
        return [(float(self.confidences[own].mean()), float(self.right[own].mean())) for own in full]

    def calibration_error(self) -> float:
        """The expected one."""
        return float(sum(abs((self.confidences - self.right)[own].sum()) for own in self._bins()) / len(self.right))

    def precision_by_coverage(self) -> list[Point]:
        """(share accepted, share of those that are right), accepting the most confident first."""
        hits, count = np.cumsum(self.right[np.argsort(-self.confidences, kind="stable")]), len(self.right)
        sizes = np.unique(np.linspace(min(LEAST_ANSWERS, count), count, CURVE_POINTS).astype(int))
        return [(size / count, float(hits[size - 1] / size)) for size in sizes.tolist()]
