"""What every solver takes and returns, and scores for documents from fits that did not see them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ernie.splits import FOLDS, Splitter

ENOUGH_SCORED = 4000  # further folds would hardly change a blend's weights


class Fit(NamedTuple):
    weights: np.ndarray  # [features, K] float32
    bias: np.ndarray  # [K] float32


@dataclass(frozen=True)
class Supervision:
    """All that a solver is told about the documents, apart from their features."""

    targets: np.ndarray  # [N, K]; where copies of a text disagree, the mean of theirs
    splitter: Splitter
    weights: np.ndarray  # [N], of the documents' losses; an independent document has about 1
    enough_scored: float = ENOUGH_SCORED  # no further fold is run once so many documents have out-of-fold scores

    @classmethod
    def of_independent(cls, targets: np.ndarray, enough_scored: float = ENOUGH_SCORED) -> "Supervision":
        splitter = Splitter.of_independent(targets.argmax(1))
        return cls(targets, splitter, np.ones(len(targets), np.float32), enough_scored)

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: np.ndarray) -> "Supervision":
        return Supervision(self.targets[rows], self.splitter[rows], self.weights[rows], self.enough_scored)

    def out_of_fold(self, score: Callable[[np.ndarray, np.ndarray], np.ndarray], folds: int = FOLDS) -> np.ndarray:
        """[N, K], NaN where no fold scored. `score` learns from its first rows, and scores its second."""
        scores = np.full(self.targets.shape, np.nan, np.float32)
        for train, scored in self.splitter.folds(folds):
            scores[scored] = score(train, scored)
            if covered(scores).sum() >= self.enough_scored:
                break
        return scores


def covered(scores: np.ndarray) -> np.ndarray:
    """[N], whether a document has out-of-fold scores."""
    return ~np.isnan(scores[:, 0])
