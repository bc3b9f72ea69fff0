"""Ridge regression on the targets, in its dual form.

On TF-IDF it scores as a linear SVM does. One matrix inverse gives every label's weights, and also the scores that each
group of documents would get from a fit without it.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, cg

from ernie.linear.folds import Fit, Supervision
from ernie.splits.near_duplicates import members_of

STRENGTHS = (0.03, 0.1, 0.3, 1.0, 3.0)  # for rows of unit length
TUNING_DOCUMENTS = 1500
MAX_EXACT = 8000  # documents; their Gram matrix takes 256 MB. With more, or with times, folds are fitted one by one
INTERCEPT = 0.1  # the square of a constant feature
DENSE_SHARE, DENSE_COLUMNS = 0.04, 1024


def tuned_ridge(
    features: sparse.csr_matrix, supervision: Supervision, loss: Callable[[np.ndarray, Supervision], float]
) -> tuple[float, Fit, np.ndarray]:
    """The strength whose out-of-fold scores have the least `loss`, its fit, and those scores [N, K]."""
    count = len(supervision)
    rows = np.sort(np.random.default_rng(0).permutation(count)[:TUNING_DOCUMENTS])
    sample, trials = supervision[rows], []
    values, vectors = linalg.eigh(_weighted_gram(features[rows], sample), overwrite_a=True, driver="evd")
    for strength in STRENGTHS:
        dual, scores = _leave_groups_out((vectors / np.sqrt(np.maximum(values, 0) + strength)).T, sample)
        trials.append((loss(scores, sample), -strength, dual, scores))
    _, negative, dual, scores = min(trials, key=lambda trial: trial[:2])
    strength = -negative
    if count > MAX_EXACT or supervision.splitter.times is not None:

        def score(train: np.ndarray, scored: np.ndarray) -> np.ndarray:
            weights, bias = ridge(features[train], supervision.targets[train], strength, supervision.weights[train])
            return features[scored] @ weights + bias

        fit = ridge(features, supervision.targets, strength, supervision.weights)
        return strength, fit, supervision.out_of_fold(score)
    if count > len(sample):
        kernel = _weighted_gram(features, supervision)
        kernel[np.diag_indices_from(kernel)] += strength
        factor = linalg.cholesky(kernel.T, lower=True, overwrite_a=True)
        dual, scores = _leave_groups_out(linalg.lapack.strtri(factor, lower=True, overwrite_c=True)[0], supervision)
    return strength, _primal(features, dual), scores


def ridge(features: sparse.csr_matrix, targets: np.ndarray, strength: float, weights: np.ndarray | None = None) -> Fit:
    """By conjugate gradients, for all labels at once. `weights` [N] are those of the documents' losses."""
    roots = np.float32(1) if weights is None else np.sqrt(weights[:, None], dtype=np.float32)

    def product(flat: np.ndarray) -> np.ndarray:
        dual = flat.reshape(targets.shape)
        fit = _primal(features, roots * dual)
        return (roots * (features @ fit.weights + fit.bias) + strength * dual).ravel()

    system, scaled = LinearOperator((targets.size, targets.size), product, dtype=np.float32), roots * targets
    dual, _ = cg(system, scaled.ravel(), atol=5e-3 * np.linalg.norm(scaled), maxiter=60)
    return _primal(features, roots * dual.reshape(targets.shape))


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


def _weighted_gram(features: sparse.csr_matrix, supervision: Supervision) -> np.ndarray:
    """Weighted ridge regression is the plain one, on rows and targets scaled by the roots of the weights."""
    kernel, roots = gram(features), np.sqrt(supervision.weights, dtype=np.float32)
    kernel *= roots
    kernel *= roots[:, None]
    return kernel


def _leave_groups_out(root: np.ndarray, supervision: Supervision) -> tuple[np.ndarray, np.ndarray]:
    """The dual weights, and each document's scores from a fit without its group; both [N, K].

    `root.T @ root` is the inverse of the penalized Gram matrix. A group's residuals without it are its dual weights,
    times the inverse of its own block of that.
    """
    roots = np.sqrt(supervision.weights[:, None], dtype=np.float32)
    dual = root.T @ (root @ (roots * supervision.targets))
    residuals = dual / np.einsum("ij,ij->j", root, root)[:, None]
    for rows in members_of(supervision.splitter.groups, at_least=2):
        block = root[:, rows].astype(np.float64)
        residuals[rows] = np.linalg.solve(block.T @ block, dual[rows])
    return roots * dual, supervision.targets - residuals / roots


def _primal(features: sparse.csr_matrix, dual: np.ndarray) -> Fit:
    dual = dual.astype(np.float32, copy=False)
    return Fit(features.T @ dual, INTERCEPT * dual.sum(0))
