"""--class_weights: how much each class's documents count in the loss."""

import math

import numpy as np

from reader.labels import LabelSet
from tokenization.errors import InputError


def class_weights(flag: str, labels: LabelSet, targets: list[int]) -> list[float]:
    """`balanced` makes every class that occurs count the same in all, and leaves the mean weight at 1."""
    if flag.lower() == "balanced":
        counts = np.bincount(targets, minlength=len(labels))
        return (len(targets) / np.count_nonzero(counts) / np.maximum(counts, 1)).tolist()
    weights = [1.0] * len(labels)
    for part in flag.split(","):
        name, _, number = part.rpartition("=")
        try:
            weight = float(number)
        except ValueError:
            weight = math.nan
        if not name or not 0 <= weight < math.inf:
            raise InputError(f"--class_weights {flag}: use balanced, or labels with numbers, such as spam=3,ham=1.")
        weights[labels.index(name.strip(), "--class_weights")] = weight
    return weights
