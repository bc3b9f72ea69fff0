"""Models on a row's further columns, as members of a blend."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ernie.inference.members import tensors_under
from ernie.inference.members.base import Batch, Member
from ernie.inference.members.words import WordMember
from ernie.linear.column_features import Values, values_of
from ernie.linear.column_model import Encoding, tree_matrix
from ernie.linear.folds import Fit
from ernie.linear.forest import Forest
from ernie.linear.word_model import WordModel
from ernie.options import LoadOptions
from ernie.weights.tensor_files import Tensors
from reader.column_types import Column


def column_values(batch: Batch, columns: Sequence[Column]) -> list[Values]:
    return [batch.feature(column, partial(values_of, column, batch.examples)) for column in columns]


@dataclass(frozen=True)
class LinearColumnsMember(Member):
    kind = "columns"

    column_types: Sequence[Column]
    encoding: Encoding
    fit: Fit
    words: WordModel | None = None  # the text's part, if the two were fitted together

    def decision_function(self, batch: Batch) -> np.ndarray:
        scores = self._column_scores(batch)
        return scores + self.words.scores(batch.words) if self.words else scores

    def passage_scores(self, batch: Batch) -> list[np.ndarray] | None:
        if self.words is None:
            return None
        passages = WordMember(self.words).passage_scores(batch)
        return [own + row for own, row in zip(passages, self._column_scores(batch), strict=True)]

    def _column_scores(self, batch: Batch) -> np.ndarray:
        return self.encoding.features(column_values(batch, self.column_types)) @ self.fit.weights + self.fit.bias

    def save(self, folder: Path) -> tuple[dict[str, Any], Tensors]:
        words = {f"words/{name}": one for name, one in self.words.tensors().items()} if self.words else {}
        return _settings(self.column_types), self.encoding.tensors() | self.fit._asdict() | words

    @classmethod
    def load(
        cls, folder: Path, settings: dict[str, Any], tensors: Tensors, options: LoadOptions
    ) -> "LinearColumnsMember":
        columns, words = _columns(settings), tensors_under("words", tensors)
        fit = Fit(tensors["weights"], tensors["bias"])
        return cls(columns, Encoding.of_tensors(columns, tensors), fit, WordModel.of_tensors(words) if words else None)


@dataclass(frozen=True)
class ColumnTreesMember(Member):
    kind = "column_trees"

    column_types: Sequence[Column]
    encoding: Encoding
    inputs: np.ndarray  # as `Encoding.tree_inputs` gives them
    forest: Forest
    link: str  # how the leaves' means become scores: "log" for classes, "logit" for several labels, or "identity"

    def decision_function(self, batch: Batch) -> np.ndarray:
        features = self.encoding.features(column_values(batch, self.column_types))
        means = self.forest.predict(tree_matrix(features, self.inputs))
        if self.link == "identity":
            return means
        floor = 0.1 / max(means.shape[1], 10)  # an empty leaf rules no label out
        means = np.clip(means, floor, 1 - floor)
        return np.log(means if self.link == "log" else means / (1 - means))

    def save(self, folder: Path) -> tuple[dict[str, Any], Tensors]:
        tensors = self.encoding.tensors() | self.forest._asdict() | {"inputs": self.inputs}
        return _settings(self.column_types) | {"link": self.link}, tensors

    @classmethod
    def load(
        cls, folder: Path, settings: dict[str, Any], tensors: Tensors, options: LoadOptions
    ) -> "ColumnTreesMember":
        columns, forest = _columns(settings), Forest(*(tensors[name] for name in Forest._fields))
        return cls(columns, Encoding.of_tensors(columns, tensors), tensors["inputs"], forest, settings["link"])


def _settings(columns: Sequence[Column]) -> dict[str, Any]:
    return {"columns": list(map(asdict, columns))}


def _columns(settings: dict[str, Any]) -> list[Column]:
    return [Column(**one) for one in settings["columns"]]
