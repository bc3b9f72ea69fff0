"""Measures of how like its training documents a document is: by its words, and by its vector."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from reader.terms import OVERLAP_MARK, Counts, Words

SHRINKAGE = 0.3  # of the mean variance is added in every direction, since few documents show too little in some


def word_counts(words: Words) -> Counts:
    """Of the words that have a letter. Numbers and marks say nothing of a text's language or subject."""
    lettered = [word if any(map(str.isalpha, word)) and word[0] != OVERLAP_MARK else "" for word in words.distinct]
    matrix, terms = replace(words, distinct=lettered).count("words", words.documents)
    return Counts(matrix[:, terms != 0], terms[terms != 0])  # the hash of "" is 0


def known_share(counts: Counts, is_known: np.ndarray) -> np.ndarray:
    """[N], the share of each document's words that are known; 0 if it has none. `is_known` is [terms]."""
    return (counts.matrix @ is_known.astype(float)) / np.maximum(counts.matrix @ np.ones(len(is_known)), 1)


def in_several_groups(counts: Counts, groups: np.ndarray) -> np.ndarray:
    """[terms]. For a document that has such a word, it would be known without the document's own group."""
    membership = sparse.csr_matrix((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    return (membership @ counts.matrix).getnnz(0) > 1


class ClassVectors(NamedTuple):
    """Where the classes lie among an encoder's vectors."""

    centre: np.ndarray  # [H]
    means: np.ndarray  # [classes, H], from the centre
    whitening: np.ndarray  # [H, H], after which a class spreads alike in every direction

    @classmethod
    def fit(cls, vectors: np.ndarray, targets: np.ndarray) -> "ClassVectors":
        """`targets` is [N, K]. The documents without any label count as one more class."""
        targets = np.column_stack([targets, ~targets.any(1)]).astype(np.float32)
        targets, centre = targets[:, targets.any(0)], vectors.mean(0)
        means = targets.T @ (vectors - centre) / targets.sum(0)[:, None]
        residuals = vectors - centre - targets @ means / targets.sum(1, keepdims=True)
        variances, directions = np.linalg.eigh(residuals.T @ residuals / len(vectors))
        least = SHRINKAGE * max(variances.mean(), 0.1 * vectors.var(0).mean(), 1e-12)
        whitening = directions / np.sqrt(np.maximum(variances, 0) + least)
        return cls(*(own.astype(np.float32) for own in (centre, means, whitening)))

    def nearness(self, vectors: np.ndarray) -> np.ndarray:
        """[N, 2]: the cosine with the nearest class's mean, and the negative Mahalanobis distance to the nearest."""
        centred = (vectors - self.centre).astype(float)
        cosines = _unit(centred) @ _unit(self.means).T
        points, means = centred @ self.whitening, self.means.astype(float) @ self.whitening
        squares = np.square(points).sum(1)[:, None] - 2 * points @ means.T + np.square(means).sum(1)
        return np.column_stack([cosines.max(1), -np.sqrt(np.maximum(squares.min(1), 0))])


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
