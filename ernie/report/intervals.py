"""The mean of documents' scores, with its 95% confidence interval."""

from typing import NamedTuple

import numpy as np

RESAMPLES = 1000


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float


def estimate(scores: np.ndarray) -> Estimate:
    from scipy import stats  # slow to import

    mean = float(scores.mean())
    if np.isin(scores, (0, 1)).all():
        low, high = stats.binomtest(int(scores.sum()), len(scores)).proportion_ci(method="wilson")
    elif len(scores) == 1:
        low = high = mean
    else:
        found = stats.bootstrap(
            (scores,), np.mean, n_resamples=RESAMPLES, batch=20, method="percentile", random_state=0
        )
        low, high = found.confidence_interval
    return Estimate(mean, float(low), float(high))
