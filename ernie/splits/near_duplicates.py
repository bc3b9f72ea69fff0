"""Tells near-duplicates from different texts that share boilerplate, such as short tickets above one long footer.

Both look alike to MinHash: most of their words are the same. Similar texts count as different ones if they have
passages of their own and the shared part does not predict their label. Then nothing can leak through it, so it is
taken off, and what remains is compared again.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from ernie.splits.minhash import clusters, signatures, signatures_of
from reader.corpus import HasText
from reader.terms import Counts, Words

MIN_SHARING = 3  # so many different texts must share a passage for it to be boilerplate
MIN_OWN_WORDS = 3  # in a row; fewer are an edit, such as another name or reference number
MIN_OWN_SHARE = 0.3  # of the similar texts must have a passage of their own
MAX_LABEL_AGREEMENT = 0.3  # beyond chance, where 1 is one label for all; boilerplate does not predict labels
MAX_LAYERS = 4  # of boilerplate within boilerplate, such as a signature above a disclaimer

Labels = Sequence[Hashable] | np.ndarray  # an array of floats holds the numbers of a regression


def near_duplicates(documents: Iterable[HasText], labels: Labels | None = None) -> np.ndarray:
    """[N], a number that copies and near-duplicates share. `documents` is read twice, and need not be in memory."""
    signed = signatures(documents)
    found = clusters(signed)
    distinct = np.unique(signed.view(f"V{signed.shape[1] * signed.itemsize}").ravel(), return_index=True)[1]
    doubtful = np.bincount(found[distinct])[found] >= MIN_SHARING
    if not doubtful.any():
        return found
    texts = {row: document for row, document in enumerate(documents) if doubtful[row]}
    agreement = _LabelAgreement(labels)
    for rows in members_of(found, MIN_SHARING):
        if doubtful[rows[0]]:
            for part in _SimilarTexts(rows, [texts[row] for row in rows], agreement, len(found)).families():
                found[part] = len(found) + part[0]
    return numbered(found.tolist())


def members_of(groups: np.ndarray, at_least: int = 1) -> list[np.ndarray]:
    """The rows of each group that has at least so many."""
    rows = np.flatnonzero(np.bincount(groups)[groups] >= at_least)
    rows = rows[np.argsort(groups[rows], kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(groups[rows])) + 1) if len(rows) else []


def numbered(keys: Iterable[Hashable]) -> np.ndarray:
    """Equal keys get one number, counted from 0 in the order that they first occur."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)


class _LabelAgreement:
    """How much more alike some rows' labels are than the whole file's: 0 is chance, and 1 is one label for all."""

    def __init__(self, labels: Labels | None) -> None:
        self.known = labels is not None
        self._numbers = isinstance(labels, np.ndarray) and labels.dtype.kind == "f"
        self._labels = np.asarray(labels) if self._numbers else numbered(() if labels is None else labels)
        self._overall = self._spread(self._labels) if len(self._labels) > 1 else 0.0

    def __call__(self, rows: np.ndarray) -> float:
        return 1 - self._spread(self._labels[rows]) / self._overall if self._overall else 0.0

    def fills_a_class(self, rows: np.ndarray) -> bool:
        """Whether most rows with their commonest label are among them."""
        if self._numbers or not self.known:
            return False
        counts = np.bincount(self._labels[rows])
        return bool(counts.max() > self._totals[counts.argmax()] / 2)

    @cached_property
    def _totals(self) -> np.ndarray:
        return np.bincount(self._labels)

    def _spread(self, labels: np.ndarray) -> float:
        """The variance of numbers, or the chance that two of the labels differ."""
        if self._numbers:
            return float(labels.var(ddof=1))
        counts = np.unique(labels, return_counts=True)[1]
        return float(1 - counts @ (counts - 1) / (len(labels) * (len(labels) - 1)))


class _SimilarTexts:
    """One cluster of MinHash. Within it, texts go by their position in `rows`."""

    def __init__(self, rows: np.ndarray, texts: Sequence[HasText], agreement: _LabelAgreement, total: int) -> None:
        self._rows, self._agreement, self._total = rows, agreement, total
        self._words = Words.of(texts)
        self._counts = self._words.count("presence", self._words.documents)

    def families(self, among: np.ndarray | None = None, layer: int = 0) -> Iterator[np.ndarray]:
        """The rows of each set of near-duplicates."""
        among = np.arange(len(self._rows)) if among is None else among
        if len(among) < MIN_SHARING or layer == MAX_LAYERS or not self._shares_boilerplate(among):
            yield self._rows[among]
            return
        matrix = self._counts.matrix[among]
        own = np.bincount(matrix.indices, minlength=matrix.shape[1]) <= len(among) / 2
        for part in members_of(clusters(signatures_of(Counts(matrix[:, own], self._counts.terms[own])))):
            yield from self.families(among[part], layer + 1)

    def _shares_boilerplate(self, among: np.ndarray) -> bool:
        rows = self._rows[among]
        if self._agreement(rows) > MAX_LABEL_AGREEMENT:  # a class's own template comes with its new documents too
            return self._agreement.fills_a_class(rows) and self._share_with_own_passage(among) >= MIN_OWN_SHARE
        fills_file = self._agreement.known and len(among) > self._total / 2  # then small differences decide the labels
        return fills_file or self._share_with_own_passage(among) >= MIN_OWN_SHARE

    def _share_with_own_passage(self, among: np.ndarray) -> float:
        """A passage of n words that most of the others lack makes n + 1 such pairs of words in a row."""
        words, edge = self._words, len(self._words.distinct)
        same_spelling = np.unique(words.distinct, return_inverse=True)[1]
        pairs = []
        for text in among:
            codes = np.pad(
                same_spelling[words.codes[words.bounds[text] : words.bounds[text + 1]]], 1, constant_values=edge
            )
            pairs.append(codes[:-1] * (edge + 1) + codes[1:])
        terms, counts = np.unique(np.concatenate(list(map(np.unique, pairs))), return_counts=True)
        runs = []
        for own in pairs:
            shared = np.flatnonzero(
                np.pad(counts[np.searchsorted(terms, own)] > len(among) / 2, 1, constant_values=True)
            )
            runs.append(np.diff(shared).max() - 1)
        return float(np.mean(np.array(runs) > MIN_OWN_WORDS))
