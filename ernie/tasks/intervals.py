"""How far a score can be trusted. Documents of one group tend to be right or wrong together, so they count for less."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ernie.tasks.base import Example, Prediction
from ernie.tasks.fields import Fields
from ernie.tasks.whole_text import WholeTextTask

LEVEL = 0.95

TalliedTask = WholeTextTask | Fields  # their main metric follows from sums over the documents


class Score(NamedTuple):
    value: float
    low: float  # the ends of its 95% confidence interval
    high: float
    documents: int
    groups: int  # how many of the documents are independent of each other

    def __str__(self) -> str:
        independent = f" in {self.groups:,} independent groups" if self.groups < self.documents else ""
        return (
            f"{self.value:.3f} (95% interval {self.low:.3f} to {self.high:.3f}, "
            f"from {self.documents:,} documents{independent})"
        )


def main_score(
    task: TalliedTask, examples: Sequence[Example], answers: Sequence[Prediction], groups: np.ndarray | None = None
) -> Score:
    """The task's main metric. `groups` [N] numbers the documents that depend on each other."""
    return score_of_tallies(task, np.array(list(map(task.tally, examples, answers)), float), groups)


def score_of_tallies(task: TalliedTask, tallies: np.ndarray, groups: np.ndarray | None = None) -> Score:
    """`tallies` is [N, tallies]. The variance comes from leaving out each group in turn (the jackknife)."""
    from scipy import stats  # slow to import, and prediction does not need it

    by_group, total = summed_by_group(tallies, groups), tallies.sum(0)
    value, count = float(task.main_score(total)), len(by_group)
    variance = float(task.main_score((total - by_group).T).var()) * (count - 1) ** 2 / count if count > 1 else 0.0
    tail = (1 + LEVEL) / 2
    deviations = stats.t.ppf(tail, count - 1) if 1 < count < len(tallies) else stats.norm.ppf(tail)
    if task.main_metric != "pearson":  # Wilson's interval, for as many independent answers as would vary this much
        size = min(value * (1 - value) / variance, total.max()) if variance > 1e-12 else count
        pull = deviations**2 / max(size, 1)
        centre, reach = value + pull / 2, np.sqrt(pull * value * (1 - value) + pull**2 / 4)
        low, high = (centre - reach) / (1 + pull), (centre + reach) / (1 + pull)
    elif count > 3:  # Fisher's interval for a correlation
        bounded = np.clip(value, -0.999999, 0.999999)
        error = max(np.sqrt(variance) / (1 - bounded**2), (count - 3) ** -0.5)
        low, high = np.tanh(np.arctanh(bounded) + deviations * error * np.array([-1, 1]))
    else:
        low, high = -1, 1
    return Score(value, float(np.clip(low, -1, value)), float(np.clip(high, value, 1)), len(tallies), count)


def summed_by_group(values: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """[N, ...] -> [groups, ...]"""
    if groups is None:
        return values
    numbers = np.unique(groups, return_inverse=True)[1]
    sums = np.zeros((numbers.max() + 1, *values.shape[1:]))
    np.add.at(sums, numbers, values)
    return sums
