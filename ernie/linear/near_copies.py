"""Documents that are nearly the same text, found by MinHash in time that grows as the text does."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ernie.linear.terms import Words
from reader.corpus import CHUNK_CHARACTERS, HasText, chunks

BANDS, BAND_WIDTH = 32, 4
LEAST_OVERLAP = 0.7  # Jaccard's, of two texts' words and pairs of words


def signatures(documents: Sequence[HasText]) -> np.ndarray:
    """[N, hashes] uint32. Two rows agree in about the share of their terms that the texts have in common."""
    factors = np.random.default_rng(0).integers(1 << 63, size=BANDS * BAND_WIDTH, dtype=np.uint64) * np.uint64(
        2
    ) + np.uint64(1)
    parts = []
    for chunk in chunks(documents, CHUNK_CHARACTERS):
        words = Words.of(chunk)
        matrix, terms = words.count("presence", words.documents)
        hashes = (((terms * factor) >> np.uint64(32)).astype(np.uint32)[matrix.indices] for factor in factors)
        parts.append(
            np.stack([np.minimum.reduceat(np.append(own, ~np.uint32(0)), matrix.indptr[:-1]) for own in hashes], 1)
        )
    return np.concatenate(parts)


def near_copies(signed: np.ndarray) -> np.ndarray:
    """[N], a number that near-copies share. Only rows that agree on a whole band are compared."""
    count, rows, leaders = len(signed), [], []
    for band in np.split(signed, BANDS, 1):
        _, firsts, buckets = np.unique(band, axis=0, return_index=True, return_inverse=True)
        leader = firsts[buckets.ravel()]
        others = np.flatnonzero(leader != np.arange(count))
        alike = others[(signed[others] == signed[leader[others]]).mean(1) >= LEAST_OVERLAP]
        rows.append(alike)
        leaders.append(leader[alike])
    pairs = np.concatenate(rows), np.concatenate(leaders)
    return connected_components(sparse.coo_matrix((np.ones(len(pairs[0])), pairs), (count, count)), directed=False)[1]
