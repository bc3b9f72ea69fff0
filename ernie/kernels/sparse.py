"""Logistic regression with many outputs on sparse, binary features, by stochastic gradient descent."""

import numpy as np

from ernie.kernels.primitives import F, kernel

MIN_ERROR = 2e-3  # a row that is this nearly right in every output changes nothing, which saves most of the work


@kernel
def adagrad_epoch(
    features: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    order: np.ndarray,
    matrix: np.ndarray,
    squares: np.ndarray,
    rate: float,
    dropout: float,
    seed: int,
) -> None:
    """Updates `matrix` and `squares` [V, K] from the rows in `order`.

    `features` [N, n] number the matrix's rows, with -1 for none. `targets` and `weights` are [N, K]. Features are
    dropped at random, so that a rare word that happens to be there cannot stand in for the context.
    """
    np.random.seed(seed)
    outputs = matrix.shape[1]
    kept, errors = np.empty(features.shape[1], np.int64), np.empty(outputs, F)
    scale = F(1 / (1 - dropout))
    for row in order:
        count = 0
        errors[:] = 0
        for feature in features[row]:
            if feature >= 0 and np.random.random() >= dropout:
                kept[count] = feature
                count += 1
                for output in range(outputs):
                    errors[output] += matrix[feature, output]
        for output in range(outputs):
            error = weights[row, output] * (F(1) / (F(1) + np.exp(-scale * errors[output])) - targets[row, output])
            if abs(error) > MIN_ERROR:
                for feature in kept[:count]:
                    squares[feature, output] += error * error
                    matrix[feature, output] -= F(rate) * error / np.sqrt(squares[feature, output])
