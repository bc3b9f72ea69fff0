"""The mean of documents' scores, with its 95% confidence interval."""

import math
from typing import NamedTuple

import numpy as np

Z = 1.959964  # of the normal distribution, at 97.5%
RESAMPLES = 1000


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float


def estimate(scores: np.ndarray) -> Estimate:
    low, high = _wilson(scores) if np.isin(scores, (0, 1)).all() else _bootstrap(scores)
    return Estimate(float(scores.mean()), low, high)


def _wilson(scores: np.ndarray) -> tuple[float, float]:
    count, share = len(scores), float(scores.mean())
    centre = (count * share + Z**2 / 2) / (count + Z**2)
    radius = Z * math.sqrt(count * share * (1 - share) + Z**2 / 4) / (count + Z**2)
    return max(0.0, centre - radius), min(1.0, centre + radius)


def _bootstrap(scores: np.ndarray) -> tuple[float, float]:
    generator = np.random.default_rng(0)
    means = [generator.choice(scores, len(scores)).mean() for _ in range(RESAMPLES)]
    low, high = np.quantile(means, (0.025, 0.975))
    return float(low), float(high)
