"""What every solver returns, and scores for documents from fits that did not see them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

FOLDS = 5
ENOUGH_HELD_OUT = 4000  # further folds would hardly change a blend's weights


class Fit(NamedTuple):
    weights: np.ndarray  # [features, K] float32
    bias: np.ndarray  # [K] float32


def cross_validate(
    targets: np.ndarray, score: Callable[[np.ndarray, np.ndarray], np.ndarray], enough: float, folds: int = FOLDS
) -> np.ndarray:
    """[N, K], NaN where no fold scored. `score` learns from the first rows that it is given, and scores the second.

    No further fold is run once `enough` rows have scores.
    """
    stratified = stratified_order(targets)
    scores = np.full(targets.shape, np.nan, np.float32)
    for fold in range(min(folds, len(targets))):
        held = np.sort(stratified[fold::folds])
        scores[held] = score(np.setdiff1d(stratified, held), held)
        if (fold + 1) * len(held) >= enough:
            break
    return scores


def stratified_order(targets: np.ndarray) -> np.ndarray:
    """Every n-th row of it is a fold."""
    shuffled = np.random.default_rng(0).permutation(len(targets))
    return shuffled[np.argsort(targets[shuffled].argmax(1), kind="stable")]


def covered(scores: np.ndarray) -> np.ndarray:
    """[N], whether a document has held-out scores."""
    return ~np.isnan(scores[:, 0])
