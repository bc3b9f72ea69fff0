"""A block of features for each further column. Stored models depend on every rule here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ernie.linear.tfidf import Vocabulary
from ernie.tasks import Example
from ernie.weights.tensor_files import Tensors
from reader.column_types import Column
from reader.terms import Counts, Words, count_values

STEPS = 16  # between a number's quantiles
WEEK, YEAR = 7, 365.2425  # days

Values = Sequence[Any]  # of one column, as `Column.value` gives them


def values_of(column: Column, examples: Sequence[Example]) -> Values:
    """Refuses a cell that is not of the column's type. An example without cells has empty ones."""
    return [column.value_at(one.place, one.cells[column.name]) if one.cells else None for one in examples]


@dataclass(frozen=True)
class NumberBlock:
    """Ramps from each quantile to the next, so that a linear model can draw any curve, and no outlier has much say."""

    knots: np.ndarray  # [steps + 1] float64, increasing
    is_date: bool  # a date also has its day of the week, its season and its time of day

    @classmethod
    def fit(cls, values: Values, is_date: bool) -> "NumberBlock":
        known = [value for value in values if value is not None] or [0.0]
        return cls(np.unique(np.quantile(known, np.linspace(0, 1, STEPS + 1), method="nearest")), is_date)

    def features(self, values: Values) -> sparse.csr_matrix:
        numbers = np.array(values, float)[:, None]
        ramps = np.clip((numbers - self.knots[:-1]) / np.diff(self.knots), 0, 1) - 0.5
        parts = [ramps * 2 / np.sqrt(max(ramps.shape[1], 1)), np.isnan(numbers)]
        if self.is_date:
            angles = 2 * np.pi * numbers / [YEAR, YEAR / 2, 1]
            parts += [np.floor(numbers) % WEEK == np.arange(WEEK), np.sin(angles) / 2, np.cos(angles) / 2]
        return sparse.csr_matrix(np.nan_to_num(np.hstack(parts, dtype=np.float32)))

    def tensors(self) -> Tensors:
        return {"knots": self.knots}


@dataclass(frozen=True)
class TermBlock:
    """A category is one term, and a text is the TF-IDF of its words and their pairs. An unseen term adds nothing."""

    vocabulary: Vocabulary
    is_text: bool

    @classmethod
    def fit(cls, values: Values, is_text: bool, labels: int) -> "TermBlock":
        return cls(Vocabulary.by_rarity(_counts(values, is_text), labels), is_text)

    def features(self, values: Values) -> sparse.csr_matrix:
        return self.vocabulary.features(_counts(values, self.is_text))

    def tensors(self) -> Tensors:
        return {"terms": self.vocabulary.terms.view(np.int64), "scales": self.vocabulary.scales}


Block = NumberBlock | TermBlock


def fit_block(column: Column, values: Values, labels: int) -> Block:
    """It sees no target, only how many `labels` there are, which bounds its size."""
    if column.type in ("number", "date"):
        return NumberBlock.fit(values, column.type == "date")
    return TermBlock.fit(values, column.type == "text", labels)


def block_of_tensors(column: Column, tensors: Tensors, prefix: str) -> Block:
    if column.type in ("number", "date"):
        return NumberBlock(tensors[f"{prefix}knots"], column.type == "date")
    vocabulary = Vocabulary(tensors[f"{prefix}terms"].view(np.uint64), tensors[f"{prefix}scales"])
    return TermBlock(vocabulary, column.type == "text")


def _counts(values: Values, is_text: bool) -> Counts:
    """An empty cell is a term of its own."""
    if not is_text:
        return count_values([value or "" for value in values])
    words = Words.of([Example(0, value or "\0", None, None, "") for value in values])
    return words.count("presence", words.documents)
