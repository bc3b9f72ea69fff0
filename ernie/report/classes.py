"""Which labels were taken for which: per-class scores, the confusion matrix, and collapse to one class."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ernie.tasks.base import Result

MATRIX_CLASSES = 20
COLLAPSED_SHARE = 0.98


class ClassScore(NamedTuple):
    label: str
    documents: int
    precision: float | None  # None if it was never predicted
    recall: float | None  # None if no document has it
    f1: float


class Matrix(NamedTuple):
    labels: list[str]
    counts: list[list[int]]  # [expected][found]; a last row and column sum up the `others`, if there are any
    others: int


class Confusions:
    def __init__(self, classes: Sequence[str], results: Sequence[Result]) -> None:
        self._pairs = Counter((result.expected, result.found) for result in results)
        self._expected = Counter(result.expected for result in results)
        self._found = Counter(result.found for result in results)
        self._labels = [label for label in classes if label in self._expected or label in self._found]

    def scores(self) -> list[ClassScore]:
        """Of the classes that occur. Where there are many, the weakest come first."""
        scores = []
        for label in self._labels:
            right, expected, found = self._pairs[label, label], self._expected[label], self._found[label]
            precision, recall = right / found if found else None, right / expected if expected else None
            scores.append(ClassScore(label, expected, precision, recall, 2 * right / (expected + found)))
        return sorted(scores, key=lambda score: score.f1) if len(scores) > MATRIX_CLASSES else scores

    def commonest(self) -> list[tuple[str, str, int]]:
        """The mistakes as (expected, found, documents)."""
        return [(expected, found, count) for (expected, found), count in self._pairs.most_common() if expected != found]

    def matrix(self) -> Matrix:
        """Where there are many classes, of those in the commonest mistakes."""
        ranked = dict.fromkeys([*(label for mistake in self.commonest() for label in mistake[:2]), *self._labels])
        chosen = set(list(ranked)[:MATRIX_CLASSES])
        places = {label: place for place, label in enumerate(label for label in self._labels if label in chosen)}
        others = len(self._labels) - len(places)
        size = len(places) + bool(others)
        counts = [[0] * size for _ in range(size)]
        for (expected, found), count in self._pairs.items():
            counts[places.get(expected, -1)][places.get(found, -1)] += count
        return Matrix(list(places), counts, others)

    def collapse(self) -> str | None:
        """In words, if next to all predictions are one class although the labels are not."""
        total = self._found.total()
        [(label, found)] = self._found.most_common(1)
        expected = self._expected[label]
        if len(self._expected) < 2 or found < COLLAPSED_SHARE * total or total - found >= (total - expected) / 10:
            return None
        return (
            f'{found:,} of {total:,} are "{label}", against {expected:,} of the labels. Start from a pretrained '
            "--model, lower --learning_rate, or train longer; if classes are rare, try --class_weights balanced."
        )
