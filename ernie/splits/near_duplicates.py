"""Tells near-duplicates from different texts that share boilerplate, such as short tickets above one long footer.

Both look alike to MinHash: most of their words are the same. Similar texts count as different ones if they have
passages of their own and the shared part does not predict their label. Then nothing can leak through it, so it is
taken off, and what remains is compared again.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from ernie.splits.minhash import clusters, linked, signatures, signatures_of
from reader.corpus import HasText
from reader.terms import Counts, Words

MIN_SHARING = 3  # so many different texts must share a passage for it to be boilerplate
MIN_OWN_WORDS = 3  # in a row; fewer are an edit, such as another name or reference number
MIN_TEMPLATE_WORDS = 6  # the same, where the shared part is a class's template and so gives the label away
MIN_OWN_SHARE = 0.3  # of the similar texts must have a passage of their own
MAX_LABEL_AGREEMENT = 0.3  # beyond chance, where 1 is one label for all; boilerplate does not predict labels
MANY_TEXTS, CHANCE_AGREEMENT = 20, 0.1  # so many texts whose labels agree no more are told apart by any difference
MAX_LAYERS = 4  # of boilerplate within boilerplate, such as a signature above a disclaimer
SHORT_WORDS = range(8, 30)  # one changed word takes such a text below MinHash's threshold

Labels = (
    Sequence[Hashable] | np.ndarray
)  # an array of floats holds the numbers of a regression, and a tuple several labels


def near_duplicates(documents: Iterable[HasText], labels: Labels | None = None) -> np.ndarray:
    """[N], a number that copies and near-duplicates share. `documents` is read twice, and need not be in memory."""
    signed, agreement = signatures(documents), _LabelAgreement(labels)
    found = clusters(signed)
    distinct = np.unique(signed.view(f"V{signed.shape[1] * signed.itemsize}").ravel(), return_index=True)[1]
    doubtful = np.bincount(found[distinct])[found] >= MIN_SHARING
    texts, short, sides = dict[int, HasText](), dict[int, HasText](), defaultdict[tuple[int, int], list[int]](list)
    for row, document in enumerate(documents):
        if doubtful[row]:
            texts[row] = document
        if document.text_b is not None:
            for side in enumerate(map(hash, (document.text, document.text_b))):
                sides[side].append(row)
        elif len(document.text) < 10 * SHORT_WORDS.stop:
            short[row] = document
    for rows in members_of(found, MIN_SHARING):
        if doubtful[rows[0]]:
            for part in _SimilarTexts(rows, [texts[row] for row in rows], agreement, len(found)).families():
                found[part] = len(found) + part[0]
    # Sets that are less alike count only where they share a label, and so could give it away.
    looser = [np.array(rows) for rows in sides.values() if len(rows) >= MIN_SHARING]
    looser += [rows for rows in _edited_short_texts(short) if len(rows) >= MIN_SHARING]
    leaking = [rows for rows in looser if agreement(rows) > MAX_LABEL_AGREEMENT and not agreement.fills_a_class(rows)]
    sets = [*members_of(found, 2), *leaking, np.zeros(1, int)]
    return linked(len(found), np.concatenate(sets), np.concatenate([np.full(len(rows), rows[0]) for rows in sets]))


def _edited_short_texts(short: dict[int, HasText]) -> list[np.ndarray]:
    """Sets of rows that have much the same words, but for one that no other text has, such as a reference number."""
    if not short:
        return []
    words = Words.of(list(short.values()))
    matrix, terms = words.count("words", words.documents)
    unique = np.bincount(matrix.indices, minlength=len(terms)) == 1
    edited = np.flatnonzero((matrix @ unique == 1) & np.isin(words.first_lengths, SHORT_WORDS))
    if not len(edited):
        return []
    rows = np.array(list(short))[edited]
    return [
        rows[own] for own in members_of(clusters(signatures_of(Counts(matrix[edited][:, ~unique], terms[~unique]))))
    ]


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
        self._classes = labels is not None and not self._numbers and not isinstance(labels[0], tuple)
        self._overall = self._spread(self._labels) if len(self._labels) > 1 else 0.0

    def __call__(self, rows: np.ndarray) -> float:
        return 1 - self._spread(self._labels[rows]) / self._overall if self._overall else 0.0

    def fills_a_class(self, rows: np.ndarray) -> bool:
        """Whether most rows with their commonest label are among them."""
        if not self._classes:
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
        self._codes = np.unique(self._words.distinct, return_inverse=True)[1][self._words.codes]  # whatever the case

    def families(self, among: np.ndarray | None = None, layer: int = 0) -> Iterator[np.ndarray]:
        """The rows of each set of near-duplicates."""
        among = np.arange(len(self._rows)) if among is None else among
        if len(among) < MIN_SHARING or layer == MAX_LAYERS or not self._shares_boilerplate(among):
            yield self._rows[among]
            return
        matrix = self._counts.matrix[among]
        columns, numbers, counts = np.unique(matrix.indices, return_inverse=True, return_counts=True)
        matrix, own = sparse.csr_matrix((matrix.data, numbers, matrix.indptr)), counts <= len(among) / 2
        for part in members_of(clusters(signatures_of(Counts(matrix[:, own], self._counts.terms[columns[own]])))):
            yield from self.families(among[part], layer + 1)

    def _shares_boilerplate(self, among: np.ndarray) -> bool:
        rows = self._rows[among]
        if (
            agreement := self._agreement(rows)
        ) > MAX_LABEL_AGREEMENT:  # new documents will follow a class's template too
            return self._agreement.fills_a_class(rows) and self._have_own_passages(among, MIN_TEMPLATE_WORDS)
        are_many = len(among) > self._total / 2 or (len(among) >= MANY_TEXTS and agreement < CHANCE_AGREEMENT)
        return (self._agreement.known and are_many) or self._have_own_passages(among, MIN_OWN_WORDS)

    def _have_own_passages(self, among: np.ndarray, words: int) -> bool:
        """A passage of n words that most of the others lack makes n + 1 such pairs of words in a row."""
        bounds, edge = self._words.bounds, len(self._words.distinct)
        padded = (np.concatenate([[edge], self._codes[bounds[text] : bounds[text + 1]], [edge]]) for text in among)
        pairs = [codes[:-1] * (edge + 1) + codes[1:] for codes in padded]
        terms, counts = np.unique(np.concatenate(list(map(np.unique, pairs))), return_counts=True)
        shared = (counts[np.searchsorted(terms, own)] > len(among) / 2 for own in pairs)
        runs = [np.diff(np.flatnonzero(np.concatenate([[True], own, [True]]))).max() - 1 for own in shared]
        return bool(np.mean(np.array(runs) > words) >= MIN_OWN_SHARE)
