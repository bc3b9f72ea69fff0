"""Scores every word as the start, the end and the inside of each field's value, from the words around it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ernie.linear.fields.cues import SLOT_BITS, Cues, joined, log_bucket, slots
from ernie.tasks.fields.proposals import ROLES, Located
from ernie.tasks.fields.tagging import marks_of, role_targets

MAX_WORDS = 200_000  # to train on: all that are near a value, and a sample of the others
NEAR = 4  # words
EPOCHS, MIN_UPDATES, MAX_EPOCHS = 3, 200_000, 12
RATE, DROPOUT, FIRST_SQUARE = 0.2, 0.25, 0.1
MIN_WEIGHT = 0.02  # a feature with no larger one is not stored
BLOCK = 1 << 15  # words whose features are held at once


def word_features(cues: Cues, places: np.ndarray) -> np.ndarray:
    """[places, features], their slots."""
    word, shape, stem = (
        {step: cues.at(own, places + step) for step in range(-3, 4)} for own in (cues.words, cues.shapes, cues.stems)
    )
    before, after, (repeats, is_first) = cues.gaps[places], cues.gaps[places + 1], cues.repeats
    position, line, last_cue = log_bucket(places // 4), log_bucket(cues.lines[places]), cues.lettered(places, -1)
    features = [
        0 * places,
        word[0],
        *stem.values(),
        *(shape[step] for step in range(-2, 3)),
        *(joined(stem[step], stem[step + 1]) for step in range(-3, 3)),
        *(joined(stem[step], stem[step + 1], stem[step + 2]) for step in (-3, -2, 0, 1)),
        joined(shape[-1], shape[0], before),
        joined(shape[0], shape[1], after),
        joined(shape[-2], shape[-1], shape[0], shape[1], shape[2]),
        joined(stem[-1], shape[0]),
        joined(shape[0], stem[1]),
        joined(before, after, shape[0]),
        joined(before, stem[0]),
        joined(after, stem[0]),
        position,
        joined(position, shape[0]),
        joined(line, before),
        joined(line, after),
        10 * places // len(cues),
        cues.kinds[places],
        joined(cues.kinds[places], cues.at(cues.kinds, places + 1), cues.at(cues.kinds, places - 1)),
        joined(repeats[places], is_first[places], shape[0]),
        joined(cues.at(repeats, places - 1), repeats[places]),
        last_cue,
        joined(last_cue, cues.lettered(places, -2)),
        cues.lettered(places, 1),
        cues.line_opening(places, 0),
        joined(cues.line_opening(places, -1), before),
        joined(cues.line_opening(places, 1), after),
    ]
    ordered = slots(np.arange(len(features)), np.stack([np.asarray(one).astype(np.uint64) for one in features], 1))
    left, right = (cues.lettered(places[:, None], side * np.arange(1, 9)) for side in (-1, 1))
    return np.hstack([ordered, slots(-1, left), slots(-2, right[:, :6])])


class TaggedWords(NamedTuple):
    """The words that the tagger trains on."""

    slots: np.ndarray  # [features], sorted
    features: np.ndarray  # [words, n], into `slots`; -1 for one that occurs nowhere else
    targets: np.ndarray  # [words, fields * roles]
    weights: np.ndarray  # the same
    documents: np.ndarray  # [words]

    @classmethod
    def of(cls, documents: Sequence[Cues], located: Sequence[Located]) -> "TaggedWords":
        generator, share, parts = np.random.default_rng(0), MAX_WORDS / sum(map(len, documents)), []
        for number, (cues, own) in enumerate(zip(documents, located, strict=True)):
            offsets = np.stack([cues.text.starts, cues.text.ends], 1)
            targets, weights = role_targets(offsets, marks_of(own, cues.text), len(own.spans))
            in_value = np.append(0, np.cumsum(targets.any(1)))
            words = np.arange(len(cues))
            near = in_value[np.minimum(words + NEAR + 1, len(cues))] > in_value[np.maximum(words - NEAR, 0)]
            kept = np.flatnonzero(near | (cues.kinds > 0) | (generator.random(len(cues)) < share))
            parts.append((word_features(cues, kept), targets[kept], weights[kept], np.full(len(kept), number)))
        features, targets, weights, numbers = map(np.concatenate, zip(*parts, strict=True))
        used = np.flatnonzero(np.bincount(features.ravel()) > 1).astype(np.int32)
        return cls(used, row_of_slot(used)[features], targets, weights, numbers)


@dataclass(frozen=True)
class Tagger:
    slots: np.ndarray  # [features]
    matrix: np.ndarray  # [features, fields * roles]

    @classmethod
    def fit(cls, words: TaggedWords, documents: np.ndarray) -> "Tagger":
        from ernie.kernels.sparse import adagrad_epoch  # Numba is slow to import, and prediction does not need it

        rows, generator = np.flatnonzero(np.isin(words.documents, documents)), np.random.default_rng(0)
        matrix = np.zeros((len(words.slots), words.targets.shape[1]), np.float32)
        squares = np.full_like(matrix, FIRST_SQUARE)
        for epoch in range(int(np.clip(MIN_UPDATES / max(len(rows), 1), EPOCHS, MAX_EPOCHS))):
            order = generator.permutation(rows)
            adagrad_epoch(words.features, words.targets, words.weights, order, matrix, squares, RATE, DROPOUT, epoch)
        kept = np.abs(matrix).max(1) >= MIN_WEIGHT
        return cls(words.slots[kept], matrix[kept])

    @classmethod
    def warm_up(cls) -> None:
        """Compiles the solver, unless an earlier run has."""
        one = np.ones((1, 1), np.float32)
        cls.fit(TaggedWords(np.zeros(1, np.int32), np.zeros((1, 1), np.int32), one, one, np.zeros(1, int)), np.zeros(1))

    def logits(self, cues: Cues) -> np.ndarray:
        """[words, fields, roles]"""
        blocks = np.split(np.arange(len(cues)), range(BLOCK, len(cues), BLOCK))
        scores = [
            indicator(self._rows[word_features(cues, places)], len(self.slots)) @ self.matrix for places in blocks
        ]
        return np.concatenate(scores).reshape(len(cues), -1, len(ROLES))

    @cached_property
    def _rows(self) -> np.ndarray:
        return row_of_slot(self.slots)


def row_of_slot(used: np.ndarray) -> np.ndarray:
    """[all slots], each one's position among those that are used, or -1."""
    rows = np.full(1 << SLOT_BITS, -1, np.int32)
    rows[used] = np.arange(len(used))
    return rows


def indicator(columns: np.ndarray, width: int, values: np.ndarray | None = None) -> sparse.csr_matrix:
    """[N, n] column numbers, or -1 -> [N, width], with 1 or those `values` in these columns."""
    present = columns >= 0 if values is None else (columns >= 0) & (values != 0)
    data = np.ones(present.sum(), np.float32) if values is None else values[present]
    return sparse.csr_matrix((data, columns[present], np.append(0, np.cumsum(present.sum(1)))), (len(columns), width))
