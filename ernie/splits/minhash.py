"""Finds texts with mostly the same words by MinHash, in time that grows as the text does."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from reader.corpus import CHUNK_CHARACTERS, HasText, chunks
from reader.terms import Counts, Words

BANDS, BAND_WIDTH = 32, 4
MIN_OVERLAP = 0.7  # the Jaccard similarity of two texts' words and pairs of words
EMPTY = ~np.uint32(0)  # every hash of a text that has no terms


def signatures(documents: Iterable[HasText]) -> np.ndarray:
    """[N, hashes] uint32. Two rows agree in about the share of their terms that the texts have in common."""
    parts = (Words.of(chunk) for chunk in chunks(documents, CHUNK_CHARACTERS))
    return np.concatenate([signatures_of(words.count("presence", words.documents)) for words in parts])


def signatures_of(counts: Counts) -> np.ndarray:
    """The same, from terms that have been counted."""
    matrix, terms = counts
    factors = np.random.default_rng(0).integers(1 << 63, size=BANDS * BAND_WIDTH, dtype=np.uint64)
    columns = []
    for factor in factors * np.uint64(2) + np.uint64(1):
        hashes = ((terms * factor) >> np.uint64(32)).astype(np.uint32)[matrix.indices]
        columns.append(np.minimum.reduceat(np.append(hashes, EMPTY), matrix.indptr[:-1]))
    return np.where(np.diff(matrix.indptr)[:, None] > 0, np.stack(columns, 1), EMPTY)


def clusters(signed: np.ndarray) -> np.ndarray:
    """[N], a number that similar texts share. Only rows that agree on a whole band of hashes are compared."""
    count, rows, leaders = len(signed), [], []
    for band in np.split(signed, BANDS, 1):
        keys = np.ascontiguousarray(band).view(f"V{band.itemsize * BAND_WIDTH}").ravel()
        _, firsts, buckets = np.unique(keys, return_index=True, return_inverse=True)
        leader = firsts[buckets]
        others = np.flatnonzero(leader != np.arange(count))
        alike = others[(signed[others] == signed[leader[others]]).mean(1) >= MIN_OVERLAP]
        rows.append(alike)
        leaders.append(leader[alike])
    return linked(count, np.concatenate(rows), np.concatenate(leaders))


def linked(count: int, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """[count], a number that rows share if a chain of these pairs connects them. Numbers follow the rows' order."""
    pairs = sparse.coo_matrix((np.ones(len(firsts), bool), (firsts, seconds)), (count, count))
    return connected_components(pairs, directed=False)[1]
