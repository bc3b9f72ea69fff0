"""A small logistic regression that stays near given weights, for calibrating on few documents."""

import numpy as np

from ernie.tasks.numerics import sigmoid


def fit_near(
    features: np.ndarray, right: np.ndarray, start: np.ndarray, stiffness: np.ndarray | float
) -> tuple[np.ndarray, float]:
    """Weights for `features` [N, n], and their summed loss. A move of d from `start` costs stiffness * d**2 / 2."""
    from scipy.optimize import minimize  # slow to import, and prediction does not need it

    def loss_of(scores: np.ndarray) -> float:
        return float((np.logaddexp(0, scores) - right * scores).sum())

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores, pull = features @ weights, stiffness * (weights - start)
        return loss_of(scores) + pull @ (weights - start) / 2, (sigmoid(scores) - right) @ features + pull

    weights = minimize(objective, start, jac=True, method="L-BFGS-B").x
    return weights, loss_of(features @ weights)


def logit(chances: np.ndarray) -> np.ndarray:
    chances = np.clip(chances, 1e-6, 1 - 1e-6)
    return np.log(chances / (1 - chances))
