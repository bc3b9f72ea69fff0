"""Ridge regression on the targets, in its dual form.

On TF-IDF it scores as a linear SVM does, and one inverse gives every label's weights and every document's
leave-one-out score.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, cg

from ernie.linear.folds import ENOUGH_HELD_OUT, Fit, cross_validate

STRENGTHS = (0.03, 0.1, 0.3, 1.0, 3.0)  # for rows of unit length
TUNING_DOCUMENTS = 1500
MOST_EXACT = 8000  # documents; their Gram matrix takes 256 MB
INTERCEPT = 0.1  # the square of a constant feature
DENSE_SHARE, DENSE_COLUMNS = 0.04, 1024


def tuned_ridge(
    features: sparse.csr_matrix,
    targets: np.ndarray,
    loss: Callable[[np.ndarray, np.ndarray], float],
    enough: float = ENOUGH_HELD_OUT,
) -> tuple[float, Fit, np.ndarray]:
    """The strength whose held-out scores have the least `loss`, its fit, and those scores [N, K]."""
    count = len(targets)
    sample = np.sort(np.random.default_rng(0).permutation(count)[:TUNING_DOCUMENTS])
    values, vectors = linalg.eigh(gram(features[sample]), overwrite_a=True, driver="evd")
    projected, squares, trials = vectors.T @ targets[sample], vectors**2, []
    for strength in STRENGTHS:
        inverse = 1 / (np.maximum(values, 0) + strength)
        dual = vectors @ (inverse[:, None] * projected)
        held_out = targets[sample] - dual / (squares @ inverse)[:, None]
        trials.append((loss(held_out, targets[sample]), -strength, dual, held_out))
    _, negative, dual, held_out = min(trials, key=lambda trial: trial[:2])
    strength = -negative
    if count > MOST_EXACT:

        def score(known: np.ndarray, held: np.ndarray) -> np.ndarray:
            weights, bias = ridge(features[known], targets[known], strength)
            return features[held] @ weights + bias

        return strength, ridge(features, targets, strength), cross_validate(targets, score, enough)
    if count > len(sample):
        dual, held_out = _leave_one_out(gram(features), targets, strength)
    return strength, _primal(features, dual), held_out


def ridge(features: sparse.csr_matrix, targets: np.ndarray, strength: float) -> Fit:
    """By conjugate gradients, for all labels at once."""

    def product(flat: np.ndarray) -> np.ndarray:
        dual = flat.reshape(targets.shape)
        weights, bias = _primal(features, dual)
        return (features @ weights + bias + strength * dual).ravel()

    system = LinearOperator((targets.size, targets.size), product, dtype=np.float32)
    dual, _ = cg(system, targets.ravel(), atol=5e-3 * np.linalg.norm(targets), maxiter=60)
    return _primal(features, dual.reshape(targets.shape))


def gram(features: sparse.csr_matrix) -> np.ndarray:
    """[N, N] float32. Common terms make nearly all of the products, and a dense product is far faster."""
    columns = features.tocsc()
    common = np.diff(columns.indptr) > DENSE_SHARE * features.shape[0]
    rare = columns[:, ~common]
    rows, transposed = rare.tocsr(), rare.T.tocsr()
    result = np.full((features.shape[0],) * 2, INTERCEPT, np.float32)
    for start in range(0, len(result), DENSE_COLUMNS):
        result[start : start + DENSE_COLUMNS] += (rows[start : start + DENSE_COLUMNS] @ transposed).toarray()
    dense = np.flatnonzero(common)
    for start in range(0, len(dense), DENSE_COLUMNS):
        block = columns[:, dense[start : start + DENSE_COLUMNS]].toarray()
        result += block @ block.T
    return result


def _leave_one_out(kernel: np.ndarray, targets: np.ndarray, strength: float) -> tuple[np.ndarray, np.ndarray]:
    kernel[np.diag_indices_from(kernel)] += strength
    root, _ = linalg.lapack.strtri(
        linalg.cholesky(kernel.T, lower=True, overwrite_a=True), lower=True, overwrite_c=True
    )
    dual = root.T @ (root @ targets)
    return dual, targets - dual / np.einsum("ij,ij->j", root, root)[:, None]


def _primal(features: sparse.csr_matrix, dual: np.ndarray) -> Fit:
    dual = dual.astype(np.float32, copy=False)
    return Fit(features.T @ dual, INTERCEPT * dual.sum(0))
