"""What tasks compute on a head's outputs, in float64."""

from collections.abc import Callable

import numpy as np


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits.astype(np.float64) - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def softmax(logits: np.ndarray) -> np.ndarray:
    return np.exp(log_softmax(logits))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits.astype(np.float64) / 2)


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
