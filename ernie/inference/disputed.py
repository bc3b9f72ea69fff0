"""Texts that the training file has several times with different labels, such as "Thanks!" or an automatic reply.

A model that has learnt such a text is surer of it than its labels warrant. So a blend answers it with their shares.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ernie.tasks import Example
from reader.corpus import text_hash


class DisputedTexts(NamedTuple):
    hashes: np.ndarray  # [texts] int64, sorted
    scores: np.ndarray  # [texts, K]

    @classmethod
    def of(cls, examples: Sequence[Example], scores: np.ndarray) -> "DisputedTexts":
        order = np.argsort(hashes := _hashes(examples))
        return cls(hashes[order], scores[order].astype(np.float32))

    def corrected(self, examples: Sequence[Example], scores: np.ndarray) -> np.ndarray:
        """`scores` [N, K], with the rows of disputed texts replaced."""
        hashes = _hashes(examples)
        places = np.minimum(np.searchsorted(self.hashes, hashes), len(self.hashes) - 1)
        return np.where((self.hashes[places] == hashes)[:, None], self.scores[places], scores)


def _hashes(examples: Sequence[Example]) -> np.ndarray:
    return np.frombuffer(b"".join(map(text_hash, examples)), "<i8")
