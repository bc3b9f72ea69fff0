"""Chooses among a field's proposed values, or none of them.

A value scores as the log-sum-exp of the places that state it, so training need not know which place a person meant.
Each right value must beat the wrong ones and "none", which scores 0. Where there is no right value, "none" must win.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from ernie.linear.fields.proposal_features import ProposalFeatures
from ernie.linear.fields.tagger import indicator, row_of_slot
from ernie.linear.smooth_max import passages_of, smooth_max

STRENGTH = 3.0  # of the penalty on the weights' squares
MIN_COUNT = 3  # proposals that must have a feature
STEPS = 50


class RankedCells(NamedTuple):
    """Cells of the sheet -> their proposed values -> the places that state those."""

    features: sparse.csr_matrix  # [places, features]
    places: np.ndarray  # [values + 1], where each value's places start
    values: np.ndarray  # [cells + 1], where each cell's values start; every cell has some
    right: np.ndarray  # [values] bool
    weights: np.ndarray  # [cells]

    def of_cells(self, cells: np.ndarray) -> "RankedCells":
        values, value_bounds = passages_of(self.values, cells)
        places, place_bounds = passages_of(self.places, values)
        return RankedCells(self.features[places], place_bounds, value_bounds, self.right[values], self.weights[cells])


@dataclass(frozen=True)
class Ranker:
    slots: np.ndarray  # [features]
    weights: np.ndarray  # [features]

    def scores(self, features: ProposalFeatures) -> np.ndarray:
        """[proposals]"""
        return indicator(self._rows[features.slots], len(self.slots), features.values) @ self.weights

    @cached_property
    def _rows(self) -> np.ndarray:
        return row_of_slot(self.slots)


def feature_matrix(parts: list[ProposalFeatures]) -> tuple[np.ndarray, sparse.csr_matrix]:
    """The slots that occur often enough, and [proposals, those slots]."""
    counts = np.bincount(np.concatenate([own.slots[own.values != 0] for own in parts]), minlength=1)
    used = np.flatnonzero(counts >= MIN_COUNT).astype(np.int32)
    rows = row_of_slot(used)
    return used, sparse.vstack([indicator(rows[own.slots], len(used), own.values) for own in parts], "csr")


def fit_ranker(cells: RankedCells) -> np.ndarray:
    """[features], the weights."""
    if not len(cells.weights):
        return np.zeros(cells.features.shape[1], np.float32)
    starts, sizes, transposed = cells.values[:-1], np.diff(cells.values), cells.features.T.tocsr()
    cell_of, rights = np.repeat(np.arange(len(sizes)), sizes), np.add.reduceat(cells.right.astype(float), starts)
    right_weights, none_weights = cells.right * cells.weights[cell_of], cells.weights * (rights == 0)
    # Common features have far steeper gradients than rare ones. Scaled, they converge together.
    scale = (1 + np.asarray(cells.features.power(2).sum(0)).ravel() / 100) ** -0.5

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights = point * scale
        scores, shares = smooth_max(cells.features @ weights.astype(np.float32), cells.places)
        scores = np.clip(scores.astype(float), -40, 40)
        wrong = np.exp(scores) * ~cells.right
        against = 1 + np.add.reduceat(wrong, starts)  # [cells]: "none", and the wrong values
        totals = against[cell_of] + np.exp(scores)
        loss = right_weights @ (np.log(totals) - scores) + none_weights @ np.log(against)
        pressure = np.add.reduceat(right_weights / totals, starts) + none_weights / against
        slopes = wrong * pressure[cell_of] - right_weights * against[cell_of] / totals
        gradient = transposed @ (shares * np.repeat(slopes, np.diff(cells.places))).astype(np.float32)
        return loss + STRENGTH / 2 * weights @ weights, (gradient + STRENGTH * weights) * scale

    settings = {"maxiter": STEPS, "maxcor": 5, "ftol": 1e-4}
    found = minimize(objective, np.zeros(len(scale)), jac=True, method="L-BFGS-B", options=settings)
    return (found.x * scale).astype(np.float32)
