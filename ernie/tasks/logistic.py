"""A small logistic regression that stays near given weights, for calibrating on few documents."""

import numpy as np

from ernie.tasks.numerics import sigmoid


def log_loss(scores: np.ndarray, right: np.ndarray) -> float:
    """Summed, in nats."""
    return float((np.logaddexp(0, scores) - right * scores).sum())


def fit_near(features: np.ndarray, right: np.ndarray, start: np.ndarray, stiffness: np.ndarray | float) -> np.ndarray:
    """The weights for `features` [N, n]. Moving one by d from `start` costs stiffness * d**2 / 2."""
    from scipy.optimize import minimize  # slow to import, and prediction does not need it

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores, pull = features @ weights, stiffness * (weights - start)
        return log_loss(scores, right) + pull @ (weights - start) / 2, (sigmoid(scores) - right) @ features + pull

    return minimize(objective, start, jac=True, method="L-BFGS-B").x


def logit(chances: np.ndarray) -> np.ndarray:
    chances = np.clip(chances, 1e-6, 1 - 1e-6)
    return np.log(chances / (1 - chances))
