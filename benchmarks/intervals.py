"""95% intervals, each as (low, high)."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

Interval = tuple[float, float]
Tallies = Sequence[Sequence[int]]  # [documents, 2]. A score is the sum of the first column over that of the second
RESAMPLES = 5000


def wilson(right: int, count: int) -> Interval:
    low, high = stats.binomtest(right, count).proportion_ci(method="wilson")
    return float(low), float(high)


def bootstrap(tallies: Tallies) -> Interval:
    return _middle(_resampled_scores(tallies))


def paired_bootstrap(tallies: Tallies, rival: Tallies) -> Interval:
    """Of one score less its rival's, on the same documents."""
    return _middle(_resampled_scores(tallies) - _resampled_scores(rival))


def student(values: np.ndarray) -> Interval:
    """Of the mean of at least two values."""
    reach = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return float(values.mean() - reach), float(values.mean() + reach)


def _resampled_scores(tallies: Tallies) -> np.ndarray:
    """The seed is fixed, so two contestants get the same resamples of the documents, which pairs their scores."""
    count = len(tallies)
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)  # [resamples, documents]
    earned, possible = (draws @ np.array(tallies)).T
    return earned / np.maximum(possible, 1)


def _middle(values: np.ndarray) -> Interval:
    low, high = np.percentile(values, [2.5, 97.5])
    return float(low), float(high)
