"""What tasks compute on a head's outputs, in float64."""

from collections.abc import Callable

import numpy as np
from scipy import special

TINY = 1e-300  # stands for a probability of 0 under a logarithm


def log_softmax(logits: np.ndarray) -> np.ndarray:
    return special.log_softmax(logits.astype(np.float64), axis=-1)


def softmax(logits: np.ndarray) -> np.ndarray:
    return special.softmax(logits.astype(np.float64), axis=-1)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return special.expit(logits.astype(np.float64))


def logarithm(chances: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(chances, TINY))


def f_score(right: float, found: float, expected: float) -> float:
    return 2 * right / (found + expected) if right else 0.0


def best_cut(scores: np.ndarray, merit: Callable[[np.ndarray], np.ndarray], default: float) -> float:
    """The threshold under which `merit` is highest, midway between two scores.

    `merit` takes the items' indices, highest score first, and rates accepting the first 1, 2, ... of them.
    """
    order = np.argsort(-scores, kind="stable")
    ranked = scores[order]
    below = np.append(ranked[1:], ranked[-1])
    cuts = np.where(np.append(ranked[1:] < ranked[:-1], True), merit(order), -np.inf)  # never between equal scores
    best = int(cuts.argmax())
    return float(min(default, ranked[-1]) if best == len(ranked) - 1 else (ranked[best] + below[best]) / 2)
