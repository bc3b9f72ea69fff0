"""Counts -> rows of unit length, in which a term weighs by how rare or how telling it is."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from reader.terms import Counts

MAX_WEIGHTS = 1 << 24  # terms x labels, of one view: 64 MB
MAX_TERMS = 1 << 19


@dataclass(frozen=True)
class Vocabulary:
    terms: np.ndarray  # [V] uint64, sorted
    scales: np.ndarray  # [V + 1] float32; the last is for every other term

    @classmethod
    def by_rarity(cls, counts: Counts, labels: int, least: int = 1) -> "Vocabulary":
        """Inverse document frequencies, of the commonest terms that are in at least `least` rows."""
        frequencies = np.bincount(counts.matrix.indices, minlength=len(counts.terms))
        kept = _commonest(frequencies, labels, least)
        scales = np.log((1 + counts.matrix.shape[0]) / (1 + np.append(frequencies[kept], 1))) + 1
        return cls(counts.terms[kept], scales.astype(np.float32))

    @classmethod
    def by_contrast(cls, counts: Counts, second: np.ndarray) -> "Vocabulary":
        """Naive Bayes' log ratios between two classes (Wang and Manning, 2012). `second` [rows] tells them apart."""
        kept = _commonest(np.bincount(counts.matrix.indices, minlength=len(counts.terms)), 2, 2)
        totals = 1 + (counts.matrix.T @ np.stack([~second, second], 1).astype(np.float32))[kept]
        shares = np.log(totals / totals.sum(0))
        return cls(counts.terms[kept], np.append(np.abs(shares[:, 1] - shares[:, 0]), 0).astype(np.float32))

    def features(self, counts: Counts) -> sparse.csr_matrix:
        """[rows, V]. Other terms count towards a row's length, or new documents would score higher than known ones."""
        size, matrix = len(self.terms), counts.matrix
        places = np.searchsorted(self.terms, counts.terms).astype(np.int32)
        places[np.append(self.terms, np.uint64(0))[places] != counts.terms] = size
        columns = places[matrix.indices]
        values = (1 + np.log(matrix.data)) * self.scales[columns]
        squares = sparse.csr_matrix((values**2, matrix.indices, matrix.indptr), matrix.shape)
        lengths = np.sqrt(squares @ np.ones(matrix.shape[1], np.float32))
        values /= np.repeat(np.maximum(lengths, 1e-12), np.diff(matrix.indptr))
        return sparse.csr_matrix((values, columns, matrix.indptr), (matrix.shape[0], size + 1))[:, :size]


def _commonest(frequencies: np.ndarray, labels: int, least: int) -> np.ndarray:
    most = min(MAX_TERMS, MAX_WEIGHTS // labels, np.count_nonzero(frequencies >= least))
    return np.sort(np.argsort(-frequencies, kind="stable")[:most])
