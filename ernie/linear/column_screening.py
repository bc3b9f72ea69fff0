"""What one column says about the label by itself, out of fold."""

import numpy as np
from scipy import sparse

from ernie.linear.column_features import TermBlock, Values, fit_block
from ernie.linear.folds import Supervision, covered
from ernie.linear.ridge import ridge
from reader.column_types import Column

MAX_ROWS, MAX_SCORES = 3000, 1 << 18  # rows, and rows x labels, that are looked at
MIN_ROWS = 20
LEAK_SHARE = 0.9  # of the targets' variance; a column that explains as much is suspect
EXACT_STRENGTH, SMOOTH_STRENGTH = 0.1, 3.0


def screened_rows(supervision: Supervision) -> np.ndarray:
    most = min(MAX_ROWS, MAX_SCORES // supervision.targets.shape[1])
    return np.sort(np.random.default_rng(0).permutation(len(supervision))[:most])


def column_scores(column: Column, values: Values, supervision: Supervision) -> np.ndarray:
    """[N, K], out of fold."""
    features = fit_block(column, values, supervision.targets.shape[1]).features(values)
    return _out_of_fold(features, supervision, SMOOTH_STRENGTH)


def gives_label_away(column: Column, values: Values, supervision: Supervision) -> bool:
    targets, width = supervision.targets, supervision.targets.shape[1]
    features = fit_block(column, values, width).features(values)
    if column.type == "number" and len(set(values)) < len(values) / 2:  # it may be the label's code
        codes = list(map(str, values))
        features = sparse.hstack([features, TermBlock.fit(codes, False, width).features(codes)], "csr")
    scores = _out_of_fold(features, supervision, EXACT_STRENGTH)
    if (rows := covered(scores)).sum() < MIN_ROWS:
        return False
    return bool(np.mean((scores - targets)[rows] ** 2) < (1 - LEAK_SHARE) * targets[rows].var(0).mean())


def _out_of_fold(features: sparse.csr_matrix, supervision: Supervision, strength: float) -> np.ndarray:
    def score(train: np.ndarray, scored: np.ndarray) -> np.ndarray:
        mean = supervision.targets[train].mean(0)
        fit = ridge(features[train], supervision.targets[train] - mean, strength, supervision.weights[train])
        return mean + features[scored] @ fit.weights + fit.bias

    return supervision.out_of_fold(score)
